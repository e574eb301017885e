import highdicom
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

from fewseg.errors import InputError
from fewseg.formats import itk
from fewseg.formats.labels import read_examples
from fewseg.types import UNLABELLED
from tests.formats.labels.builders import AFFINE, ONE, ball, lay_out, noted, photo, save, series

BALL = ball()
CORE = np.zeros_like(BALL)
CORE[7:10, 10:13, 6:9] = 1


def scan(root, mask, *, affine=AFFINE):
    save(root / "images/a.nii.gz", BALL * np.int16(100))
    save(root / "masks/a.nii.gz", mask, affine=affine)
    return root


def shifted(offset):
    affine = AFFINE.copy()
    affine[:, 3] = AFFINE @ (*offset, 1)
    return affine


def test_a_fully_labelled_scan_keeps_its_empty_slices(tmp_path):
    examples = read_examples(scan(tmp_path, BALL))
    assert np.array_equal(examples.items[0].labels, BALL)
    assert noted(examples, "labelled in full")


def test_an_organ_that_the_scans_own_end_cuts_is_labelled_in_full(tmp_path):
    cut = np.zeros_like(BALL)
    cut[..., :5] = BALL[..., 8:13]
    assert np.array_equal(read_examples(scan(tmp_path, cut)).items[0].labels, cut)


def test_a_block_is_no_slab(tmp_path):
    assert np.array_equal(read_examples(scan(tmp_path, CORE)).items[0].labels, CORE)


@pytest.mark.parametrize(
    "drawn",
    [
        [np.s_[..., 7]],
        [np.s_[..., 4], np.s_[..., 7], np.s_[..., 10]],
        [np.s_[..., 6:9]],
        [np.s_[..., 3:7]],
        [np.s_[:, 11]],
        [np.s_[6], np.s_[11]],
        [np.s_[9], np.s_[:, 11], np.s_[..., 7]],
    ],
)
@pytest.mark.parametrize("untouched", [0, 255])
def test_untouched_slices_are_unlabelled(tmp_path, drawn, untouched):
    known = np.zeros(BALL.shape, bool)
    for index in drawn:
        known[index] = True
    examples = read_examples(scan(tmp_path, np.where(known, BALL, untouched).astype(np.uint8)))
    assert np.array_equal(examples.items[0].labels, np.where(known, BALL.astype(int), UNLABELLED))
    assert noted(examples, "read as unlabelled")


def test_ignore_label_none_takes_every_slice_as_labelled(tmp_path):
    mask = BALL * (np.arange(16) == 7)
    assert np.array_equal(read_examples(scan(tmp_path, mask), ignore_label="none").items[0].labels, mask)


@pytest.mark.parametrize(
    ("mask", "affine"),
    [
        (BALL.transpose(2, 0, 1), AFFINE[:, [2, 0, 1, 3]]),
        (BALL[::-1], shifted((23, 0, 0)) * (-1, 1, 1, 1)),
        (BALL[2:17, 6:17, 3:12], shifted((2, 6, 3))),
        (np.pad(BALL, 2), shifted((-2, -2, -2))),
        (BALL.repeat(3, axis=2), shifted((0, 0, -1 / 3)) * (1, 1, 1 / 3, 1)),
        (BALL, np.eye(4)),
        (BALL[..., None].astype(np.float32), shifted((0.01, 0, 0))),
    ],
    ids=["turned", "flipped", "cropped", "padded", "finer", "no position", "float with a fourth axis"],
)
def test_a_mask_is_placed_by_its_affine(tmp_path, mask, affine):
    assert np.array_equal(read_examples(scan(tmp_path, mask, affine=affine)).items[0].labels, BALL)


@pytest.mark.parametrize(
    ("mask", "offset", "message"), [(BALL, (3, 0, 0), "3.0 voxels away"), (BALL[1:], (15, 0, 0), "lie outside")]
)
def test_a_mask_that_lies_elsewhere_is_refused(tmp_path, mask, offset, message):
    with pytest.raises(InputError, match=rf"masks/a\.nii\.gz: .*{message}"):
        read_examples(scan(tmp_path, mask, affine=shifted(offset)))


def test_a_numbered_mask_is_not_given_to_another_scan(tmp_path):
    with pytest.raises(InputError, match="no mask for images/case1"):
        read_examples(lay_out(tmp_path, {"images/case1.nii.gz": BALL, "masks/case2.nii.gz": BALL}))


