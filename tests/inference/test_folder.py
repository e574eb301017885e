"""Nothing of the user's is lost."""

import numpy as np
import pytest

import fewseg
from fewseg.inference.folder import OutFolder
from tests.jobs import contents, load, save, square

pytestmark = pytest.mark.usefixtures("engine")

NAMES = ["a.png", "b.png", "sub/c.png"]


def test_an_edited_mask_is_kept_and_measured_until_overwrite(job):
    job.run()
    save(job.out / "masks/a.png", square(20))

    for options in ({}, {}, {"sensitivity": 0.6}):
        summary = job.run(**options)
        assert (summary.edited, summary.failed) == (["a.png"], {})
        np.testing.assert_array_equal(load(job.out / "masks/a.png"), square(20))
        row = job.results()["a.png"]
        assert (row["status"], row["pixels"], row["confidence"]) == ("edited", "400", "")

    assert job.run(sensitivity=0.6, overwrite=True).reused == NAMES[1:]
    np.testing.assert_array_equal(load(job.out / "masks/a.png"), square(4))


@pytest.mark.parametrize("pixels", [square(5) * 77, square(5)[:10]])
def test_a_mask_that_cannot_be_measured_is_kept_too(job, pixels):
    save(job.out / "masks/a.png", pixels)

    assert "--overwrite" in job.run().failed["a.png"]
    np.testing.assert_array_equal(load(job.out / "masks/a.png"), pixels)


def test_an_edited_export_is_kept(job):
    job.run(formats="labelme")
    (job.out / "labelme/a.json").write_text("corrected")

    assert job.run(formats="labelme").failed == {}
    assert list(job.run(formats="labelme", sensitivity=0.6).failed) == ["a.png"]
    job.run(sensitivity=0.7)
    assert contents(job.out / "labelme") == {"a.json": b"corrected"}, "outdated exports go, unless edited"


@pytest.mark.parametrize("name", ["results.csv", "classes.json", "task.fewseg", "report.html", "coco/annotations.json"])
def test_a_foreign_file_stops_the_run_until_overwrite(job, name):
    (job.out / name).parent.mkdir(parents=True)
    (job.out / name).write_text("mine")

    with pytest.raises(fewseg.InputError, match="--overwrite"):
        job.run(formats="coco")
    assert contents(job.out) == {name: b"mine"}
    assert job.run(formats="coco", overwrite=True).done == NAMES


@pytest.mark.parametrize("out", [".", "results", "sub/results"])
def test_an_output_folder_among_the_inputs_is_not_read(job, out):
    for _ in range(2):
        assert job.run(out=job.inputs / out, formats="yolo").done == NAMES
    assert job.run().done == NAMES, "nor by a run into another folder"


def test_nor_when_a_shell_pattern_names_it(job):
    for _ in range(2):
        summary = fewseg.segment(job.inputs.glob("*"), examples=job.examples, out=job.inputs / "results")
        assert summary.done == ["a.png", "b.png", "c.png"]


def test_inputs_may_lie_within_the_output_folder(job):
    for _ in range(2):
        assert job.run(out=job.inputs.parent).done == NAMES


def test_one_folder_may_hold_the_inputs_their_masks_and_the_results(job):
    for name, side in {"a": 4, "b": 6, "sub/c": 8}.items():
        save(job.inputs / f"{name}_mask.png", square(side))

    first, second = (job.run(examples=job.inputs, out=job.inputs / "results") for _ in range(2))

    assert first.done == second.reused == NAMES


def test_a_folder_of_the_examples_is_not_taken_for_the_results(job):
    with pytest.raises(fewseg.InputError, match="part of the examples"):
        job.run(out=job.examples / "masks")


def test_examples_among_the_inputs_are_not_segmented(job):
    assert job.run(examples=job.examples.rename(job.inputs / "labelled")).done == NAMES


def test_not_even_overwrite_replaces_examples_or_inputs(job, tmp_path):
    inputs = job.inputs.rename(tmp_path / "masks")
    before = contents(tmp_path)

    with pytest.raises(fewseg.InputError, match="Use another --out"):
        fewseg.segment(inputs, examples=job.examples, out=job.examples, overwrite=True)
    with pytest.raises(fewseg.InputError, match="Use another --out"):
        fewseg.segment(inputs, examples=job.examples, out=tmp_path, overwrite=True)
    example = fewseg.Example(job.examples / "images/one.png", job.examples / "masks/one.png")
    with pytest.raises(fewseg.InputError, match="Use another --out"):
        fewseg.segment(job.examples / "images", examples=[example], out=job.examples, overwrite=True)
    assert contents(tmp_path) == before


def test_two_runs_cannot_share_an_output_folder(job):
    with OutFolder(job.out, overwrite=False).claimed(), pytest.raises(fewseg.InputError, match="Another run"):
        job.run()


def test_an_output_folder_that_is_a_file(job):
    job.out.write_text("mine")
    with pytest.raises(fewseg.InputError, match="Cannot write"):
        job.run()
