"""Each export is read back the way its own tools do, without fewseg's readers."""

import json

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw
from pycocotools.coco import COCO
from pydicom.uid import CTImageStorage, DigitalXRayImageStorageForPresentation
from scipy import ndimage

from fewseg.errors import InputError
from fewseg.formats.exports import FOLDER_FILES, export, finish
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import find_sources
from fewseg.types import Prediction
from tests.formats.phantoms import (
    ORIGIN,
    PATIENT,
    dicom_image,
    enhanced_dicom,
    noise,
    patient_position,
    save_dicom,
    save_series,
    source_of,
)

CLASSES = {2: "no", 7: 'Leber: "größe" 肝', 9: "absent"}
SLICES = noise(4, 6, 9, dtype=np.uint16, top=4000)


def nested():
    """A ring with two holes, an island and another class inside; a dot; a line; a band from top to bottom."""
    labels = np.zeros((30, 41), np.uint8)
    labels[2:22, 3:25] = 2
    labels[4:8, 5:20] = labels[10:20, 5:20] = 0
    labels[12:15, 7:10] = 2
    labels[15:20, 12:18] = labels[25, 2] = labels[27, 4:20] = labels[:, 38:] = 7
    return labels


def speckled(seed):
    rng = np.random.default_rng(seed)
    return rng.choice(np.array([0, 2, 7], np.uint8), (30, 41), p=[(0.2, 0.7, 0.1), (0.4, 0.45, 0.15)][seed % 2])


each_label_map = pytest.mark.parametrize(
    "labels", [nested(), nested() * 0, nested() * 0 + 7, *map(speckled, range(6))], ids=lambda _: ""
)


def run(format, path, labels, confidence=None):
    source = source_of(path)
    confidence = np.full(labels.shape, 0.75) if confidence is None else confidence
    prediction = Prediction(labels, confidence.astype(np.float16), {})
    written = export(format, path.parent / "out", source, read_picture(source), prediction, CLASSES)
    if format in FOLDER_FILES:
        finish(format, path.parent / "out" / FOLDER_FILES[format], [source], CLASSES)
    return written


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (41, 30)).save(tmp_path / "a 1.jpg")
    return tmp_path / "a 1.jpg"


def assert_one_object_a_region(objects, labels):
    expected = []
    for class_id in CLASSES:
        ids, count = ndimage.label(labels == class_id, np.ones((3, 3)))
        expected += [(class_id, np.flatnonzero(ids == index + 1).tolist()) for index in range(count)]
    assert sorted((class_id, np.flatnonzero(mask).tolist()) for class_id, mask in objects) == sorted(expected)


@each_label_map
@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
def test_coco(photo, labels):
    run("coco", photo, labels)
    coco = COCO(photo.parent / "out/coco/annotations.json")
    assert coco.imgs == {1: {"id": 1, "file_name": "a 1.jpg", "height": 30, "width": 41}}
    assert {key: category["name"] for key, category in coco.cats.items()} == CLASSES
    assert_one_object_a_region([(item["category_id"], coco.annToMask(item)) for item in coco.anns.values()], labels)
    for item in coco.anns.values():
        mask = np.ascontiguousarray(coco.annToMask(item))
        assert (item["area"], tuple(item["bbox"]), item["score"]) == (mask.sum(), cv2.boundingRect(mask), 0.75)


def test_coco_gathers_earlier_runs_and_skips_what_failed(photo):
    for name in ("b.jpg", "c.jpg"):
        photo.with_name(name).write_bytes(photo.read_bytes())
    sources = find_sources([photo.parent])
    run("coco", photo, nested())
    run("coco", photo.with_name("c.jpg"), nested())
    finish("coco", photo.parent / "out" / FOLDER_FILES["coco"], sources, CLASSES)
    coco = COCO(photo.parent / "out/coco/annotations.json")
    assert {image["file_name"]: len(coco.imgToAnns[key]) for key, image in coco.imgs.items()} == {
        "a 1.jpg": 6,
        "c.jpg": 6,
    }
    assert list(coco.anns) == list(range(1, 13))


@each_label_map
@pytest.mark.parametrize("to_pixel", [np.trunc, np.round])
def test_yolo(photo, labels, to_pixel):
    run("yolo", photo, labels)
    folder = photo.parent / "out/yolo"
    names = yaml.safe_load((folder / "data.yaml").read_text("utf-8"))["names"]
    assert names == dict(enumerate(CLASSES.values()))
    assert (folder / "images/a 1.jpg").read_bytes() == photo.read_bytes()
    objects = []
    for line in (folder / "labels/a 1.txt").read_text().splitlines():
        number, *fractions = line.split()
        assert len(fractions) >= 6
        points = to_pixel(np.array(fractions, np.float32).reshape(-1, 2) * (41, 30)).astype(np.int32)
        objects.append((list(CLASSES)[int(number)], cv2.fillPoly(np.zeros((30, 41), np.uint8), [points], 1)))
    assert_one_object_a_region(objects, labels)


