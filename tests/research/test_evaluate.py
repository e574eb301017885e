"""These tests use the backbones' real weights."""

import json
import shutil

import nibabel
import numpy as np
import pytest

import fewseg
from fewseg.cli import main
from fewseg.research import evaluate
from tests.jobs import iou, load, save
from tests.research import layouts

CONFIGS = {
    "mlfcg": 'base = "mlfcg-coco-cpu"\n[network]\nsize = 65\nwidth = 32\nhead = 16\n',
    "poissonseg": 'base = "poissonseg-isic-cpu"\n[network]\nsize = 64\ndepth = 8\nfrozen = 8\n[data]\nname = "coco"\n',
}


@pytest.fixture(scope="module")
def runs(data, tmp_path_factory):
    """Each network's config NAME.toml and checkpoint NAME, trained without fold 0 of the plain layout."""
    folder = tmp_path_factory.mktemp("runs")
    for name, text in CONFIGS.items():
        (folder / f"{name}.toml").write_text(text + "[train]\nbank = 2\nbatch = 2\nsteps = 80\n")
        assert main(["train", f"{folder / name}.toml", "--data", str(data("plain")), "--out", str(folder / name)]) == 0
    return folder


@pytest.fixture
def scored(command, tmp_path):
    def score(*arguments):
        status, out, err = command("evaluate", *arguments, "--json", tmp_path / "scores.json")
        assert status == 0, err
        return json.loads((tmp_path / "scores.json").read_text()), out

    return score


@pytest.mark.parametrize("name", CONFIGS)
def test_training_teaches_a_network_to_segment_classes_that_it_never_saw(runs, scored, data, name):
    scores, out = scored(runs / f"{name}.toml", "--data", data("plain"), "--checkpoint", runs / name, "--episodes", 8)

    assert scores["intervals"]["miou"][0] <= scores["miou"] <= scores["intervals"]["miou"][1]
    assert scores["miou"] > 70
    assert list(scores["folds"][0]["classes"]) == ["thing 0", "thing 4"]
    assert f"{scores['miou']:.1f}" in out.splitlines()[1]


def test_a_saved_list_gives_the_same_scores_under_another_seed(scored, small, data, tmp_path):
    given = (small("mlfcg-coco-cpu", size=32), "--data", data("plain"), "--baseline")
    first, out = scored(*given, "--episodes", 3, "--seed", 1, "--save-episodes", tmp_path / "list.json")

    assert scored(*given, "--load-episodes", tmp_path / "list.json")[0]["folds"] == first["folds"]
    assert scored(*given, "--episodes", 3)[0]["folds"] != first["folds"]
    assert first["miou"] == pytest.approx(np.mean([fold["miou"] for fold in first["folds"]]))
    assert [line.split()[0] for line in out.splitlines() if line[0] != " "] == ["fold"] * 4 + ["mean"]


def test_slices_beyond_the_organ_count_for_whole_scan_dice_alone(scored, small, data, monkeypatch):
    def on_every_slice(trained):
        return lambda episode: [episode.support[0].load().labels == episode.classes[0]] * len(episode.queries)

    monkeypatch.setattr(evaluate, "network_method", on_every_slice)
    scores, _ = scored(small("poissonseg-chaos-cpu"), "--data", data("chaos_nifti"), "--baseline", "--fold", 0)

    # Each kidney has one shape on 6 of the 11 slices.
    assert (scores["cases"], scores["dice"], scores["scan_dice"]) == (4, 100, pytest.approx(100 * 12 / 17))


def test_what_a_model_has_trained_on_is_never_scored(runs, command, data):
    def refusal(config, *options):
        status, _, err = command("evaluate", config, "--data", data("plain"), *options)
        assert status == 2
        return err

    assert "held out fold 0 of coco" in refusal("mlfcg-coco-cpu", "--checkpoint", runs / "mlfcg", "--fold", 1)
    assert "was trained on thing 1" in refusal("mlfcg-pascal-cpu", "--checkpoint", runs / "mlfcg", "--fold", 0)
    assert "learned from COCO's classes" in refusal("mlfcg-coco-cpu")


def test_a_training_picture_that_has_moved_to_the_scored_side_is_refused(runs, command, data, tmp_path):
    changed = shutil.copytree(data("plain"), tmp_path / "changed")
    for path in changed.glob("*/1-0.png"):
        path.unlink()
    status, _, err = command("evaluate", runs / "mlfcg.toml", "--data", changed, "--checkpoint", runs / "mlfcg")
    assert (status, "trained on pictures or patients that this fold scores" in err) == (2, True)


