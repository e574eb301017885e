"""COCO JSON. Objects are run-length masks, because COCO's polygons cannot have holes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from pycocotools import mask as coco_mask

from fewseg.files import atomic
from fewseg.formats.exports.job import Job
from fewseg.formats.exports.outlines import Outline, outlines_of
from fewseg.formats.raster import slab_ranges
from fewseg.formats.sources import Source
from fewseg.types import Array

_PARTS = ".parts"
_PART_SUFFIX = ".part"


def export(job: Job) -> list[Path]:
    """Keep one image's objects in a hidden file, for `finish` to gather."""
    job.require_image()
    height, width = job.picture.shape
    objects = [_annotation(outline, job) for outline in outlines_of(job.prediction.labels, job.classes)]
    path = job.path(_PART_SUFFIX, under=_PARTS)
    with atomic(path) as partial:
        # Two lines, so that the size can be read without the objects.
        partial.write_text(f"{json.dumps({'height': height, 'width': width})}\n{json.dumps(objects)}\n", "utf-8")
    return [path]


def finish(target: Path, sources: Sequence[Source], classes: Mapping[int, str]) -> None:
    """Write `annotations.json`, holding one image's objects in memory at a time."""
    found = ((source, target.parent / _PARTS / (source.stem + _PART_SUFFIX)) for source in sources)
    parts = {source.name: path for source, path in found if path.is_file()}
    images = (
        {"id": image_id, "file_name": name, **_read_line(path, 0)}
        for image_id, (name, path) in enumerate(parts.items(), start=1)
    )
    objects = (
        {"image_id": image_id, **item}
        for image_id, path in enumerate(parts.values(), start=1)
        for item in _read_line(path, 1)
    )
    with target.open("w", encoding="utf-8") as file:
        file.write('{"info": {"description": "Predicted by fewseg"}, "licenses": []')
        _write_list(
            file, "categories", ({"id": id_, "name": name, "supercategory": ""} for id_, name in classes.items())
        )
        _write_list(file, "images", images)
        _write_list(file, "annotations", ({"id": id_, **item} for id_, item in enumerate(objects, start=1)))
        file.write("}\n")


def _read_line(path: Path, index: int) -> Any:
    return json.loads(path.read_text("utf-8").splitlines()[index])


def _write_list(file: TextIO, key: str, items: Iterator[dict[str, Any]]) -> None:
    file.write(f',\n"{key}": [')
    for index, item in enumerate(items):
        file.write(("," if index else "") + "\n" + json.dumps(item))
    file.write("\n]")


def _annotation(outline: Outline, job: Job) -> dict[str, Any]:
    mask = outline.mask()
    height, width = mask.shape
    box = job.prediction.confidence[outline.top : outline.top + height, outline.left : outline.left + width]
    area = int(np.count_nonzero(mask))
    return {
        "category_id": outline.class_id,
        "segmentation": _run_lengths(mask, outline, *job.picture.shape),
        "area": area,
        "bbox": [outline.left, outline.top, width, height],
        "iscrowd": 0,
        "score": round(float(box.sum(where=mask, dtype=np.float64)) / area, 4),
    }


def _run_lengths(mask: Array, outline: Outline, height: int, width: int) -> dict[str, Any]:
    """The runs down the whole image's columns, found from the object's box alone."""
    changes = []
    for start, stop in slab_ranges(mask.T.shape):
        columns, rows = np.nonzero(np.diff(mask[:, start:stop].T, axis=1, prepend=False, append=False))
        changes.append((columns + start + outline.left) * height + rows + outline.top)
    # A run that ends at the foot of one column and starts at the head of the next is one run.
    places, repeats = np.unique(np.concatenate(changes), return_counts=True)
    counts = np.trim_zeros(np.diff(places[repeats == 1], prepend=0, append=height * width), "b")
    packed = coco_mask.frPyObjects({"size": [height, width], "counts": counts.tolist()}, height, width)
    return {"size": [height, width], "counts": packed["counts"].decode("ascii")}
