"""The background work and the export."""

import io
import threading
import time
import zipfile

import numpy as np
import pytest

import fewseg
from fewseg.studio import worker
from fewseg.studio.runs import to_runs
from fewseg.studio.sureness import sureness
from fewseg.studio.turns import Turns
from tests.jobs import contents, load, photo, save, square, table
from tests.studio.helpers import FakeModel, until, untouched


def test_the_open_picture_is_predicted_first_and_then_the_visible_ones(serve, folder, monkeypatch):
    monkeypatch.setattr(FakeModel, "side_by_side", 1)
    for side in range(9, 15):
        save(folder / f"{side}.png", photo(square(side)))
    studio = serve(folder)
    ids = {name: card["id"] for name, card in studio.cards().items()}
    shown = {"focus": ids["13.png"], "visible": [ids["b.png"], ids["10.png"]]}
    path = studio.item("a.png") + "/0/labels"
    layers = studio.get(path).json() | dict.fromkeys(("labels", "accepted"), to_runs(square(4)))
    studio.settled(**shown)

    studio.put(path, json=layers)

    state = studio.settled(**shown)
    assert FakeModel.predicted[:3] == [13 * 13, 6 * 6, 10 * 10]
    assert len(FakeModel.predicted) == 9
    assert {card["generation"] for card in state["cards"]} == {state["generation"]}
    assert studio.sync(session=state["session"], revision=state["revision"])["cards"] == []


def test_a_stroke_is_answered_in_the_middle_of_a_fit(serve, folder, monkeypatch):
    answered = threading.Event()

    def endless_fit(self, examples, unlabelled):
        while not answered.wait(0.005):
            self._pause()

    monkeypatch.setattr(FakeModel, "learn", endless_fit)
    studio = serve(folder)
    studio.accept("a.png", square(4))

    answer = studio.post(studio.item("b.png") + "/0/proposal", json={"strokes": [1, 36, 255, 1500]})

    assert answer.json() == {"labels": [1, 36, 0, 1500]}
    assert studio.sync()["progress"]["phase"] == "learning"
    answered.set()


def test_an_unreadable_file_stops_nothing_and_is_tried_again(serve, folder):
    (folder / "bad.png").write_bytes(b"no picture")
    studio = serve(folder)
    studio.accept("a.png", square(4))

    assert studio.settled()["progress"] == {"phase": "ready", "done": 3, "total": 3, "problem": ""}
    assert "damaged" in studio.cards()["bad.png"]["error"]
    assert "bad.png" in studio.export()["problems"][0]

    save(folder / "bad.png", photo(square(3)))
    studio.get(studio.item("bad.png")).raise_for_status()
    assert studio.settled()["progress"]["done"] == 4


def test_examples_without_a_class_are_explained(serve, folder):
    studio = serve(folder)
    assert studio.post("/api/export", json={"formats": []}).status_code == 400

    studio.accept("a.png", square(0))

    assert "Label at least one object" in studio.settled()["progress"]["problem"]
    assert studio.export()["phase"] == "failed"


def test_without_a_model_labels_are_still_saved(serve, folder, monkeypatch):
    def offline(*_):
        raise fewseg.InputError("The weights are missing.")

    monkeypatch.setattr(worker, "Model", offline)
    studio = serve(folder)

    studio.accept("a.png", square(4))

    assert studio.settled()["progress"]["problem"] == "The weights are missing."
    assert studio.post(studio.item("b.png") + "/0/proposal", json={}).json() == {"error": "The weights are missing."}


def test_an_export_is_the_commands_but_for_the_users_labels(serve, folder, tmp_path):
    studio, out = serve(folder), folder / "fewseg-results"
    studio.accept("a.png", square(3))
    strokes = untouched()
    strokes[4, :] = 0
    studio.draw("b.png", strokes)

    assert studio.export("coco")["done"] == 3

    fewseg.segment(folder, examples=folder / "fewseg-labels", out=tmp_path / "out")
    assert contents(out)["masks/sub/c.png"] == contents(tmp_path / "out")["masks/sub/c.png"]
    assert load(tmp_path / "out/masks/a.png").sum() == 16
    np.testing.assert_array_equal(load(out / "masks/a.png"), square(3))
    np.testing.assert_array_equal(load(out / "masks/b.png"), square(6) * (strokes > 0))
    assert [row["pixels"] for row in table(out / "results.csv")] == ["9", "30", "64"]

    studio.draw("b.png", untouched())
    studio.export()
    np.testing.assert_array_equal(load(out / "masks/b.png"), square(6))


def test_an_export_completes_drafts_with_the_fit_of_the_latest_examples(serve, folder, monkeypatch):
    learn = FakeModel.learn

    def slow_fit(self, examples, unlabelled):
        time.sleep(0.3)
        self._pause()
        learn(self, examples, unlabelled)

    monkeypatch.setattr(FakeModel, "learn", slow_fit)
    studio, strokes = serve(folder), untouched()
    strokes[4, :] = 0
    studio.draw("b.png", strokes)

    studio.accept("a.png", square(4))
    studio.export()

    np.testing.assert_array_equal(load(folder / "fewseg-results/masks/b.png"), square(6) * (strokes > 0))


def test_one_export_runs_at_a_time_and_can_be_stopped(serve, folder, engine, monkeypatch):
    studio, released = serve(folder), threading.Event()
    studio.accept("a.png", square(4))
    monkeypatch.setattr(engine, "download", lambda _: released.wait())

    assert [studio.post("/api/export", json={"formats": []}).status_code for _ in range(2)] == [200, 400]
    studio.delete("/api/export")
    released.set()

    until(lambda: studio.sync()["export"]["phase"] == "stopped")
    assert not (folder / "fewseg-results/report.html").exists()
    assert studio.export()["done"] == 3


def test_an_export_keeps_and_never_serves_the_users_own_files(serve, folder):
    studio, out = serve(folder), folder / "fewseg-results"
    studio.accept("a.png", square(4))
    assert studio.get("/api/export/report").status_code == 404
    studio.export("coco")
    save(out / "masks/b.png", square(2))
    (out / "private.txt").write_text("mine")

    assert "b.png" in studio.export()["problems"][0]

    assert load(out / "masks/b.png").sum() == 4
    names = zipfile.ZipFile(io.BytesIO(studio.get("/api/export/archive").content)).namelist()
    assert {"masks/a.png", "coco/annotations.json", "task.fewseg"} <= set(names)
    assert [name for name in names if name == "private.txt" or "/." in f"/{name}"] == []
    assert studio.get("/api/export/report").headers["content-security-policy"].startswith("sandbox")
    studio.export(overwrite=True)
    assert load(out / "masks/b.png").sum() == 36


@pytest.mark.parametrize(
    ("labels", "confidence", "expected"),
    [([1, 1, 0, 0], [1, 1, 1, 1], 1), ([1, 1, 0, 0], [1, 0.5, 0.5, 1], 0.6), ([0, 0, 0, 0], [1, 1, 1, 1], 0.75)],
)
def test_sureness_is_the_iou_that_the_model_expects(labels, confidence, expected):
    prediction = fewseg.Prediction(np.array([labels]), np.array([confidence], np.float16), {"a": 0.25, "b": 0.1})

    assert sureness(prediction) == pytest.approx(expected)


def test_nobody_is_left_waiting_for_an_answer_once_the_studio_has_closed():
    turns = Turns(threading.current_thread())
    before = turns.ask(str)
    turns.close()
    assert before.cancelled()
    assert turns.ask(str).cancelled()
