"""What fewseg writes serves as examples."""

import numpy as np
import pytest

from fewseg.formats import exports
from fewseg.formats.labels import read_examples
from fewseg.formats.pictures import mask_suffix, read_picture, write_mask
from fewseg.formats.sources import find_sources
from fewseg.types import Prediction
from tests.formats.labels.builders import ball, box, disc, photo, save, series

CLASSES = {1: "Blätter", 2: "stem"}
FLAT = (disc() & ~disc(radius=6)) + 2 * (disc(radius=3) | box(40, 50, 48, 64) | box(2, 60, 3, 61)).astype(np.uint8)
SOLID = ball() * (1 + (np.arange(16) > 8)).astype(np.uint8)


@pytest.mark.parametrize(
    ("kind", "format"),
    [
        *(("photo", format) for format in ("coco", "yolo", "labelme")),
        ("nifti", "seg-nrrd"),
        *((kind, format) for kind in ("series", "slice") for format in ("seg-nrrd", "dicom-seg")),
    ],
)
def test_an_output_reads_back(tmp_path, kind, format):
    images = tmp_path / "images"
    if kind in ("series", "slice"):
        series(images / "a", count=16 if kind == "series" else 1)
    else:
        save(images / ("a.png" if kind == "photo" else "a.nii.gz"), photo() if kind == "photo" else SOLID)
    labels = {"photo": FLAT, "slice": SOLID[..., 7].T + (SOLID[..., 10].T > 0)}.get(kind, SOLID)
    (source,) = find_sources([images])
    picture = read_picture(source)
    write_mask(tmp_path / "masks" / (source.stem + mask_suffix(source, picture)), labels, source, picture)
    save(tmp_path / "classes.json", CLASSES)
    prediction = Prediction(labels, np.ones(labels.shape, np.float16), {})
    exports.export(format, tmp_path, source, picture, prediction, CLASSES)
    if name := exports.FOLDER_FILES.get(format):
        exports.finish(format, tmp_path / name, [source], CLASSES)
    for path in (tmp_path, tmp_path / format):
        examples = read_examples(path)
        assert examples.classes == CLASSES
        assert np.array_equal(examples.items[0].labels, labels)
