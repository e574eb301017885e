"""Reading labelled examples."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.pictures import read_mask, read_picture
from fewseg.formats.sources import find_sources
from fewseg.types import UNLABELLED, Example, ExampleSet, LabelMap


def read_examples(
    examples: Path | Sequence[Example],
    *,
    ignore_label: int | Literal["none", "auto"] = "auto",
    channels: Sequence[int] | None = None,
) -> ExampleSet:
    """Read `images/`, `masks/` and an optional `classes.json`."""
    if not isinstance(examples, Path):
        raise InputError("Pass the examples as a folder that holds images/ and masks/.")
    masks = {source.stem: source for source in find_sources([examples / "masks"])}
    items = []
    for source in find_sources([examples / "images"]):
        if source.stem not in masks:
            raise InputError(f"{source.paths[0]} has no mask. Add masks/{source.stem}.png or remove the image.")
        labels = read_mask(masks[source.stem]).values.astype(np.int16)
        items.append(LabelMap(source.name, read_picture(source, channels=channels), labels))
    ids = {int(value) for item in items for value in np.unique(item.labels)} - {0}
    if ignore_label == "auto":
        ignore_label = "none" if ids == {255} else 255
    if ignore_label != "none":
        ids.discard(ignore_label)
        for item in items:
            item.labels[item.labels == ignore_label] = UNLABELLED
    path = examples / "classes.json"
    names = json.loads(path.read_bytes()) if path.is_file() else {}
    return ExampleSet(tuple(items), {i: names.get(str(i), f"class {i}") for i in sorted(ids)})
