"""A YOLO segmentation data set: `images/`, `labels/` and `data.yaml`."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from fewseg.files import atomic
from fewseg.formats.exports.job import Job
from fewseg.formats.exports.outlines import outlines_of
from fewseg.formats.sources import Source

_INTO_PIXEL = 0.25  # Readers scale back and then truncate or round; both land on the same pixel from here.


def export(job: Job) -> list[Path]:
    """Write a line for each object, and copy the image to where YOLO looks for it."""
    job.require_photo()
    numbers = {class_id: number for number, class_id in enumerate(job.classes)}
    original = job.source.paths[0]
    labels, image = job.path(".txt", under="labels"), job.path(original.suffix, under="images")
    with atomic(labels) as partial, partial.open("w", encoding="ascii", newline="\n") as file:
        for outline in outlines_of(job.prediction.labels, job.classes):
            fractions = (outline.polygon() + _INTO_PIXEL) / job.picture.shape[::-1]
            print(numbers[outline.class_id], *(f"{value:.6f}" for value in fractions.ravel().tolist()), file=file)
    with atomic(image) as partial:
        shutil.copyfile(original, partial)
    return [labels, image]


def finish(target: Path, sources: Sequence[Source], classes: Mapping[int, str]) -> None:
    """Write `data.yaml`. It has no `path`, so that the folder can be moved."""
    settings = {"train": "images", "val": "images", "names": dict(enumerate(classes.values()))}
    target.write_text(yaml.safe_dump(settings, allow_unicode=True, sort_keys=False), "utf-8")
