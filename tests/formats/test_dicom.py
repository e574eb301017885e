import shutil

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.encaps import encapsulate

from fewseg.errors import InputError
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import find_sources
from tests.formats.phantoms import (
    COLUMN_DIRECTION,
    NORMAL,
    ORIGIN,
    dicom_image,
    enhanced_dicom,
    lps,
    noise,
    patient_position,
    picture_of,
    save_dicom,
    save_mask,
    save_series,
)

SLICES = noise(4, 6, 9, dtype=np.uint16, top=4000)


def listing(*inputs):
    return {source.stem: len(source.paths) for source in find_sources(inputs)}


@pytest.mark.parametrize("step", [3 * NORMAL, 3 * NORMAL + COLUMN_DIRECTION], ids=["upright", "tilted"])
def test_a_series_is_ordered_by_position_rescaled_and_placed(tmp_path, step):
    save_series(tmp_path / "ct", SLICES, step=step, RescaleSlope=1, RescaleIntercept=-1024)
    volume = picture_of(tmp_path / "ct")
    assert_array_equal(volume.voxels, SLICES.T.astype(np.int16) - 1024, strict=True)
    labels = noise(9, 6, 4, top=3)
    mask = nibabel.load(save_mask(tmp_path / "ct", labels))
    assert_array_equal(mask.dataobj, labels)
    for affine in (volume.affine, mask.affine):
        assert_allclose(lps(affine, (8, 5, 3)), patient_position(3, 5, 8, step=step), atol=1e-4)
        assert_allclose(lps(affine, (1, 2, 0)), patient_position(0, 2, 1, step=step), atol=1e-4)


def test_itk_puts_the_mask_where_it_puts_the_series(tmp_path):
    save_series(tmp_path / "ct", SLICES)
    series = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "ct")))
    mask = sitk.ReadImage(save_mask(tmp_path / "ct", picture_of(tmp_path / "ct").voxels > 2000))
    placed = sitk.Resample(mask, series, interpolator=sitk.sitkNearestNeighbor)
    assert_array_equal(sitk.GetArrayFromImage(placed), sitk.GetArrayFromImage(series) > 2000)


def test_each_slice_has_its_own_rescale(tmp_path):
    slopes = [1, 0.5, 2, 1]
    for index, slope in enumerate(slopes):
        image = dicom_image(SLICES[index], position=ORIGIN + index * NORMAL, RescaleSlope=slope, RescaleIntercept=0)
        save_dicom(tmp_path / f"{index}.dcm", image)
    assert_array_equal(picture_of(tmp_path).voxels, SLICES.T * slopes)