def test_masks_that_a_scan_editor_saved_for_a_photo_or_a_stack(tmp_path):
    lay_out(tmp_path, {"images/a.png": photo(), "masks/a.nii.gz": ONE.T[..., None], "masks/b.nii.gz": BALL})
    tifffile.imwrite(tmp_path / "images/b.tif", BALL.T)
    flat, stack = read_examples(tmp_path).items
    assert np.array_equal(flat.labels, ONE)
    assert np.array_equal(stack.labels, BALL.T)


@pytest.mark.parametrize("old", [False, True])
def test_slicers_segments_are_named_cropped_and_layered(tmp_path, old):
    lay_out(tmp_path, {"CT 4.nii.gz": BALL, "Scene.png": photo()})
    itk.write(tmp_path / "grid.nrrd", BALL[2:, 6:, 3:], affine=shifted((2, 6, 3)))
    image = sitk.GetImageFromArray(np.stack([CORE.T, BALL.T * 4], axis=-1)[3:, 6:, 2:], isVector=True)
    image.CopyInformation(sitk.ReadImage(tmp_path / "grid.nrrd"))
    (tmp_path / "grid.nrrd").unlink()
    for number, (name, value) in enumerate([("Läsion", 1), ("liver", 4)]):
        fields = {"ID": f"Segment_{number}", "Name": name} | ({} if old else {"Layer": number, "LabelValue": value})
        for key, text in fields.items():
            image.SetMetaData(f"Segment{number}_{key}", str(text))
    sitk.WriteImage(image, tmp_path / "Segmentation_1.seg.nrrd")
    for path in (tmp_path, tmp_path / "Segmentation_1.seg.nrrd"):
        examples = read_examples(path)
        assert examples.classes == {1: "Läsion", 2: "liver"}
        assert np.array_equal(examples.items[0].labels, 2 * BALL - CORE)


def test_one_file_an_organ_beside_a_scan(tmp_path):
    files = {"ct.nii.gz": BALL, "segmentations/liver.nii.gz": BALL, "segmentations/liver_lesion.nii.gz": CORE}
    examples = read_examples(lay_out(tmp_path, files))
    assert examples.classes == {1: "liver", 2: "liver lesion"}
    assert np.array_equal(examples.items[0].labels, BALL + CORE)


def test_slice_masks_follow_the_order_of_the_files_names(tmp_path):
    series(tmp_path / "DICOM")
    lay_out(tmp_path, {f"Ground/liver_GT_{15 - index:03}.png": BALL[..., index].T > 0 for index in range(16)})
    assert np.array_equal(read_examples(tmp_path).items[0].labels, BALL)
    (tmp_path / "Ground/liver_GT_003.png").unlink()
    with pytest.raises(InputError, match="16 slices and 15 masks"):
        read_examples(tmp_path)


def test_slices_without_a_mask_of_their_name_are_unlabelled(tmp_path):
    series(tmp_path / "images")
    labels = read_examples(lay_out(tmp_path, {"masks/IM10.png": BALL[..., 6].T * 255})).items[0].labels
    assert np.array_equal(labels[..., 6], BALL[..., 6] * 255)
    assert (np.delete(labels, 6, axis=2) == UNLABELLED).all()


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("slices", [list(range(16)), [4, 7, 9]])
def test_dicom_seg_is_placed_on_the_series_that_it_refers_to(tmp_path, kind, slices):
    labels = np.full(BALL.shape, 0 if len(slices) == 16 else UNLABELLED)
    labels[..., slices] = (BALL + CORE)[..., slices]
    segments = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Liver, "MANUAL")
        for number, name in ((1, "liver"), (2, "cyst"))
    ]
    sources, pixels = series(tmp_path / "ct"), labels.clip(0).T.astype(np.uint8)
    series(tmp_path / "other", count=2)
    identity = (generate_uid(), 2, generate_uid(), 1, "test", "test", "1", "1")
    highdicom.seg.Segmentation(sources, pixels, kind, segments, *identity).save_as(tmp_path / "1.dcm")
    examples = read_examples(tmp_path)
    assert examples.classes == {1: "liver", 2: "cyst"}
    assert np.array_equal(examples.items[0].labels, labels)
    for file in (tmp_path / "ct").iterdir():
        file.unlink()
    with pytest.raises(InputError, match=r"1\.dcm refers to 0 of the scans"):
        read_examples(tmp_path)
