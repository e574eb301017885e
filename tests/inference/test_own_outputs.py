"""For each kind of input, the mask that a run writes is read back unchanged: as an example, by `score`, once edited."""

import shutil

import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile

import fewseg
from fewseg.formats.labels import read_examples
from fewseg.inference.scoring import score_folders
from tests.formats.phantoms import ORIGIN, dicom_image, enhanced_dicom, picture_of, save_dicom, save_series
from tests.jobs import load, photo, save, square

pytestmark = pytest.mark.usefixtures("engine")

# All sides are equal, so that only the values can show a transposition.
SOLID = np.zeros((20, 20, 20), np.uint8)
SOLID[:, 2:5, 6:18] = SOLID[3:9, 5:8, 6:9] = 1
FLAT = SOLID[4]
OBLIQUE = np.array([[0, 0, -2.0, 5], [0.6, -0.8, 0, 7], [0.8, 0.6, 0, -9], [0, 0, 0, 1]])
GEO_TAGS = [(33550, "d", 3, (1, 1, 0), True), (33922, "d", 6, (0, 0, 0, 5, 5, 0), True)]


def turned_png(path):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 6
    PIL.Image.fromarray(photo(FLAT)).save(path, exif=exif)


def nifti(labels):
    return lambda path: nibabel.Nifti1Image(photo(labels), OBLIQUE).to_filename(path)


def itk(labels):
    return lambda path: sitk.WriteImage(sitk.GetImageFromArray(photo(labels)), path)


def ome(axes):
    return lambda path: tifffile.imwrite(path, photo(SOLID).reshape(2, 10, 20, 20), metadata={"axes": axes})


WRITERS = {
    "turned.png": turned_png,
    "turned.tif": lambda path: tifffile.imwrite(path, photo(FLAT), extratags=[(274, "H", 1, 5, True)]),
    "geo.tif": lambda path: tifffile.imwrite(path, photo(FLAT), extratags=GEO_TAGS),
    "stack.tif": lambda path: tifffile.imwrite(path, photo(SOLID)),
    "tz.ome.tif": ome("TZYX"),
    "zt.ome.tif": ome("ZTYX"),
    "flat.nii": nifti(FLAT),
    "slice.nii.gz": nifti(FLAT[..., None]),
    "solid.nii.gz": nifti(SOLID),
    "flat.nrrd": itk(FLAT),
    "slice.nrrd": itk(FLAT[None]),
    "solid.mha": itk(SOLID),
    "xray.dcm": lambda path: save_dicom(path, dicom_image(photo(FLAT))),
    "slice.dcm": lambda path: save_dicom(path, dicom_image(photo(FLAT), position=ORIGIN)),
    "video.dcm": lambda path: save_dicom(path, dicom_image(photo(SOLID))),
    "enhanced.dcm": lambda path: save_dicom(path, enhanced_dicom(photo(SOLID))),
    "series": lambda path: save_series(path, photo(SOLID)),
    "": lambda path: save_series(path, photo(SOLID)),
}


def run_on(job, name):
    """Segment one input of this kind, and return its mask's path and the labels that it should hold."""
    job.inputs = job.inputs.with_name("images")
    job.inputs.mkdir()
    WRITERS[name](job.inputs / name)
    assert not job.run().failed
    picture = picture_of(job.inputs)
    (mask,) = (job.out / "masks").iterdir()
    return mask, (picture.voxels if isinstance(picture, fewseg.Volume) else picture.pixels) > 120


@pytest.mark.parametrize("name", WRITERS)
def test_a_mask_serves_as_an_example_as_truth_and_as_the_users_own(job, name):
    _, expected = run_on(job, name)
    objects = (job.out / "objects.csv").read_text()
    assert score_folders(job.out, job.out).mean.iou == 1

    shutil.rmtree(job.out / ".fewseg")
    for file in [path for path in job.out.iterdir() if path.is_file()]:
        file.unlink()
    shutil.rmtree(job.out / "overlays")
    assert len(job.run().edited) == 1
    assert (job.out / "objects.csv").read_text() == objects

    shutil.copytree(job.inputs, job.out / "images")
    examples = read_examples(job.out, ignore_label="none")
    assert examples.classes == {1: "tile"}
    np.testing.assert_array_equal(examples.items[0].labels, expected)


