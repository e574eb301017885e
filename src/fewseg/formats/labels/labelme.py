"""LabelMe: a JSON file for each image."""

import base64
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import layers
from fewseg.formats.labels.drawings import NO_AREA, Drawing
from fewseg.formats.labels.reading import class_name
from fewseg.types import Array

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def parse(file: Path, content: Any) -> list[Drawing] | None:
    """The file's drawing, or None if it is not LabelMe's."""
    if not isinstance(content, dict) or not ("imagePath" in content or {"shapes", "version"} <= content.keys()):
        return None
    areas = [shape for shape in content["shapes"] if shape.get("shape_type") not in _WITHOUT_AREA]
    height, width, data = (content.get(key) for key in ("imageHeight", "imageWidth", "imageData"))
    # Users rename a pair of files together, which leaves the old name inside.
    beside = [f"{file.stem}{Path(content.get('imagePath') or '').suffix}", content.get("imagePath") or file.name]
    drawing = Drawing(
        file,
        beside,
        partial(_layers, areas),
        size=(int(height), int(width)) if height and width else None,
        notes=[NO_AREA] * (len(areas) < len(content["shapes"])),
        embedded=partial(base64.b64decode, data) if data else None,
    )
    return [drawing]


def _layers(shapes: list[Any], size: tuple[int, ...]) -> Iterator[layers.Layer]:
    return (layers.Layer(class_name(shape["label"]), _pixels(shape, size)) for shape in shapes)


def _pixels(shape: Any, size: tuple[int, ...]) -> Array:
    points = np.array(shape["points"], float)
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle" | "rotation":
            return layers.outlined(points, size)
        case "rectangle":
            return layers.outlined(layers.rectangle(*points.min(axis=0), *points.max(axis=0)), size)
        case "circle":
            (x, y), radius = points[0] + 0.5, math.dist(*points) + 0.5
            return layers.polygon(layers.ellipse(x, y, radius, radius), size)
        case "mask":
            return layers.pasted(layers.bitmap(shape["mask"]), size, left=int(points[0, 0]), top=int(points[0, 1]))
        case other:
            raise InputError(f"It has a shape of the unknown type {other!r}. Draw that one as a polygon.")