@each_label_map
def test_labelme(photo, labels):
    (path,) = run("labelme", photo, labels)
    document = json.loads(path.read_text("utf-8"))
    assert (path.parent / document["imagePath"]).samefile(photo)
    objects = []
    for shape in document["shapes"]:
        assert len(shape["points"]) >= 3
        mask = Image.new("L", (document["imageWidth"], document["imageHeight"]))
        ImageDraw.Draw(mask).polygon([tuple(point) for point in shape["points"]], outline=1, fill=1)
        objects.append(({name: key for key, name in CLASSES.items()}[shape["label"]], np.asarray(mask)))
    assert_one_object_a_region(objects, labels)


def test_confidence_of_a_photo_and_of_a_scan(photo):
    levels = noise(30, 41)
    with Image.open(*run("confidence", photo, nested(), levels / 255)) as image:
        assert image.mode == "L"
        assert_array_equal(np.asarray(image), levels)
    save_series(photo.parent / "ct", SLICES)
    levels = noise(9, 6, 4)
    assert_array_equal(nibabel.load(*run("confidence", photo.parent / "ct", levels * 0, levels / 255)).dataobj, levels)


def marked():
    """Labels as (column, row, slice), and the same as class id to places in the patient."""
    labels = np.zeros((9, 6, 4), np.uint8)
    labels[8, 1, 0], labels[2, 5, 3], labels[3, 0, 1] = 2, 7, 7
    places = [(labels[index], *patient_position(*index[::-1])) for index in map(tuple, np.argwhere(labels))]
    return labels, sorted(places)


def test_seg_nrrd(tmp_path):
    save_series(tmp_path / "ct", SLICES)
    labels, places = marked()
    (path,) = run("seg-nrrd", tmp_path / "ct", labels)
    assert path.name == "ct.seg.nrrd"
    image = sitk.ReadImage(path)
    indices = np.argwhere(sitk.GetArrayFromImage(image).T).tolist()
    assert_allclose(sorted((image[i], *image.TransformIndexToPhysicalPoint(i)) for i in indices), places, atol=1e-4)
    header = path.read_bytes().split(b"\n\n")[0].decode().splitlines()
    for index, (class_id, name) in enumerate(CLASSES.items()):
        assert {f"Segment{index}_LabelValue:={class_id}", f"Segment{index}_Name:={name}"} <= set(header)


@pytest.mark.parametrize("enhanced", [False, True])
def test_dicom_seg(tmp_path, enhanced):
    if enhanced:
        paths = [save_dicom(tmp_path / "ct/a.dcm", enhanced_dicom(SLICES))]
    else:
        paths = save_series(tmp_path / "ct", SLICES)
    originals = {dataset.SOPInstanceUID: dataset for dataset in map(pydicom.dcmread, paths)}
    labels, places = marked()
    seg = pydicom.dcmread(*run("dicom-seg", tmp_path / "ct", labels))
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == list(CLASSES.values())
    assert (seg.PatientName, seg.StudyInstanceUID, seg.FrameOfReferenceUID) == (PATIENT, "1.2", "1.2.9")
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == "1.2.3"

    shared = seg.SharedFunctionalGroupsSequence[0]
    along_row, along_column = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    between_rows, between_columns = shared.PixelMeasuresSequence[0].PixelSpacing
    found = []
    for frame, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        corner = groups.PlanePositionSequence[0].ImagePositionPatient
        reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
        original = originals[reference.ReferencedSOPInstanceUID]
        if enhanced:
            original = original.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1]
            original = original.PlanePositionSequence[0]
        assert_allclose(original.ImagePositionPatient, corner)
        class_id = list(CLASSES)[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1]
        for row, column in np.argwhere(frame):
            found.append(
                (class_id, *(corner + row * between_rows * along_column + column * between_columns * along_row))
            )
    assert_allclose(sorted(found), places, atol=1e-4)
    assert pydicom.dcmread(*run("dicom-seg", tmp_path / "ct", labels)).SOPInstanceUID == seg.SOPInstanceUID


@pytest.mark.parametrize("position", [None, ORIGIN], ids=["x-ray", "slice"])
@pytest.mark.parametrize("top", [1, 2], ids=["empty", "found"])
def test_dicom_seg_of_one_image(tmp_path, position, top):
    storage = DigitalXRayImageStorageForPresentation if position is None else CTImageStorage
    path = save_dicom(tmp_path / "a.dcm", dicom_image(SLICES[0], position=position, SOPClassUID=storage))
    labels = noise(6, 9, top=top) * 2
    seg = pydicom.dcmread(*run("dicom-seg", path, labels))
    assert_array_equal(seg.pixel_array.reshape(-1, 6, 9)[0], labels == 2)


@pytest.mark.parametrize("format", ["coco", "yolo", "labelme"])
def test_formats_for_images_refuse_a_scan(tmp_path, format):
    save_series(tmp_path / "ct", SLICES)
    with pytest.raises(InputError, match=f"ct: The {format} format holds 2-D images only"):
        run(format, tmp_path / "ct", marked()[0])


@pytest.mark.parametrize("format", ["seg-nrrd", "dicom-seg"])
def test_formats_for_scans_refuse_a_photo(photo, format):
    with pytest.raises(InputError, match=r"a 1\.jpg: .*--format"):
        run(format, photo, nested())
    assert not (photo.parent / "out").exists()
