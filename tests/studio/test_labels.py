"""What the studio stores, and what the command line makes of it."""

import gzip
import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest

import fewseg
from fewseg.formats.labels import read_examples
from fewseg.studio import store
from fewseg.studio.project import Options, open_project
from tests.formats.phantoms import NORMAL, PATIENT, noise, picture_of, save_series
from tests.jobs import contents, load, photo, save, square
from tests.studio.helpers import full, untouched

SAMPLES = Path(__file__).parent / "samples"


def scribbles():
    labels = untouched()
    labels[5, 4:8], labels[20, 10:40] = 1, 0
    return labels


def test_accepted_labels_are_examples_and_untouched_pixels_unlabelled(serve, folder):
    before = contents(folder)
    studio = serve(folder)

    studio.accept("sub/c.png", scribbles())
    studio.accept("a.png", square(0))
    studio.draw("b.png", square(6))

    examples = read_examples(folder / "fewseg-labels")
    assert [item.name for item in examples.items] == ["images/a.png", "images/sub/c.png"]
    assert examples.classes == {1: "object"}
    np.testing.assert_array_equal(examples.items[1].labels, scribbles().astype(np.int8))
    assert before.items() <= contents(folder).items()


def test_drafts_and_examples_outlast_the_server_and_are_no_inputs(serve, folder, tmp_path):
    studio = serve(folder)
    studio.accept("a.png", square(4))
    studio.draw("a.png", square(5))
    studio.draw("b.png", scribbles())
    studio.export()

    studio = serve(folder)

    states = {name: (card["accepted"], card["drafted"]) for name, card in studio.cards().items()}
    assert states == {"a.png": (True, True), "b.png": (False, True), "sub/c.png": (False, False)}
    np.testing.assert_array_equal(studio.labels("a.png"), square(5))
    np.testing.assert_array_equal(studio.labels("a.png", layer="accepted"), square(4))
    np.testing.assert_array_equal(studio.labels("b.png"), scribbles())
    summary = fewseg.segment(
        folder, examples=shutil.copytree(folder / "fewseg-labels", tmp_path / "e"), out=tmp_path / "o"
    )
    assert summary.done == list(states)


def test_clearing_a_picture_takes_it_out_of_the_examples(serve, folder):
    studio = serve(folder)
    studio.accept("a.png", square(4))
    assert studio.settled()["generation"]

    studio.accept("a.png", untouched())

    assert [name for name in contents(folder / "fewseg-labels") if not name.startswith(".")] == ["classes.json"]
    assert {card["confidence"] for card in studio.settled()["cards"]} == {None}


def test_a_stale_save_is_refused_and_a_repeated_one_is_not(serve, folder):
    studio = serve(folder)
    stale = studio.get(studio.item("a.png") + "/0/labels").json()["version"]
    studio.draw("a.png", square(4))

    assert studio.draw("a.png", square(9), version=stale).status_code == 409
    assert studio.draw("a.png", square(4), version=stale).status_code == 200
    np.testing.assert_array_equal(studio.labels("a.png"), square(4))


def test_labels_that_do_not_fit_are_refused(serve, folder):
    studio = serve(folder)
    path = studio.item("a.png")

    for runs in ([], [1], [1, 5], [7, 32 * 48], [1, -1, 0, 32 * 48 + 1], [1, 10**30]):
        answer = studio.put(f"{path}/0/labels", json={"labels": runs, "accepted": runs, "version": ""})
        assert answer.status_code == 400
    assert {studio.get(f"{path}/{index}/labels").status_code for index in (-1, 1)} == {404}


def test_a_full_disk_leaves_the_examples_whole(serve, folder, monkeypatch):
    studio = serve(folder)
    studio.accept("a.png", square(4))
    before = contents(folder)

    monkeypatch.setattr(store, "write_mask", full)

    for name in ("a.png", "b.png"):
        assert "No space left" in studio.draw(name, square(6), accept=True).json()["error"]
    assert contents(folder) == before
    np.testing.assert_array_equal(studio.labels("a.png"), square(4))


