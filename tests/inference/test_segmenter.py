import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fewseg
from fewseg.inference.task import examples_digest, load_task, save_task
from fewseg.types import UNLABELLED
from tests.jobs import photo, square

pytestmark = pytest.mark.usefixtures("engine")

VERSION_1 = Path(__file__).parent / "samples" / "version-1.fewseg"


def test_importing_fewseg_loads_nothing_heavy():
    code = "import sys, fewseg, fewseg.cli; print({'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_public_names():
    assert all(getattr(fewseg, name).__name__ == name for name in fewseg.__all__)
    assert not hasattr(fewseg, "nothing")


def test_predicts_on_paths_arrays_and_volumes(job):
    segmenter = fewseg.Segmenter.fit(str(job.examples))
    pixels = photo(square(4))

    for image in (job.inputs / "a.png", str(job.inputs / "a.png"), pixels, np.dstack([pixels] * 3)):
        np.testing.assert_array_equal(segmenter.predict(image).labels, square(4))
    prediction = segmenter.predict(fewseg.Volume(np.stack([pixels] * 2)))
    assert prediction.labels.shape == prediction.confidence.shape == (2, 32, 48)
    assert prediction.presence == {"tile": 0.9}


def test_fits_on_arrays():
    segmenter = fewseg.Segmenter.fit([fewseg.Example(photo(square(9)), square(9) * 255)])
    np.testing.assert_array_equal(segmenter.predict(photo(square(4))).labels > 0, square(4))


def test_predict_takes_one_picture(job):
    segmenter = fewseg.Segmenter.fit(job.examples)
    with pytest.raises(fewseg.InputError, match="holds 3 pictures"):
        segmenter.predict(job.inputs)
    with pytest.raises(fewseg.InputError, match="shape"):
        segmenter.predict(np.zeros((3, 8, 8)))


def test_a_saved_task_is_fitted_again_only_by_another_model(job, engine, tmp_path, monkeypatch):
    path = tmp_path / "tiles.fewseg"
    fewseg.Segmenter.fit(job.examples, unlabelled=job.inputs).save(path)

    fewseg.Segmenter.load(path)
    assert engine.fits == [3]
    monkeypatch.setattr(engine, "version", "fake-2")
    segmenter = fewseg.Segmenter.load(path)
    assert engine.fits == [3, 0]
    np.testing.assert_array_equal(segmenter.predict(job.inputs / "b.png").labels, square(6))


def test_version_1_still_loads(tmp_path):
    task = load_task(VERSION_1)
    image, scan = task.examples.items

    assert (task.examples.classes, task.quality, task.channels) == ({3: "Läsion"}, "fast", (0, 2))
    assert (image.name, image.picture.spacing) == ("photo.png", (0.5, 0.25))
    np.testing.assert_array_equal(image.labels, square(10) * 3)
    np.testing.assert_array_equal(scan.picture.affine, np.diag([-1, 1, 4, 1]))
    assert (scan.labels[..., 1] == UNLABELLED).all()
    np.testing.assert_array_equal(fewseg.Segmenter.load(VERSION_1).predict(photo(square(4))).labels, square(4) * 3)

    save_task(task, tmp_path / "again.fewseg")
    assert examples_digest(load_task(tmp_path / "again.fewseg").examples) == examples_digest(task.examples)


def altered(path, name, write):
    with zipfile.ZipFile(VERSION_1) as original, zipfile.ZipFile(path, "w") as copy:
        for member in original.namelist():
            with copy.open(member, "w") as stream:
                write(stream) if member == name else stream.write(original.read(member))
    return path


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    path = altered(tmp_path / "new.fewseg", "task.json", lambda file: file.write(json.dumps({"version": 2}).encode()))
    with pytest.raises(fewseg.InputError, match="Upgrade"):
        fewseg.Segmenter.load(path)


def test_a_pickled_array_is_refused(tmp_path):
    path = altered(tmp_path / "odd.fewseg", "fitted/means.npy", lambda file: np.save(file, np.array([{}], object)))
    with pytest.raises(fewseg.InputError, match="allow_pickle"):
        fewseg.Segmenter.load(path)


def test_a_file_cut_short_is_named(tmp_path):
    (tmp_path / "cut.fewseg").write_bytes(VERSION_1.read_bytes()[:-100])
    with pytest.raises(fewseg.InputError, match=r"cut\.fewseg is damaged"):
        fewseg.Segmenter.load(tmp_path / "cut.fewseg")


def test_saving_replaces_no_other_kind_of_file(job):
    with pytest.raises(fewseg.InputError, match="not a task"):
        fewseg.Segmenter.fit(job.examples).save(job.inputs / "a.png")