def test_missing_weights_are_an_error_and_no_score_of_zero(command, data, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSEG_WEIGHTS", str(tmp_path))
    status, out, err = command("evaluate", "mlfcg-pascal-cpu", "--data", data("pascal"), "--fold", 1)
    assert (status, out, "model.safetensors is missing" in err) == (2, "", True)


def test_the_default_model_is_scored_without_a_checkpoint(scored, data):
    scores, _ = scored("mlfcg-pascal-cpu", "--data", data("pascal"), "--fold", 1, "--episodes", 2)
    assert (scores["method"], scores["miou"] > 85) == ("default", True)


@pytest.fixture
def examples(tmp_path):
    """One example of a class that training never saw, under another id, and four inputs."""
    rgb, labels = layouts.photo(1, 0)
    save(tmp_path / "examples/images/a.png", rgb)
    save(tmp_path / "examples/masks/a.png", 7 * labels)
    for number in range(5, 9):
        save(tmp_path / f"inputs/{number}.png", layouts.photo(1, number)[0])
    return tmp_path / "examples"


@pytest.mark.parametrize("name", CONFIGS)
def test_a_checkpoint_serves_segment_and_fit_alike(runs, command, examples, tmp_path, name):
    inputs, task = tmp_path / "inputs", tmp_path / "task.fewseg"
    assert command("segment", inputs, "--examples", examples, "--model", runs / name, "--out", tmp_path / "a")[0] == 0
    assert command("fit", "--examples", examples, "--model", runs / name, "--unlabelled", inputs, "--out", task)[0] == 0
    assert command("segment", inputs, "--task", task, "--out", tmp_path / "b")[0] == 0

    mask = load(tmp_path / "a/masks/8.png")
    assert iou(mask == 7, layouts.photo(1, 8)[1] == 1) > 0.7
    np.testing.assert_array_equal(load(tmp_path / "b/masks/8.png"), mask)
    np.testing.assert_array_equal(fewseg.Segmenter.load(task).predict(inputs / "8.png").labels, mask)
    assert json.loads((tmp_path / "a/run.json").read_text())["weights"] == f"{name} from {name}"


def test_the_unlabelled_images_are_poissonsegs_auxiliary_set(runs, examples, tmp_path):
    alone, helped = (
        fewseg.Segmenter.fit(examples, model=runs / "poissonseg", unlabelled=each).predict(tmp_path / "inputs/8.png")
        for each in (None, tmp_path / "inputs")
    )
    assert not np.array_equal(alone.confidence, helped.confidence)


def test_a_checkpoint_segments_a_scan_on_its_own_grid_in_any_axis_order(runs, tmp_path):
    upright = np.zeros((11, 120, 160), int)
    upright[5:10, 10:70, 80:150] = 500
    layouts.save_nifti(tmp_path / "scan.nii.gz", upright, 2)
    scan = nibabel.load(tmp_path / "scan.nii.gz")
    voxels = np.asarray(scan.dataobj)
    example = fewseg.Example(fewseg.Volume(voxels, scan.affine), np.where(np.arange(11) == 7, voxels // 500, 0))
    segmenter = fewseg.Segmenter.fit([example], model=runs / "poissonseg")
    turned = scan.as_reoriented([[2, -1], [0, 1], [1, -1]])

    labels = segmenter.predict(fewseg.Volume(voxels, scan.affine)).labels
    other = segmenter.predict(fewseg.Volume(np.asarray(turned.dataobj), turned.affine)).labels

    assert iou(labels[..., 5:10] > 0, voxels[..., 5:10] > 0) > 0.5
    np.testing.assert_array_equal(nibabel.orientations.apply_orientation(labels, [[2, -1], [0, 1], [1, -1]]), other)


def test_a_missing_moved_or_damaged_checkpoint_is_explained(runs, examples, tmp_path):
    model, task = shutil.copytree(runs / "mlfcg", tmp_path / "model"), tmp_path / "task.fewseg"
    fewseg.Segmenter.fit(examples, model=model).save(task)
    moved = model.rename(tmp_path / "moved")

    with pytest.raises(fewseg.InputError, match="fitted with the model in"):
        fewseg.Segmenter.load(task)
    assert fewseg.Segmenter.load(task, model=moved).classes.keys() == {7}
    with pytest.raises(fewseg.InputError, match="either --quality"):
        fewseg.Segmenter.fit(examples, model=moved, quality="best")
    with pytest.raises(fewseg.InputError, match="`fewseg train` that has finished"):
        fewseg.Segmenter.fit(examples, model=model)
    (moved / "model.safetensors").write_bytes((moved / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(fewseg.InputError, match="is damaged"):
        fewseg.Segmenter.fit(examples, model=moved)