def test_classes_are_added_renamed_and_deleted(serve, folder):
    studio = serve(folder)
    assert studio.post("/api/classes", json={"name": " leaf\n"}).json() == {"id": 2}
    for name in ("LEAF", "_background_", "unlabelled", " "):
        assert studio.post("/api/classes", json={"name": name}).status_code == 400
    studio.put("/api/classes/1", json={"name": "stem", "was": "object"}).raise_for_status()
    assert studio.put("/api/classes/1", json={"name": "root", "was": "object"}).status_code == 409
    both = square(4) + 2 * square(4, at=20)
    studio.accept("a.png", both)
    studio.draw("b.png", both)

    studio.request("DELETE", "/api/classes/1", json={"was": "stem"}).raise_for_status()

    assert read_examples(folder / "fewseg-labels").classes == {2: "leaf"}
    for name in ("a.png", "b.png"):
        np.testing.assert_array_equal(studio.labels(name), 2 * square(4, at=20))
    assert studio.request("DELETE", "/api/classes/2", json={"was": "leaf"}).status_code == 400


def test_labels_stay_with_the_pixels_that_they_were_drawn_on(serve, folder):
    serve(folder).accept("a.png", square(4))
    save(folder / "a.png", photo(square(12)))

    studio = serve(folder)

    assert [name for name, card in studio.cards().items() if card["accepted"]] == ["a (earlier).png"]
    [example] = read_examples(folder / "fewseg-labels").items
    np.testing.assert_array_equal(example.picture.pixels, photo(square(4)))
    np.testing.assert_array_equal(example.labels, square(4))


@pytest.mark.parametrize("accepted_first", [False, True])
def test_a_file_replaced_while_it_is_open_does_not_get_the_old_ones_labels(serve, folder, accepted_first):
    studio = serve(folder)
    studio.accept("a.png", square(3) if accepted_first else untouched())
    save(folder / "a.png", photo(square(12)))

    studio.accept("a.png", square(4))

    [example] = read_examples(folder / "fewseg-labels").items
    np.testing.assert_array_equal(example.picture.pixels, photo(square(4)))
    [problem] = studio.export()["problems"]
    assert "a.png has changed since it was labelled" in problem
    np.testing.assert_array_equal(serve(folder).labels("a (earlier).png"), square(4))


def test_a_draft_and_an_old_tab_do_not_reach_a_replaced_file(serve, folder):
    studio = serve(folder)
    for name in ("a.png", "b.png"):
        studio.draw(name, scribbles())
    paths = [studio.item(name) for name in ("a.png", "b.png")]
    save(folder / "a.png", photo(square(12)))

    studio = serve(folder)

    assert [card["drafted"] for card in studio.cards().values()] == [False, True, False]
    assert [studio.get(path).status_code for path in paths] == [404, 200]
    [note] = studio.sync()["notes"]
    np.testing.assert_array_equal(load(Path(note.partition("set aside in ")[2][:-1], "0-0.png")), scribbles())


def test_labels_follow_a_file_that_is_renamed(serve, folder):
    studio = serve(folder)
    studio.accept("a.png", square(3))
    studio.draw("a.png", square(2))
    (folder / "a.png").rename(folder / "sub/z.png")

    studio = serve(folder)

    assert list(studio.cards()) == ["b.png", "sub/c.png", "sub/z.png"]
    np.testing.assert_array_equal(studio.labels("sub/z.png", layer="accepted"), square(3))
    np.testing.assert_array_equal(studio.labels("sub/z.png"), square(2))


def test_labels_outlast_the_other_picture_of_their_stem(serve, folder):
    serve(folder)
    save(folder / "a.bmp", photo(square(7)))
    serve(folder).accept("a.png", square(3))
    (folder / "a.bmp").unlink()

    np.testing.assert_array_equal(serve(folder).labels("a.png"), square(3))


def test_undoing_an_accept_on_a_full_disk_keeps_the_example(serve, folder, monkeypatch):
    studio = serve(folder)
    studio.accept("a.png", square(4))
    monkeypatch.setattr(store, "write_png", full)

    assert studio.draw("a.png", scribbles(), accepted=[255, 32 * 48]).status_code == 507

    np.testing.assert_array_equal(studio.labels("a.png"), square(4))


def test_an_unreadable_input_does_not_stop_a_class_from_being_deleted(serve, folder):
    studio, both = serve(folder), square(4) + 2 * square(4, at=20)
    studio.post("/api/classes", json={"name": "leaf"})
    for name in ("a.png", "b.png"):
        studio.accept(name, both)
    (folder / "b.png").write_bytes(b"no picture")

    serve(folder).request("DELETE", "/api/classes/1", json={"was": "object"}).raise_for_status()

    assert [item.labels.sum() for item in read_examples(folder / "fewseg-labels").items] == [32, 32]


