import errno
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from fewseg.formats.exports import FORMATS
from fewseg.inference import batch
from fewseg.inference.cache import FeatureCache
from tests.jobs import REPOSITORY, photo, save, square

pytestmark = pytest.mark.usefixtures("engine")

WITH_FAKE_ENGINE = """
import sys
from tests import fake_engine
sys.modules.update(dict.fromkeys(fake_engine.MODULES, fake_engine))
from fewseg.cli import main
sys.exit(main())
"""


def test_segment_says_what_it_did_and_what_it_reused(command, job):
    options = ("--format", "coco", "--format", "yolo", "--pixel-size", "0.5", "--sensitivity", "0.6", "--no-cache")

    status, out, _ = command(*job.arguments(*options))

    assert status == 0
    assert all(text in out for text in ("3 inputs done.", "87%", str(job.out / "report.html")))
    settings = json.loads((job.out / "run.json").read_text())["settings"]
    assert settings == {"sensitivity": 0.6, "pixel_size": 0.5, "channels": None, "formats": ["coco", "yolo"]}
    assert "3 from an earlier run" in command(*job.arguments(*options))[1]


def test_a_terminal_gets_a_progress_bar(command, job, monkeypatch):
    monkeypatch.setattr("fewseg.cli.printing._console._force_terminal", True)
    monkeypatch.setattr("fewseg.cli.printing._console.is_interactive", True)
    monkeypatch.setenv("TERM", "xterm")
    assert all(text in command(*job.arguments())[2] for text in ("3/3", "left"))


def test_brackets_in_names_are_neither_markup_nor_json(command, job, monkeypatch):
    monkeypatch.chdir(job.inputs)
    (job.inputs / "[red].png").write_text("not a picture")
    save(job.inputs / "[1]/a.png", photo(square(3)))

    status, out, err = command("segment", "[1]", "[red].png", *job.arguments()[2:])

    assert status == 1
    assert "1 input done, 1 failed" in out
    assert "[red].png: It is damaged" in err


def in_ascii_locale(*arguments):
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", WITH_FAKE_ENGINE, *arguments]
    return subprocess.run(command, cwd=REPOSITORY, env=environment, capture_output=True, encoding="ascii")


def test_any_name_prints_in_an_ascii_locale(job):
    (job.examples / "classes.json").write_text('{"0": "Luft²", "1": "Bl\\u00e4tter 葉"}', "utf-8")
    for arguments in (job.arguments("--format", "yolo"), ["score", job.out, job.out]):
        run = in_ascii_locale(*arguments)
        assert run.returncode == 0, run.stderr
        assert r"Luft\xb2" in run.stderr or "score" in arguments
        assert r"Bl\xe4tter \u8449" in run.stdout + run.stderr
    assert job.results()["a.png"]["class"] == "Blätter 葉"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are always Unicode")
def test_a_scan_whose_name_itk_cannot_take_fails_alone(job):
    header = b"NRRD0004\ntype: uchar\ndimension: 2\nsizes: 48 32\nencoding: raw\n\n"
    for encoding in ("utf-8", "latin-1"):
        (job.inputs / os.fsdecode(f"é-{encoding}.nrrd".encode(encoding))).write_bytes(
            header + photo(square(3)).tobytes()
        )

    run = in_ascii_locale(*job.arguments())

    assert run.returncode == 1
    assert "4 inputs done, 1 failed" in run.stdout
    assert "latin-1.nrrd is not. Rename" in run.stderr


def test_label_decisions_are_printed(command, job):
    (job.examples / "classes.json").unlink()
    save(job.examples / "masks/one.png", square(10) * 255)
    assert "255 is the class" in command(*job.arguments())[2]


