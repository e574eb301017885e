"""NIfTI, NRRD and MetaImage, each checked against the other library than the one that reads it."""

import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal

from fewseg.errors import InputError
from tests.formats.phantoms import lps, noise, picture_of, save_mask

VOXELS = noise(5, 7, 4, dtype=np.int16, top=2000) - 1000
LABELS = noise(5, 7, 4, top=3)
OBLIQUE = np.array([[0, 0, -3, 10], [0.8, -1.2, 0, -20], [0.6, 1.6, 0, 30], [0, 0, 0, 1]])


def save_scan(path, voxels=VOXELS):
    """Store the phantom with a patient's name in the header; ITK converts nibabel's file to its own formats."""
    image = nibabel.Nifti1Image(voxels, OBLIQUE)
    image.header["descrip"] = b"Jane Doe"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"Jane Doe"))
    if ".nii" in path.name:
        image.to_filename(path)
    else:
        image.to_filename(path.with_name("first.nii"))
        converted = sitk.ReadImage(path.with_name("first.nii"))
        converted.SetMetaData("PatientName", "Jane Doe")
        sitk.WriteImage(converted, path)
    return path


@pytest.mark.parametrize(
    ("suffix", "written"),
    [
        (".nii", ".nii.gz"),
        (".nii.gz", ".nii.gz"),
        (".nrrd", ".nrrd"),
        (".nhdr", ".nrrd"),
        (".mha", ".mha"),
        (".mhd", ".mha"),
    ],
)
def test_a_scan_and_its_mask_lie_at_the_same_place(tmp_path, suffix, written):
    path = save_scan(tmp_path / f"a{suffix}")
    volume = picture_of(path)
    assert_array_equal(volume.voxels, VOXELS, strict=True)
    assert_allclose(volume.affine, OBLIQUE, atol=1e-5)

    mask = save_mask(path, LABELS)
    assert mask.name == "mask" + written
    image = sitk.ReadImage(mask)
    for index in np.ndindex(LABELS.shape):
        assert image[image.TransformPhysicalPointToIndex(lps(OBLIQUE, index).tolist())] == LABELS[index]
    content = mask.read_bytes()
    assert b"Jane" not in (gzip.decompress(content) if written == ".nii.gz" else content)
    assert save_mask(path, np.asfortranarray(LABELS), name="again").read_bytes() == content


@pytest.mark.parametrize("name", ["A.NII.GZ", "A.Nii.gz", "A.NRRD", "A.MHA", "größe [1] 肝.nrrd", "100% 肝.mha"])
def test_any_name(tmp_path, name):
    suffix = name[name.index(".") :].lower()
    path = save_scan(tmp_path / f"plain{suffix}").rename(tmp_path / name)
    assert_array_equal(picture_of(path).voxels, VOXELS)
    assert_array_equal(picture_of(save_mask(path, LABELS, name="100% größe")).voxels, LABELS)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_skewed_big_endian_header_with_a_trailing_axis(tmp_path, kind):
    affine = OBLIQUE.copy()
    affine[0, 1] = 0.05
    image = kind(VOXELS[..., None], affine, kind.header_class(endianness=">"), dtype=np.int16)
    image.set_qform(OBLIQUE, code=1)
    image.set_sform(affine, code=4)
    image.to_filename(tmp_path / "a.nii")
    volume = picture_of(tmp_path / "a.nii")
    assert_array_equal(volume.voxels, VOXELS, strict=True)
    assert_allclose(volume.affine, affine, atol=1e-6)
    original, mask = nibabel.load(tmp_path / "a.nii"), nibabel.load(save_mask(tmp_path / "a.nii", LABELS))
    assert_array_equal(mask.affine, original.affine)
    assert_array_equal(mask.get_qform(), original.get_qform())
    assert (mask.header["qform_code"], mask.header["sform_code"]) == (1, 4)
    assert_array_equal(mask.dataobj, LABELS)