def test_a_scan_keeps_its_axis_whatever_shape_its_strokes_have(serve, tmp_path):
    nibabel.save(nibabel.Nifti1Image(noise(20, 22, 24, dtype=np.int16), np.diag([1, 1, 5, 1.0])), tmp_path / "s.nii")
    studio, line = serve(tmp_path), untouched((22, 20))
    line[5, 3:15] = 1
    for index in (3, 4, 5):
        studio.accept("s.nii", line, index)

    np.testing.assert_array_equal(serve(tmp_path).labels("s.nii", 4), line)


def test_pictures_of_one_stem_keep_their_own_labels(serve, folder):
    serve(folder).accept("a.png", square(4))
    save(folder / "a.bmp", photo(square(7)))

    serve(folder).accept("a.bmp", square(7))

    assert [item.labels.sum() for item in read_examples(folder / "fewseg-labels").items] == [49, 16]
    assert serve(folder).labels("a.png").sum() == 16


@pytest.mark.parametrize(
    ("affine", "axis", "letters", "aspect"),
    [(np.diag([-1, 2, 5, 1.0]), 2, "APRL", 2), (np.diag([6, -1, 1.5, 1.0]), 0, "SIAP", 1.5)],
)
def test_a_scan_is_shown_upright_and_labelled_on_its_own_grid(serve, tmp_path, affine, axis, letters, aspect):
    voxels = np.zeros((10, 12, 14), np.int16)
    voxels[1:3, 2:5, 9:12] = 500
    nibabel.save(nibabel.Nifti1Image(voxels, affine), tmp_path / "scan.nii.gz")
    studio = serve(tmp_path)
    path, index = studio.item("scan.nii.gz"), 10 if axis else 2
    item = studio.get(path).json()
    assert (item["count"], item["letters"], item["aspect"]) == (voxels.shape[axis], letters, aspect)

    (shown := tmp_path / ".shown.png").write_bytes(studio.get(f"{path}/{index}/picture").content)
    studio.accept("scan.nii.gz", (load(shown)[..., 0] > 0).astype(np.uint8), index)

    [example] = read_examples(tmp_path / "fewseg-labels").items
    np.testing.assert_array_equal(example.labels.take(index, axis), voxels.take(index, axis) > 0)
    assert (np.delete(example.labels, index, axis) == -1).all()


def test_a_dicom_series_is_copied_without_its_tags_and_found_again(serve, tmp_path):
    save_series(tmp_path / "ct", noise(3, 8, 8, dtype=np.int16), step=5 * NORMAL)
    labels = np.triu(np.ones((8, 8), np.uint8))
    serve(tmp_path).accept("ct", labels, 1)

    studio = serve(tmp_path)

    assert list(studio.cards()) == ["ct"]
    np.testing.assert_array_equal(studio.labels("ct", 1), labels)
    [example], original = read_examples(tmp_path / "fewseg-labels").items, picture_of(tmp_path / "ct")
    np.testing.assert_array_equal(example.picture.voxels, original.voxels)
    np.testing.assert_allclose(example.picture.affine, original.affine, atol=1e-4)
    assert PATIENT.encode("latin-1") not in gzip.decompress((tmp_path / "fewseg-labels/images/ct.nii.gz").read_bytes())


def test_the_first_stored_format_still_opens(serve, tmp_path):
    studio = serve(shutil.copytree(SAMPLES / "version-1", tmp_path / "photos"))

    assert studio.classes() == {1: "tile"}
    np.testing.assert_array_equal(studio.labels("a.png"), square(4))
    np.testing.assert_array_equal(studio.labels("b.png"), scribbles())


def test_a_later_format_a_second_studio_and_a_strange_folder_are_refused(serve, job):
    def refusal(folder, **options):
        with pytest.raises(fewseg.InputError) as error, open_project(folder, Options(**options)):
            pass
        return str(error.value)

    before = contents(job.examples)
    assert "was not made by the studio" in refusal(job.inputs, labels=job.examples)
    assert contents(job.examples) == before
    serve(job.inputs)
    assert "Another studio" in refusal(job.inputs)
    serve(job.examples)
    (job.inputs / "fewseg-labels/.fewseg/studio.json").write_text(json.dumps({"version": store.VERSION + 1}))
    assert "Upgrade fewseg" in refusal(job.inputs)
