"""Running again does what is left or changed, and no more."""

import errno
import json
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

from fewseg.formats.exports import FOLDER_FILES
from fewseg.inference import batch
from tests.jobs import REPOSITORY, contents, load, photo, save, square

pytestmark = pytest.mark.usefixtures("engine")

KILLED_RUN = """
import os, signal, sys
from tests import fake_engine
sys.modules.update(dict.fromkeys(fake_engine.MODULES, fake_engine))
from fewseg.cli import main

left, replace = int(sys.argv[1]), os.replace

def replace_then_die(*paths):
    global left
    replace(*paths)
    left -= 1
    if not left:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

os.replace = replace_then_die
main(sys.argv[2:])
"""


def results(out):
    """All that a run leaves for the user, but for what records the time."""
    skipped = (".fewseg/", "run.json", "task.fewseg")
    return {name: content for name, content in contents(out).items() if not name.startswith(skipped)}


def test_a_second_run_reuses_everything(job, engine):
    job.run()
    before = results(job.out)
    os.utime(job.inputs / "a.png", (0, 0))

    assert len(job.run().reused) == 3
    assert (len(engine.fits), engine.predictions) == (1, 3)
    assert results(job.out) == before


def test_new_and_changed_inputs_are_done_without_a_new_fit(job, engine):
    job.run()
    save(job.inputs / "a.png", photo(square(12)))
    save(job.inputs / "d.png", photo(square(2)))
    (job.out / "masks/b.png").unlink()

    assert job.run().reused == ["sub/c.png"]
    assert len(engine.fits) == 1
    np.testing.assert_array_equal(load(job.out / "masks/a.png"), square(12))


def test_a_change_behind_a_detached_header_is_seen(job):
    header = "ObjectType = Image\nNDims = 2\nDimSize = 48 32\nElementType = MET_UCHAR\nElementDataFile = 1.raw\n"
    (job.inputs / "x.mhd").write_text(header)
    for side in (3, 5):
        (job.inputs / "1.raw").write_bytes(photo(square(side)).tobytes())
        job.run()
        assert job.results()["x.mhd"]["pixels"] == str(side**2)


def test_changed_examples_redo_everything(job):
    job.run()
    save(job.examples / "masks/one.png", 1 - square(10))

    assert job.run().reused == []
    np.testing.assert_array_equal(load(job.out / "masks/a.png"), 1 - square(4))


@pytest.mark.parametrize(
    ("change", "fits"),
    [({"sensitivity": 0.9}, 1), ({"pixel_size": 2}, 1), ({"formats": ["coco"]}, 1), ({"quality": "best"}, 2)],
)
def test_changed_settings_redo_everything(job, engine, change, fits):
    job.run()
    assert job.run(**change).reused == []
    assert len(engine.fits) == fits


def test_a_damaged_ledger_costs_only_the_work(job):
    job.run()
    before = results(job.out)
    for entry in (job.out / ".fewseg/ledger").iterdir():
        entry.write_bytes(b"\xff{")

    assert job.run().reused == []
    assert results(job.out) == before


@pytest.mark.parametrize("renames", [1, 5, 6, 8, 16])
def test_a_killed_run_goes_on_to_the_same_results(job, tmp_path, renames):
    job.run(out=tmp_path / "whole")

    command = [sys.executable, "-c", KILLED_RUN, str(renames), *job.arguments()]
    killed = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert killed.returncode not in (0, 1, 2), killed.stderr
    finished = len(list((job.out / ".fewseg/ledger").glob("[0-9a-f]*")))
    summary = job.run()

    assert (len(summary.done), len(summary.reused), summary.edited) == (3, finished, [])
    assert results(job.out) == results(tmp_path / "whole")


@pytest.mark.parametrize("format", FOLDER_FILES)
def test_a_run_killed_as_it_gathers_an_export_goes_on(job, tmp_path, monkeypatch, format):
    job.run(out=tmp_path / "whole", formats=format)
    replace = Path.replace

    def replace_then_stop(draft, target):
        replace(draft, target)
        if target == job.out / FOLDER_FILES[format]:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_then_stop)
        with pytest.raises(KeyboardInterrupt):
            job.run(formats=format)

    assert len(job.run(formats=format).reused) == 3
    assert results(job.out) == results(tmp_path / "whole")


def test_an_earlier_export_keeps_no_outdated_mask(job):
    job.run(formats="coco")
    save(job.inputs / "a.png", photo(square(12)))
    job.run()
    annotations = json.loads((job.out / "coco/annotations.json").read_text())["annotations"]
    assert [each["area"] for each in annotations] == [36, 64]


def test_pixels_are_let_go_before_the_mask_is_written(job, monkeypatch):
    pixels, read_picture, write_mask = {}, batch.read_picture, batch.write_mask

    def watching(source, **options):
        picture = read_picture(source, **options)
        pixels[source] = weakref.ref(picture.pixels)
        return picture

    def checking(path, labels, source, picture):
        assert pixels[source]() is None
        write_mask(path, labels, source, picture)

    monkeypatch.setattr(batch, "read_picture", watching)
    monkeypatch.setattr(batch, "write_mask", checking)
    assert not job.run().failed


def test_a_full_disk_stops_the_run_and_the_next_goes_on(job, tmp_path, monkeypatch):
    job.run(out=tmp_path / "whole")
    write_bytes = Path.write_bytes

    def fill_up(path, content):
        if "a.jpg" not in path.name:
            write_bytes(path, content[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(OSError, match="space"):
            job.run()

    assert not list(job.out.rglob(".partial-*"))
    assert job.run().reused == ["a.png"]
    assert results(job.out) == results(tmp_path / "whole")


@pytest.mark.parametrize(("large_pixels", "allowed"), [(batch.LARGE_PIXELS, 3), (100, 1)])
def test_few_pictures_are_in_memory_at_once_and_large_ones_alone(job, monkeypatch, large_pixels, allowed):
    for number in range(20):
        save(job.inputs / f"{number}.png", photo(square(number)))
    alive, counts, read_picture = weakref.WeakSet(), [], batch.read_picture

    def counting(*arguments, **options):
        picture = read_picture(*arguments, **options)
        alive.add(picture)
        counts.append(len(alive))
        return picture

    monkeypatch.setattr(batch, "read_picture", counting)
    monkeypatch.setattr(batch, "LARGE_PIXELS", large_pixels)
    job.run()

    assert len(counts) == 23
    assert max(counts) <= allowed
