"""Label Studio's JSON and JSON-MIN exports: polygons, brushes, rectangles and ellipses."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import layers
from fewseg.formats.labels.drawings import NO_AREA, Drawing
from fewseg.formats.labels.reading import class_name
from fewseg.types import Array

_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")


def parse(file: Path, content: Any) -> list[Drawing] | None:
    """A drawing for each task that was submitted, or None if the file is not Label Studio's."""
    tasks = content if isinstance(content, list) else [content]
    if not any(isinstance(task, dict) and _is_task(task) for task in tasks):
        return None
    drawings = []
    for task in tasks:
        notes = []
        if "annotation_id" in task:
            data = task
            regions = [item for value in task.values() if isinstance(value, list) for item in value]
        elif done := [item for item in task.get("annotations", ()) if not item.get("was_cancelled")]:
            data = task["data"]
            chosen = max(
                reversed(done), key=lambda item: (bool(item.get("ground_truth")), item.get("updated_at") or "")
            )
            regions = _regions(chosen["result"])
            notes += ["Of its several annotations, the ground truth or else the latest is used."] * (len(done) > 1)
        else:
            continue
        placed = [region for region in regions if isinstance(region, dict) and "original_width" in region]
        areas = [region for region in placed if _is_area(region)]
        notes += [NO_AREA] * any("x" in region or "vertices" in region for region in placed if not _is_area(region))
        size = (int(areas[0]["original_height"]), int(areas[0]["original_width"])) if areas else None
        drawings.append(Drawing(file, _images(task, data), partial(_layers, areas), size, notes=notes))
    return drawings


def _is_task(task: dict[str, Any]) -> bool:
    return {"data", "annotations"} <= task.keys() or "annotation_id" in task


def _regions(results: list[Any]) -> list[dict[str, Any]]:
    """One entry a region, as in JSON-MIN. A shape, its label and its attributes may be results of one id."""
    regions: dict[object, dict[str, Any]] = {}
    for number, result in enumerate(results):
        regions.setdefault(result.get("id") or number, {}).update(result, **result.get("value", {}))
    return list(regions.values())


def _is_area(region: dict[str, Any]) -> bool:
    return any(key in region for key in ("points", "rle", "imageDataURL", "radiusX", "height"))


def _images(task: dict[str, Any], data: dict[str, Any]) -> list[str]:
    """The file names in a task's addresses, with and without the prefix that an upload gains."""
    texts = [data.get("image"), *data.values(), task.get("file_upload")]
    addresses = [urlsplit(text) for text in texts if isinstance(text, str)]
    paths = [parse_qs(address.query).get("d", [unquote(address.path)])[0] for address in addresses]
    files = [path for path in paths if Path(path).suffix[1:2].isalpha()] or paths
    if not files:
        raise InputError(f"Its task {task.get('id')} names no image. Export the project again.")
    return list(dict.fromkeys(name for path in files for name in (path, _UPLOAD_PREFIX.sub("", path))))


def _layers(regions: list[Any], size: tuple[int, ...]) -> Iterator[layers.Layer]:
    for region in regions:
        names = [name for key, value in region.items() if key.endswith("labels") for name in value]
        if len(names) != 1:
            raise InputError(f"A region has the labels {names}. Give each region exactly one, and export again.")
        yield layers.Layer(class_name(names[0]), _pixels(region, size))


def _pixels(region: dict[str, Any], size: tuple[int, ...]) -> Array:
    if "rle" in region:
        alpha = _unpack(bytes(region["rle"]), count=4 * size[0] * size[1]).reshape(*size, 4)[..., 3]
        return np.asarray(alpha > alpha.max() / 2)
    if "imageDataURL" in region:
        return layers.bitmap(region["imageDataURL"].partition(",")[2]).reshape(size)
    scale = np.array(size[::-1]) / 100  # Positions are in percent.
    if "points" in region:
        return layers.polygon(np.array(region["points"], float) * scale, size)
    x, y = float(region["x"]), float(region["y"])
    if "radiusX" in region:
        points = layers.ellipse(x, y, float(region["radiusX"]), float(region["radiusY"]))
    else:
        points = layers.rectangle(x, y, x + float(region["width"]), y + float(region["height"]))
    degrees = float(region.get("rotation") or 0)
    return layers.polygon(layers.turned(points * scale, degrees=degrees, about=scale * (x, y)), size)


def _unpack(packed: bytes, *, count: int) -> Array:
    """A brush's RGBA bytes, from a stream of bits: a header, then runs that repeat one value or list several."""
    bits, at = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(width: int) -> int:
        nonlocal at
        at += width
        if at > len(bits):
            raise ValueError("a brush's data is cut short")
        return int(bits[at - width : at], 2)

    if take(32) != count:
        raise ValueError("a brush's data is not of its image's size")
    value_width = take(5) + 1
    length_widths = [take(4) + 1 for _ in range(4)]
    values, done = np.zeros(count, np.uint8), 0
    while done < count:
        repeats = take(1)
        length = take(length_widths[take(2)]) + 1
        values[done : done + length] = take(value_width) if repeats else [take(value_width) for _ in range(length)]
        done += length
    return values
