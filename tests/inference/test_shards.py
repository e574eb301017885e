"""`--shard I/N` ends as a single run does, however the shards are timed."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import fewseg
from fewseg.cli import main
from fewseg.inference.folder import OutFolder
from tests.jobs import REPOSITORY, contents, load, outputs, photo, save, square

pytestmark = pytest.mark.usefixtures("engine")

MERGED = {"results.csv", "objects.csv", "run.json", "report.html", "coco/annotations.json", "yolo/data.yaml"}

SHARD = """
import os, sys
from tests import fake_engine
sys.modules.update(dict.fromkeys(fake_engine.MODULES, fake_engine))
from fewseg.cli import main

replace = os.replace

def die_or_replace(draft, target):
    if str(target).endswith(sys.argv[1]):
        os._exit(9)
    replace(draft, target)

os.replace = die_or_replace
sys.exit(main(sys.argv[2:]))
"""


def start(job, shard, *, dies_at="never"):
    command = [sys.executable, "-c", SHARD, dies_at, *job.arguments("--shard", shard)]
    return subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def single(job, **options):
    out = job.out.with_name("single")
    job.run(out=out, **options)
    return outputs(out)


@contextmanager
def running(job, shard):
    """Hold a shard between its start and its first input."""
    started, go = threading.Event(), threading.Event()

    def wait(*_):
        started.set()
        go.wait(60)

    with ThreadPoolExecutor() as pool:
        future = pool.submit(job.run, shard=shard, progress=wait)
        try:
            assert started.wait(60)
            yield
        finally:
            go.set()
        future.result()


@pytest.mark.parametrize("order", [[0], [0, 1], [2, 0, 1], [5, 0, 3, 1, 2, 6, 4]])
def test_shards_in_any_order_and_number_end_as_a_single_run(job, engine, order):
    (job.inputs / "broken.png").write_text("not a picture")
    done, failed = [], []
    for count, index in enumerate(order, start=1):
        assert not MERGED & contents(job.out).keys()
        summary = job.run(shard=(index, len(order)), formats=["coco", "yolo"])
        assert summary.awaited == sorted(order[count:])
        done, failed = done + summary.done, [*failed, *summary.failed]

    assert (sorted(done), failed) == (["a.png", "b.png", "sub/c.png"], ["broken.png"])
    assert (engine.fits, engine.predictions) == ([4], 3), "one fit, offered the inputs of all shards"
    assert outputs(job.out) == single(job, formats=["coco", "yolo"])
    assert len(job.run(formats="coco").reused) == 3


def test_shards_that_start_at_once_fit_once_and_merge_once(job):
    shards = [start(job, f"{index}/3") for index in range(3)]
    printed = "".join(shard.communicate()[0] for shard in shards)

    assert [shard.returncode for shard in shards] == [0, 0, 0], printed
    assert (printed.count("Learning"), printed.count("Report:"), printed.count("wait for")) == (1, 1, 2)
    assert outputs(job.out) == single(job)


@pytest.mark.parametrize("dies_at", ["c.png", "report.html"])
def test_a_killed_shard_is_run_again(job, dies_at):
    job.run(shard="1/2")
    killed = start(job, "0/2", dies_at=dies_at)
    killed.communicate()
    assert killed.returncode == 9
    assert not (job.out / "report.html").exists()

    assert "a.png" in job.run(shard="0/2").reused
    assert outputs(job.out) == single(job)


def test_a_running_shard_keeps_out_its_double_and_whole_runs_and_keeps_its_drafts(job):
    with running(job, "0/2"):
        save(job.out / "masks/.partial-other.png", square(1))
        before = contents(job.out)
        with pytest.raises(fewseg.InputError, match="Shard 0 is already writing"):
            job.run(shard="0/2")
        with pytest.raises(fewseg.InputError, match="Shards are writing"):
            job.run()
        assert contents(job.out) == before

        assert job.run(shard="1/2").awaited == [0]
        assert (job.out / "masks/.partial-other.png").exists()
    assert outputs(job.out) == single(job)


def test_a_whole_run_keeps_shards_out(job, monkeypatch):
    monkeypatch.setattr("fewseg.inference.locks._GLANCE_SECONDS", 0)
    with OutFolder(job.out, overwrite=False).claimed(), pytest.raises(fewseg.InputError, match="Another run"):
        job.run(shard="0/2")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"shard": "1/3"}, "another N"),
        ({"sensitivity": 0.7, "overwrite": True}, "--sensitivity"),
        ({"formats": "coco"}, "--format"),
        ({"quality": "best"}, "--quality"),
        ({"unlabelled": "none"}, "--unlabelled"),
        ({"examples": [fewseg.Example(photo(square(9)), square(9))]}, "other examples"),
    ],
)
def test_a_shard_with_other_arguments_is_refused(job, change, named):
    job.run(shard="0/2")
    before = contents(job.out)

    with pytest.raises(fewseg.InputError, match=named):
        job.run(**{"shard": "1/2", **change})
    assert contents(job.out) == before


def test_a_shard_with_other_inputs_is_refused_and_a_whole_run_takes_over(job):
    job.run(shard="0/2")
    save(job.inputs / "0.png", photo(square(2)))
    with pytest.raises(fewseg.InputError, match="other inputs"):
        job.run(shard="1/2")

    assert job.run().reused == ["a.png", "sub/c.png"]
    assert job.run(shard="1/2").awaited == [0]


def test_new_shards_take_the_old_tables_away_until_they_have_their_own(job):
    for shard in ("0/2", "1/2"):
        job.run(shard=shard, formats="coco")

    job.run(shard="0/2", sensitivity=0.7)
    assert not MERGED & contents(job.out).keys()
    job.run(shard="1/2", sensitivity=0.7)

    single(job, formats="coco")
    assert outputs(job.out) == single(job, sensitivity=0.7)


def test_one_shard_run_again_mends_the_merged_files(job):
    (job.inputs / "b.png").write_text("not a picture")
    for shard in ("0/2", "1/2"):
        job.run(shard=shard)
    save(job.inputs / "b.png", photo(square(5)))
    os.utime(job.inputs / "a.png", (0, 0))

    assert job.run(shard="1/2").awaited == []
    assert outputs(job.out) == single(job)


@pytest.mark.parametrize("lost", ["inputs/a.png", "out/overlays/a.jpg", "out/.fewseg/shards/0.jsonl"])
def test_a_shard_whose_results_no_longer_stand_is_awaited_again(job, tmp_path, lost):
    job.run(shard="0/2")
    if lost.endswith(".jpg"):
        (tmp_path / lost).unlink()
    else:
        (tmp_path / lost).write_text("damaged")

    assert job.run(shard="1/2").awaited == [0]
    assert job.run(shard="0/2").awaited == []
    assert outputs(job.out) == single(job)


def test_a_mask_edited_between_shards_is_kept_and_measured(job):
    job.run(shard="0/2")
    save(job.out / "masks/a.png", square(20))

    job.run(shard="1/2", overwrite=True)

    np.testing.assert_array_equal(load(job.out / "masks/a.png"), square(20))
    assert [job.results()["a.png"][column] for column in ("status", "pixels")] == ["edited", "400"]
    assert job.run(shard="0/2").edited == ["a.png"]


def test_an_edited_table_stops_a_shard(job):
    job.run()
    (job.out / "results.csv").write_text("mine")
    before = outputs(job.out)

    with pytest.raises(fewseg.InputError, match="--overwrite"):
        job.run(shard="0/2")
    assert outputs(job.out) == before


@pytest.mark.parametrize("shard", ["0/0", "4/4", "5/4", "-1/4", "1", "/4", "a/b", "1/2/3", ""])
def test_a_bad_shard(job, capsys, shard):
    assert main(job.arguments(f"--shard={shard}")) == 2
    assert "counted from 0" in capsys.readouterr().err
    assert not job.out.exists()


def test_a_shard_on_ray(job):
    with pytest.raises(fewseg.InputError, match="either --shard"):
        job.run(shard="0/2", ray="auto")
