"""The real model, with its real weights, on real pictures."""

import nibabel
import numpy as np
import pytest

import fewseg
from fewseg.cli import main
from fewseg.inference.demo import SCENES
from tests.jobs import REPOSITORY, iou, load, table

CHAOS = REPOSITORY.parent / "shared/data/chaos_t2"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(out)]) == 0
    return out


def test_the_demo_counts_the_coins(demo):
    objects = table(demo / "coin/results/objects.csv")
    coins = [row["file"] for row in objects if int(row["pixels"]) > 800]
    assert [coins.count(f"{number}.png") for number in (1, 2, 3)] == [6, 6, 6]
    assert load(demo / "overview.jpg").ndim == 3


@pytest.mark.parametrize(("name", "least"), [("gland", 0.85), ("vessel", 0.4)])
def test_the_demo_agrees_with_the_rule_that_labelled_its_example(demo, name, least):
    [scene] = [scene for scene in SCENES if scene.name == name]
    truth = np.stack([scene.label(pixels) for pixels in scene.quarters()[1:]])
    masks = np.stack([load(demo / name / f"results/masks/{number}.png") for number in (1, 2, 3)])
    assert iou(masks == scene.class_id, truth) > least


def test_the_saved_task_predicts_what_the_command_wrote(demo):
    segmenter = fewseg.Segmenter.load(demo / "coin/results/task.fewseg")

    prediction = segmenter.predict(load(demo / "coin/inputs/2.png"))

    np.testing.assert_array_equal(prediction.labels, load(demo / "coin/results/masks/2.png"))
    assert prediction.presence["coin"] > 0.5
    assert 0 <= prediction.confidence.min() <= prediction.confidence.max() <= 1


@pytest.mark.skipif(not CHAOS.is_dir(), reason="needs the CHAOS scans")
def test_one_labelled_slice_finds_the_liver_in_another_scan(tmp_path):
    def around_the_liver(name):
        scan, mask = (nibabel.load(CHAOS / part / name) for part in ("images", "masks"))
        liver = np.asarray(mask.dataobj) == 1
        widest = int(liver.sum(axis=(0, 1)).argmax())
        return scan.slicer[..., widest - 1 : widest + 2], liver[..., widest - 1 : widest + 2]

    (example, labelled), (scan, truth) = around_the_liver("1.nii.gz"), around_the_liver("2.nii.gz")
    labels = np.full(labelled.shape, 255, np.uint8)
    labels[..., 1] = labelled[..., 1]
    scan.to_filename(tmp_path / "scan.nii.gz")
    examples = [fewseg.Example(fewseg.Volume(np.asarray(example.dataobj), example.affine), labels)]

    summary = fewseg.segment(tmp_path / "scan.nii.gz", examples=examples, out=tmp_path / "out")

    assert summary.done == ["scan.nii.gz"]
    mask = nibabel.load(tmp_path / "out/masks/scan.nii.gz")
    np.testing.assert_allclose(mask.affine, scan.affine, atol=1e-4)
    assert iou(np.asarray(mask.dataobj) == 1, truth) > 0.5
