"""Files as real tools saved them. They are not part of the repository; without them these tests are skipped."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from fewseg.formats.labels import read_examples

SAMPLES = Path(__file__).resolve().parents[4] / "shared/data/formats"

pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples are not here")


@pytest.mark.parametrize(
    ("path", "examples", "classes", "name"),
    [
        ("chaos_ct_dicom", 1, 1, "class 1"),
        ("cvat_segmask", 1, 1, "tool"),
        ("cvat_xml_masks", 1, 4, "PEDESTRIAN"),
        ("dicom_seg", 1, 3, "spine"),
        ("dubai", 3, 6, "#3c1098"),
        ("fss1000", 2, 1, "class 1"),
        ("kvasir", 3, 1, "foreground"),
        ("labelme", 4, 10, "octagon"),
        ("magnetic_tile", 3, 1, "foreground"),
        ("mha", 2, 1, "class 1"),
        ("pyradiomics_nrrd", 1, 1, "class 1"),
        ("roboflow_coco", 6, 10, "window"),
        ("slicer_seg_nrrd/SegmentationOverlapping.seg.nrrd", 1, 8, "overlapping sphere"),
        ("tiff16", 1, 1, "object"),
        ("yolo_seg", 6, 10, "class 24"),
    ],
)
def test_a_sample_is_recognised(path, examples, classes, name):
    found = read_examples(SAMPLES / path)
    assert (len(found.items), len(found.classes)) == (examples, classes)
    assert name in found.classes.values()
    assert all(item.labels.max() > 0 for item in found.items)


def test_a_dicom_seg_equals_the_label_map_that_it_was_made_from():
    seg, nrrd = (read_examples(SAMPLES / "dicom_seg" / name).items[0] for name in ("liver.dcm", "liver_seg.nrrd"))
    assert np.array_equal(seg.labels, nrrd.labels)


def test_label_studio_and_yolo_outline_the_same_animal(tmp_path):
    shutil.copy(SAMPLES / "label_studio/data_polygons.json", tmp_path)
    shutil.copy(SAMPLES / "yolo_seg/images/train2017/000000000025.jpg", tmp_path)
    drawn = read_examples(tmp_path).items[0].labels > 0
    other = read_examples(SAMPLES / "yolo_seg").items[1].labels > 0
    assert (drawn & other).sum() > 0.5 * (drawn | other).sum()
