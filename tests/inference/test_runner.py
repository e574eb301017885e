import json

import nibabel
import numpy as np
import pytest

import fewseg
from tests.jobs import contents, load, photo, save, square, table

pytestmark = pytest.mark.usefixtures("engine")

NAMES = ["a.png", "b.png", "sub/c.png"]


def test_writes_masks_tables_and_report(job):
    summary = job.run(pixel_size=0.5)

    assert (summary.done, summary.failed, summary.expected_iou) == (NAMES, {}, 0.87)
    np.testing.assert_array_equal(load(job.out / "masks/sub/c.png"), square(8))
    row = job.results()["b.png"]
    assert [row[key] for key in ("status", "class", "pixels", "area_mm2", "regions")] == [
        "done",
        "tile",
        "36",
        "9",
        "1",
    ]
    assert [(row["file"], row["centre_x"]) for row in table(job.out / "objects.csv")] == [
        ("a.png", "5.5"),
        ("b.png", "6.5"),
        ("sub/c.png", "7.5"),
    ]
    assert json.loads((job.out / "classes.json").read_text()) == {"1": "tile"}
    record = json.loads((job.out / "run.json").read_text())
    assert (record["weights"], record["settings"]["pixel_size"], record["done"]) == ("none", 0.5, 3)
    assert summary.report.read_text("utf-8").count("data:image/jpeg") == 4
    assert not list(job.out.rglob(".partial-*"))


def test_a_scan_gets_a_scan_and_millilitres(job):
    labels = np.stack([square(0), square(5), square(5)], axis=-1)
    affine = np.diag([-2.0, 2, 5, 1])
    scan = nibabel.Nifti1Image(photo(labels), affine)
    scan.header["descrip"] = "DOE^JANE"
    scan.to_filename(job.inputs / "scan.nii.gz")

    job.run()

    mask = nibabel.load(job.out / "masks/scan.nii.gz")
    np.testing.assert_array_equal(mask.dataobj, labels)
    np.testing.assert_allclose(mask.affine, affine)
    assert float(job.results()["scan.nii.gz"]["volume_ml"]) == pytest.approx(1)
    assert not any(b"DOE^JANE" in content for content in contents(job.out).values())


def test_one_bad_file_is_listed_and_the_rest_are_done(job):
    job.run()
    (job.inputs / "b.png").write_bytes(b"not a picture")

    summary = job.run()

    assert summary.done == ["a.png", "sub/c.png"]
    assert "b.png" in summary.failed["b.png"]
    assert job.results()["b.png"]["status"] == "failed"
    assert not (job.out / "masks/b.png").exists(), "the mask of the file's earlier content would pass for a result"


def test_a_crash_in_the_model_costs_only_that_input(job, engine, monkeypatch):
    predict = engine.predict

    def fragile(self, fit, picture, **options):
        if picture.pixels[9, 9] > 100 > picture.pixels[10, 10]:
            raise MemoryError("too much")
        return predict(self, fit, picture, **options)

    monkeypatch.setattr(engine, "predict", fragile)
    assert job.run().failed == {"b.png": "b.png: MemoryError: too much"}


def test_exports_are_gathered_and_point_at_their_images(job):
    job.run(formats=["coco", "labelme", "yolo"])
    summary = job.run(formats=["coco", "labelme", "yolo"])

    assert summary.reused == NAMES
    coco = json.loads((job.out / "coco/annotations.json").read_text())
    assert [image["file_name"] for image in coco["images"]] == NAMES
    labelme = job.out / "labelme/sub/c.json"
    assert (labelme.parent / json.loads(labelme.read_text())["imagePath"]).samefile(job.inputs / "sub/c.png")
    assert (job.out / "yolo/labels/sub/c.txt").is_file()


def test_an_export_that_cannot_hold_the_input_still_leaves_its_mask(job):
    summary = job.run(formats="dicom-seg")

    assert list(summary.failed) == NAMES
    assert job.results()["a.png"]["status"] == "incomplete"
    assert (job.out / "masks/a.png").is_file()
    assert job.run().done == NAMES


@pytest.mark.parametrize(("unlabelled", "offered"), [("inputs", 3), ("none", 0), (None, 0), ("inputs/sub", 1)])
def test_unlabelled_pictures(job, engine, monkeypatch, unlabelled, offered):
    monkeypatch.chdir(job.inputs.parent)
    job.run(unlabelled=unlabelled)
    job.run(unlabelled=unlabelled)
    assert engine.fits == [offered]


def test_a_task_stands_in_for_the_examples(job, engine, tmp_path):
    fewseg.Segmenter.fit(job.examples, quality="best").save(tmp_path / "tiles.fewseg")

    job.run(examples=None, task=tmp_path / "tiles.fewseg")
    again = job.run(examples=None, task=job.out / "task.fewseg")

    assert engine.fits == [0]
    assert again.reused == NAMES
    assert json.loads((job.out / "run.json").read_text())["quality"] == "best"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"examples": None}, "either --examples"),
        ({"task": "x.fewseg"}, "either --examples"),
        ({"examples": None, "task": "x.fewseg"}, "no task file"),
        ({"examples": [("a", "b")]}, "fewseg.Example"),
        ({"formats": ["svg"]}, "no format 'svg'"),
        ({"sensitivity": 1}, "between 0 and 1"),
        ({"sensitivity": float("nan")}, "between 0 and 1"),
        ({"pixel_size": 0}, "pixel size"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(job, options, message):
    with pytest.raises(fewseg.InputError, match=message):
        job.run(**options)
    assert not job.out.exists()


def test_names_stay_text(job):
    save(job.inputs / "=1+1 & 'é'.png", photo(square(3)))
    (job.examples / "classes.json").write_text(json.dumps({"1": "@<script>alert(1)</script>"}))

    page = job.run().report.read_text("utf-8")

    assert job.results()["'=1+1 & 'é'.png"]["class"] == "'@<script>alert(1)</script>"
    assert "<script>alert" not in page
    assert "=1+1 &amp; &#39;é&#39;.png" in page
