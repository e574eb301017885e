"""COCO, with its 80 categories numbered from 1 in the order of their ids."""

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewseg.formats.labels.coco import segmentation_pixels
from fewseg.formats.labels.reading import load_json, reading
from fewseg.research.data.items import Item, Photos, find, labelled_photo, source_of
from fewseg.types import UNLABELLED, Array

LAYOUT = "COCO's train2014/, val2014/ and annotations/instances_{train,val}2014.json, or the same for 2017"


def coco_photos(root: Path, least_area: int) -> Photos | None:
    if not (found := find(root, "annotations/instances_val201[47].json")):
        return None
    year = found[0].stem[-4:]
    (names, train), (_, test) = (_part(found[0].parents[1], f"{part}{year}", least_area) for part in ("train", "val"))
    return Photos(names, train, test)


def _part(root: Path, part: str, least_area: int) -> tuple[dict[int, str], list[Item]]:
    file = root / "annotations" / f"instances_{part}.json"
    with reading(file):
        content = load_json(file)
        categories = sorted(content["categories"], key=lambda category: category["id"])
        numbers = {category["id"]: number for number, category in enumerate(categories, 1)}
        objects, areas = defaultdict(list), defaultdict[int, Counter[int]](Counter)
        for each in sorted(content["annotations"], key=lambda each: -each["area"]):
            label = UNLABELLED if each.get("iscrowd") else numbers[each["category_id"]]
            if each["segmentation"]:
                objects[each["image_id"]].append((label, each["segmentation"]))
                areas[each["image_id"]][label] += each["area"]
        items = []
        for image in sorted(content["images"], key=lambda image: image["id"]):
            name = f"{part}/{image['file_name']}"
            classes = frozenset(label for label, area in areas[image["id"]].items() if label > 0 and area >= least_area)
            labels = partial(_labels, objects[image["id"]], (image["height"], image["width"]))
            items.append(Item(name, name, classes, partial(labelled_photo, source_of(root / name), labels)))
        return {number: category["name"] for number, category in enumerate(categories, 1)}, items


def _labels(objects: list[tuple[int, Any]], size: tuple[int, int]) -> Array:
    """Objects come largest first, so the smaller lie on top."""
    labels = np.zeros(size, np.int16)
    for label, segmentation in objects:
        labels[segmentation_pixels(segmentation, size)] = label
    return labels
