"""COCO JSON: polygons, run-length masks and crowds, also as Roboflow and CVAT write it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fewseg.errors import InputError
from fewseg.formats.labels import layers
from fewseg.formats.labels.drawings import ONLY_BOX, Drawing
from fewseg.formats.labels.reading import class_name
from fewseg.quiet import quietly
from fewseg.types import Array


def parse(file: Path, content: Any) -> list[Drawing] | None:
    """A drawing for each image that was labelled, or None if the file is not of COCO's objects."""
    if not isinstance(content, dict) or not {"images", "annotations"} <= content.keys():
        return None
    if content["annotations"] and all("caption" in item or "segments_info" in item for item in content["annotations"]):
        return None
    names = {_id(item["id"]): class_name(item["name"]) for item in content["categories"]}
    images = {_id(image["id"]): image for image in content["images"]}
    objects = defaultdict(list)
    for item in content["annotations"]:
        if _id(item["category_id"]) not in names:
            raise InputError(f"An object has the category {item['category_id']}, which it does not list. Add that.")
        objects[_id(item["image_id"])].append(item)
    if unknown := sorted(objects.keys() - images.keys()):
        raise InputError(f"An object is on the image {unknown[0]}, which it does not list. Add that.")

    # Roboflow adds a category 0 that only groups the others.
    used = {_id(item["category_id"]) for item in content["annotations"]}
    declared = [
        name for id, name in sorted(names.items(), key=lambda item: item[0].zfill(20)) if id != "0" or id in used
    ]
    # CVAT and others also list the images that nobody has opened; these two list only those that are done.
    all_done = re.search("roboflow|fewseg", str(content.get("info")), re.IGNORECASE)
    return [
        Drawing(
            file,
            [image["file_name"]],
            partial(_layers, objects[id], names),
            size=(int(image["height"]), int(image["width"])) if image.get("height") else None,
            declared=declared,
            notes=[ONLY_BOX] * any(not item.get("segmentation") for item in objects[id]),
        )
        for id, image in images.items()
        if all_done or objects[id]
    ]


def _id(value: object) -> str:
    """An id as text, however it was written: 3, 3.0 or "3"."""
    return str(value).removesuffix(".0")


def _layers(objects: list[Any], names: dict[str, str], size: tuple[int, ...]) -> Iterator[layers.Layer]:
    for item in objects:
        if item.get("segmentation"):
            yield layers.Layer(names[_id(item["category_id"])], segmentation_pixels(item["segmentation"], size))
        else:
            left, top, width, height = map(float, item["bbox"])
            yield layers.Layer(None, layers.polygon(layers.rectangle(left, top, left + width, top + height), size))


def segmentation_pixels(segmentation: Any, size: tuple[int, ...]) -> Array:
    """The pixels of an object, from its polygons or its runs."""
    if isinstance(segmentation, list):
        parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
        mask = layers.polygon(parts[0], size)
        for part in parts[1:]:
            mask |= layers.polygon(part, size)
        return mask
    if tuple(segmentation["size"]) != size:
        raise InputError(
            f"It has a mask of height and width {segmentation['size']} on an image of {size}. Export again."
        )
    if isinstance(segmentation["counts"], list):
        return layers.runs(segmentation["counts"], size[::-1]).T

    from pycocotools import mask as coco_mask

    with quietly():  # Its use of NumPy's `__array__`.
        decoded: Array = coco_mask.decode(segmentation) > 0
    return decoded