@pytest.mark.parametrize(
    ("spoil", "options", "named"),
    [
        (lambda job: job.examples.rename(job.examples.with_name("gone")), (), "examples"),
        (lambda job: job.inputs.rename(job.inputs.with_name("gone")), (), "inputs"),
        (lambda job: save(job.examples / "masks/one.png", square(10)[:20]), (), "one.png"),
        (lambda job: save(job.examples / "images/two.png", square(1)), (), "two.png"),
        (lambda job: None, ("--channels", "red"), "--channels"),
        (lambda job: None, ("--ignore-label", "white"), "--ignore-label"),
        (lambda job: None, ("--format", "svg"), "svg"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(command, job, spoil, options, named):
    spoil(job)

    status, out, err = command(*job.arguments(*options))

    assert (status, out) == (2, "")
    [line] = err.splitlines()
    assert named in line


def test_a_misspelt_option_gets_status_2(command, job):
    status, _, err = command(*job.arguments("--qualty", "best"))
    assert status == 2
    assert "--quality" in err


@pytest.mark.parametrize(("error", "status"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt(), 130)])
def test_a_stopped_run_says_how_to_go_on(command, job, monkeypatch, error, status):
    def stop(*_):
        raise error

    monkeypatch.setattr(batch, "write_mask", stop)
    result, _, err = command(*job.arguments())
    assert result == status
    assert "same command" in err


def test_help_lists_every_format(command):
    status, out, _ = command("segment", "--help")
    assert status == 0
    assert all(format in out for format in FORMATS)


def test_fit_then_segment_with_the_task(command, job, tmp_path):
    task = tmp_path / "tiles.fewseg"
    assert command("fit", "--examples", job.examples, "--out", task, "--channels", "0")[0] == 0
    assert command("segment", job.inputs, "--task", task, "--out", job.out)[0] == 0
    assert json.loads((job.out / "run.json").read_text())["settings"]["channels"] == [0]


def test_suggest_prints_paths(command, job):
    assert command("suggest", job.inputs, "-n", "2")[1].splitlines() == [
        str((job.inputs / name).resolve()) for name in ("sub/c.png", "b.png")
    ]
    assert command("suggest", job.inputs, "-n", "0")[0] == 2


def scores(out):
    return {name: (iou, dice) for name, iou, dice in (line.rsplit(maxsplit=2) for line in out.splitlines()[1:])}


def test_score_against_white_masks_under_other_names(command, job, tmp_path):
    job.run()
    save(tmp_path / "truth/a_mask.png", square(8) * 255)

    status, out, _ = command("score", job.out, tmp_path / "truth")

    assert (status, scores(out)) == (0, {"tile": ("25.0", "40.0"), "mean": ("25.0", "40.0")})
    save(tmp_path / "truth/z_mask.png", square(8) * 255)
    status, _, err = command("score", job.out, tmp_path / "truth")
    assert status == 1
    assert "z_mask.png" in err


def test_score_pairs_classes_by_name_and_then_by_id(command, tmp_path):
    for side, ids, names in (
        ("ours", [1, 2, 3, 4], {1: "cat", 2: "dog"}),
        ("truth", [2, 1, 3, 5], {1: "dog", 2: "cat", 3: "bird"}),
    ):
        save(tmp_path / side / "x.png", np.array([[0, *ids]], np.uint8).repeat(8, axis=0).repeat(8, axis=1))
        (tmp_path / side / "classes.json").write_text(json.dumps(names))

    table = scores(command("score", tmp_path / "ours", tmp_path / "truth")[1])

    assert {name: iou for name, (iou, _) in table.items()} == {
        **dict.fromkeys(("cat", "dog", "bird"), "100.0"),
        **dict.fromkeys(("class 4", "class 5"), "0.0"),
        "mean": "60.0",
    }


def test_score_says_so_when_it_pairs_classes_of_different_names(command, job, tmp_path):
    job.run()
    save(tmp_path / "truth/a.png", square(4))
    (tmp_path / "truth/classes.json").write_text('{"1": "crack"}')
    assert "predicted tile is scored against the true crack" in command("score", job.out, tmp_path / "truth")[2]


def test_score_refuses_masks_that_do_not_pair(command, job, tmp_path):
    job.run()
    assert command("score", job.out, job.examples)[0] == 2
    save(tmp_path / "small.png", square(4)[:9])
    assert command("score", job.out / "masks/a.png", tmp_path / "small.png")[0] == 2


def test_cache_info_and_clear(command, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSEG_CACHE_DIR", str(tmp_path))
    FeatureCache().put("key", np.ones(3))

    assert "1 file," in command("cache", "info")[1]
    assert command("cache", "clear")[0] == 0
    assert "0 files," in command("cache", "info")[1]