@pytest.mark.parametrize(("slope", "dtype"), [(1, np.int16), (0.5, np.float32)])
def test_scaled_values_are_physical_and_the_mask_is_not_scaled(tmp_path, slope, dtype):
    stored = noise(5, 7, 4, dtype=np.uint16, top=4000)
    image = nibabel.Nifti1Image(stored, OBLIQUE)
    image.header.set_slope_inter(slope, -1024)
    image.to_filename(tmp_path / "a.nii")
    assert_array_equal(picture_of(tmp_path / "a.nii").voxels, (stored * float(slope) - 1024).astype(dtype), strict=True)
    assert_array_equal(nibabel.load(save_mask(tmp_path / "a.nii", LABELS)).get_fdata(), LABELS)


def test_microns_become_millimetres(tmp_path):
    image = nibabel.Nifti1Image(VOXELS, OBLIQUE)
    image.header.set_xyzt_units("micron", "sec")
    image.to_filename(tmp_path / "a.nii")
    for path in (tmp_path / "a.nii", save_mask(tmp_path / "a.nii", LABELS)):
        assert picture_of(path).voxel_size == pytest.approx((0.001, 0.002, 0.003))


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_fourth_axis_is_channels(tmp_path, suffix):
    voxels = noise(5, 7, 4, 6, dtype=np.int16)
    path = save_scan(tmp_path / f"a{suffix}", voxels)
    with pytest.raises(InputError, match="6 channels"):
        picture_of(path)
    volume = picture_of(path, channels=[4])
    assert_array_equal(volume.voxels, voxels[..., 4])
    assert_allclose(volume.affine, OBLIQUE, atol=1e-5)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_two_dimensional_file_is_an_image(tmp_path, suffix):
    pixels, labels = noise(6, 9, dtype=np.int16), noise(6, 9, top=3)
    image = sitk.GetImageFromArray(pixels)
    image.SetSpacing((2, 0.5))
    image.SetOrigin((7, -3))
    sitk.WriteImage(image, tmp_path / f"a{suffix}")
    picture = picture_of(tmp_path / f"a{suffix}")
    assert_array_equal(picture.pixels, pixels)
    assert picture.spacing == (0.5, 2)
    mask = sitk.ReadImage(save_mask(tmp_path / f"a{suffix}", labels))
    assert_array_equal(sitk.GetArrayFromImage(mask), labels)
    assert (mask.GetSpacing(), mask.GetOrigin()) == ((2, 0.5), (7, -3))


def test_rgb_nifti(tmp_path):
    colours = noise(5, 7, 4, 3)
    voxels = colours.view([("R", "u1"), ("G", "u1"), ("B", "u1")])[..., 0]
    assert_array_equal(picture_of(save_scan(tmp_path / "a.nii", voxels)).voxels, colours)


def test_a_scan_of_many_slabs_is_whole(tmp_path):
    voxels = noise(256, 250, 70)
    assert_array_equal(picture_of(save_scan(tmp_path / "a.nii", voxels)).voxels, voxels)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_half_a_scan_is_refused(tmp_path, suffix, compressed):
    path = tmp_path / f"a{suffix}"
    sitk.WriteImage(sitk.GetImageFromArray(noise(20, 20, 20)), path, useCompression=compressed)
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(InputError, match="cut short"):
        picture_of(path)


def test_a_header_without_its_data_file_says_so(tmp_path):
    path = save_scan(tmp_path / "a.mhd")
    (tmp_path / "a.raw").unlink()
    with pytest.raises(InputError, match=r"a\.mhd: .*data file"):
        picture_of(path)


def test_a_scan_past_the_limit_is_refused_from_its_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1000, 1000, 1000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(InputError, match="1000 x 1000 x 1000 it is past the limit"):
        picture_of(tmp_path / "a.nii")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_full_disk_leaves_no_mask(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    labels = noise(20, 20, 20, top=9)
    path = save_scan(tmp_path / f"a{suffix}", labels)
    before, limits = set(tmp_path.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large|has room"):
            save_mask(path, labels)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert set(tmp_path.iterdir()) == before
