"""LabelMe JSON, which opens in LabelMe for correction."""

import json
import os
from pathlib import Path

from fewseg.files import atomic
from fewseg.formats.exports.job import Job
from fewseg.formats.exports.outlines import outlines_of

_FORMAT_VERSION = "5.0.1"


def export(job: Job) -> list[Path]:
    """Write a polygon for each object, with the path from the file to the original image."""
    job.require_photo()
    path = job.path(".json")
    folder, image = path.parent.resolve(), job.source.paths[0].absolute()
    shapes = [
        {
            "label": job.classes[outline.class_id],
            "points": outline.polygon().astype(float).tolist(),
            "group_id": None,
            "shape_type": "polygon",
            "flags": {},
        }
        for outline in outlines_of(job.prediction.labels, job.classes)
    ]
    document: dict[str, object] = {
        "version": _FORMAT_VERSION,
        "flags": {},
        "shapes": shapes,
        # No relative path leads to another Windows drive.
        "imagePath": (Path(os.path.relpath(image, folder)) if image.drive == folder.drive else image).as_posix(),
        "imageData": None,
        "imageHeight": job.picture.shape[0],
        "imageWidth": job.picture.shape[1],
    }
    with atomic(path) as partial:
        partial.write_text(json.dumps(document) + "\n", "utf-8")
    return [path]