def test_series_in_one_folder_are_told_apart_and_other_objects_skipped(tmp_path):
    folder = tmp_path / "study"
    for path in save_series(folder, SLICES, SeriesNumber=2):
        path.rename(path.with_name(f"IM{path.stem}"))
    save_series(folder, SLICES[:3], prefix="b", series="1.2.4", SeriesNumber=5)
    scout = dicom_image(SLICES[0], position=ORIGIN, ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    save_dicom(folder / "scout.dcm", scout)
    save_dicom(folder / "seg.dcm", dicom_image(SLICES[0], Modality="SEG", SOPClassUID=uid.SegmentationStorage))
    report = dicom_image(SLICES[0], Modality="SR", SOPClassUID=uid.BasicTextSRStorage)
    del report.Rows, report.PixelData
    save_dicom(folder / "report.dcm", report)
    assert listing(tmp_path) == {"study-series-2": 4, "study-series-5": 3, "study/scout": 1}
    assert listing(*folder.iterdir()) == {"study-series-2": 4, "study-series-5": 3, "scout": 1}
    with pytest.raises(InputError, match=r"seg\.dcm: .* not an image"):
        picture_of(folder / "seg.dcm")


def test_folders_split_a_series_only_if_it_repeats(tmp_path):
    first, *_ = paths = save_series(tmp_path / "two/a", SLICES)
    shutil.copytree(tmp_path / "two/a", tmp_path / "two/b")
    shutil.copy(first, first.with_name("copy.dcm"))
    assert listing(tmp_path / "two") == {"a": 4, "b": 4}
    for path in paths:
        (tmp_path / "one" / path.stem).mkdir(parents=True)
        shutil.copy(path, tmp_path / "one" / path.stem)
    assert listing(tmp_path / "one") == {"one": 4}


def test_echoes_are_split_and_unexplained_repeats_refused(tmp_path):
    for echo in (1, 2):
        save_series(tmp_path / "mr", SLICES + echo, prefix=f"e{echo}-", EchoNumbers=echo, SeriesNumber=7)
        save_series(tmp_path / "ct", SLICES + echo, prefix=f"e{echo}-")
    sources = find_sources([tmp_path / "mr"])
    assert [source.name for source in sources] == ["mr-series-7-1", "mr-series-7-2"]
    assert_array_equal(read_picture(sources[1]).voxels, SLICES.T + 2)
    with pytest.raises(InputError, match=r"ct: .*same position"):
        picture_of(tmp_path / "ct")


def test_a_missing_or_cut_slice_is_named(tmp_path):
    paths = save_series(tmp_path / "ct", SLICES)
    paths[1].write_bytes(paths[1].read_bytes()[:-20])
    with pytest.raises(InputError, match=r"ct: The pixels of its file 3\.dcm are damaged"):
        picture_of(tmp_path / "ct")
    paths[1].unlink()
    with pytest.raises(InputError, match=r"ct: .*3 to 6 mm apart.*after slice 1 of 3"):
        picture_of(tmp_path / "ct")


def test_x_rays_of_one_series_are_separate_images_with_zero_as_black(tmp_path):
    save_dicom(tmp_path / "a.dcm", dicom_image(SLICES[0]))
    inverted = dicom_image(4095 - SLICES[0], PhotometricInterpretation="MONOCHROME1", BitsStored=12, HighBit=11)
    save_dicom(tmp_path / "b.dcm", inverted)
    first, second = (read_picture(source) for source in find_sources([tmp_path]))
    assert_array_equal(first.pixels, SLICES[0])
    assert_array_equal(second.pixels, SLICES[0])
    assert second.spacing == (0.5, 2)


def test_a_single_slices_mask_lies_in_its_plane(tmp_path):
    labels = noise(6, 9, top=3)
    mask = nibabel.load(save_mask(save_dicom(tmp_path / "a.dcm", dicom_image(SLICES[0], position=ORIGIN)), labels))
    assert_array_equal(mask.dataobj, labels.T[..., None])
    assert_allclose(lps(mask.affine, (8, 5, 0)), patient_position(0, 5, 8), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.RLELossless, None),
        (uid.JPEGLSLossless, lambda pixels: imagecodecs.jpegls_encode(pixels.view(np.uint16))),
        (uid.JPEG2000Lossless, lambda pixels: imagecodecs.jpeg2k_encode(pixels, level=0, codecformat="j2k")),
        (uid.JPEGLosslessSV1, lambda pixels: imagecodecs.ljpeg_encode(pixels.view(np.uint16), bitspersample=16)),
    ],
)
def test_compressed_pixels(tmp_path, syntax, encode, dtype):
    pixels = noise(32, 40, dtype=dtype, top=2000) - (1000 if dtype == np.int16 else 0)
    image = dicom_image(pixels)
    if encode is None:
        image.compress(syntax)
    else:
        image.file_meta.TransferSyntaxUID = syntax
        image.PixelData = encapsulate([encode(pixels)])
    assert_array_equal(picture_of(save_dicom(tmp_path / "a.dcm", image)).pixels, pixels)


def test_an_old_file_without_preamble(tmp_path):
    image = dicom_image(SLICES[0])
    del image.file_meta
    pydicom.dcmwrite(tmp_path / "a.dcm", image, implicit_vr=True)
    assert_array_equal(picture_of(tmp_path / "a.dcm").pixels, SLICES[0])


def test_an_enhanced_file_is_the_same_as_its_series(tmp_path):
    save_series(tmp_path / "ct", SLICES, RescaleSlope=2, RescaleIntercept=-5)
    series, enhanced = picture_of(tmp_path / "ct"), picture_of(save_dicom(tmp_path / "a.dcm", enhanced_dicom(SLICES)))
    assert_array_equal(enhanced.voxels, series.voxels)
    assert_allclose(enhanced.affine, series.affine)


def test_a_colour_video_is_a_stack(tmp_path):
    frames = noise(4, 6, 9, 3)
    path = save_dicom(tmp_path / "a.dcm", dicom_image(frames, Modality="US"))
    volume = picture_of(path)
    assert volume.affine is None
    assert_array_equal(volume.voxels, frames)
    assert_array_equal(picture_of(save_mask(path, frames[..., 0] % 3)).voxels, frames[..., 0] % 3)