@pytest.mark.parametrize("name", ["xray.dcm", "slice.dcm", "flat.nii", "slice.nii.gz", "flat.nrrd", "video.dcm"])
def test_a_mask_scores_against_a_picture_of_the_truth(job, tmp_path, name):
    mask, _ = run_on(job, name)
    truth = tmp_path / "truth.tif"
    tifffile.imwrite(truth, SOLID if name == "video.dcm" else FLAT.T if ".nii" in name else FLAT)
    assert score_folders(mask, truth).mean.iou == score_folders(truth, mask).mean.iou == 1


@pytest.mark.parametrize("name", ["solid.nii.gz", "series", "slice.dcm"])
def test_an_edited_scan_mask_may_be_saved_in_another_axis_order(job, name):
    mask, _ = run_on(job, name)
    objects = (job.out / "objects.csv").read_text()
    nibabel.load(mask).as_reoriented(np.array([[1, -1], [0, 1], [2, 1]])).to_filename(mask)

    assert len(job.run().edited) == 1
    assert (job.out / "objects.csv").read_text() == objects


@pytest.mark.parametrize("resave", [lambda image: image.convert("RGBA"), lambda image: image.remap_palette([1, 0])])
def test_an_edited_mask_may_be_saved_in_its_colours_or_with_a_new_palette(job, resave):
    job.run()
    with PIL.Image.open(job.out / "masks/b.png") as image:
        resave(image).save(job.out / "masks/a.png")

    assert job.run().edited == ["a.png"]
    assert job.results()["a.png"]["pixels"] == "36"


def test_an_edited_mask_is_not_measured_as_the_class_that_took_its_id(job):
    job.run()
    save(job.out / "masks/a.png", square(5))
    labels = 2 * square(10) + square(5, at=20)
    save(job.examples / "images/one.png", labels * 110)
    save(job.examples / "masks/one.png", labels)
    (job.examples / "classes.json").write_text('{"1": "crack", "2": "tile"}')

    assert '{"1": "tile"}' in job.run().failed["a.png"]
    np.testing.assert_array_equal(load(job.out / "masks/a.png"), square(5))
    (job.examples / "classes.json").write_text('{"1": "tile", "2": "crack"}')
    assert job.run().edited == ["a.png"]


def test_an_input_never_takes_the_mask_of_an_earlier_runs_namesake(job):
    job.run()
    (job.inputs / "a.png").unlink()
    save(job.inputs / "a.bmp", photo(square(9)))

    assert "would replace those of a.png" in job.run().failed["a.bmp"]
    np.testing.assert_array_equal(load(job.out / "masks/a.png"), square(4))
    assert not job.run(overwrite=True).failed
    np.testing.assert_array_equal(load(job.out / "masks/a.png"), square(9))


def test_a_class_name_that_is_not_valid_text_is_exported_all_the_same(job):
    (job.examples / "classes.json").write_text(r'{"1": "caf\udce9"}')
    itk(SOLID)(job.inputs / "ct.nrrd")
    assert "ct.nrrd" in job.run(formats="seg-nrrd").done
    assert sitk.ReadImage(job.out / "seg-nrrd/ct.seg.nrrd").GetMetaData("Segment0_Name") == "caf?"


def test_a_slicer_segmentation_is_no_input(job):
    for name in ("ct.nrrd", "ct.SEG.nrrd"):
        itk(SOLID)(job.inputs / name)
    options = {"examples": job.examples, "out": job.out}

    assert job.run().done == ["a.png", "b.png", "ct.nrrd", "sub/c.png"]
    assert fewseg.segment(job.inputs.glob("ct*"), **options).reused == ["ct.nrrd"]
    assert (job.out / "masks/ct.nrrd").is_file()
    alone = fewseg.segment(job.inputs / "ct.SEG.nrrd", **{**options, "out": job.out.with_name("other")})
    assert "It is a segmentation" in alone.failed["ct.SEG.nrrd"]
