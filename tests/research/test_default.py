import json

import numpy as np
import PIL.Image
import pytest
import skimage.data
import torch

from fewseg.nets.checkpoint import Checkpoint
from fewseg.nets.default import DefaultModel
from fewseg.research.config import load_config
from fewseg.research.data import open_data
from fewseg.research.default.fusion import mask_loss
from fewseg.research.default.muon import Muon
from fewseg.research.default.scenes.coco import Coco
from fewseg.research.default.training import VOC_CLASSES, taught


@pytest.fixture
def coco(tmp_path):
    """Photos whose left third is magenta and labelled as one of VOC's classes."""
    (tmp_path / "classes.json").write_text(json.dumps(dict(enumerate([*sorted(VOC_CLASSES), "cup"], 1))))
    rgb, mask = skimage.data.coffee()[:300, :450].copy(), np.zeros((300, 450), np.uint8)
    rgb[:, :150], mask[:, :150], mask[60:240, 200:400] = (255, 0, 255), 15, 21
    for part, name, values in (("images", "1.jpg", rgb), ("masks", "1.png", mask)):
        (tmp_path / part).mkdir()
        PIL.Image.fromarray(values).save(tmp_path / part / name)
    return tmp_path


def test_voc_classes_are_never_a_target_or_a_texture(coco):
    config = load_config("default")
    photos, rng = Coco(taught(open_data(coco, config.data)(None), config)), np.random.default_rng(0)
    assert {label for scene in photos.views(rng, 0, [140] * 3) for label in np.unique(scene.labels)} == {0, 21}
    for _ in range(10):
        assert (np.abs(photos.texture(rng) - (1, 0, 1)).sum(2) < 0.1).mean() == 0


def test_the_loss_is_least_at_the_true_cover_and_ignores_the_unlabelled():
    cover, known = torch.tensor([0.2, 0.9, 0.0]).view(1, 1, 1, 3), torch.tensor([1.0, 1, 0]).view(1, 1, 1, 3)
    logits = torch.tensor([0.2, 0.9, 0.99]).logit().view(1, 1, 1, 3).requires_grad_()
    mask_loss(logits, cover, known).backward()
    np.testing.assert_allclose(logits.grad, 0, atol=1e-6)


def test_the_optimiser_learns_a_known_map():
    torch.manual_seed(0)
    network, teacher, inputs = torch.nn.Conv2d(4, 4, 3), torch.nn.Conv2d(4, 4, 3), torch.randn(8, 4, 9, 9)
    optimiser = Muon(network, 0.02)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, 300)
    for _ in range(300):
        optimiser.zero_grad()
        (network(inputs) - teacher(inputs).detach()).square().mean().backward()
        optimiser.step()
        schedule.step()
    torch.testing.assert_close(network.weight, teacher.weight, atol=0.01, rtol=0)


def test_an_interrupted_run_ends_with_the_same_weights_and_all_of_them_train(coco, command, interrupt):
    def train(name):
        return command("train", "default", "--data", coco, "--out", coco / name, "--seed", 5, "--steps", 7)[0]

    assert train("a") == 0
    with interrupt(after=2):
        assert train("b") == 130
    assert train("b") == 0

    assert (coco / "a/model.safetensors").read_bytes() == (coco / "b/model.safetensors").read_bytes()
    torch.manual_seed(5)
    start, trained = DefaultModel().state_dict(), Checkpoint(coco / "a").load().state_dict()
    assert [name for name, value in trained.items() if torch.equal(value, start[name]) or value.isnan().any()] == []
    assert Checkpoint(coco / "a").card.classes == ("cup",)


@pytest.mark.parametrize("config", ["default-coco", "default-coco-cpu"])
def test_a_model_trained_without_a_folds_classes_is_scored_on_them(data, command, tmp_path, config):
    given = (config, "--data", data("coco"))
    assert command("train", *given, "--out", tmp_path, "--fold", 1, "--steps", 2)[0] == 0

    status, out, err = command("evaluate", *given, "--checkpoint", tmp_path, "--episodes", 1)

    assert (status, out.splitlines()[1].split()[:3]) == (0, ["fold", "1", "1"])
    assert "The default model, 1 shot" in err
    assert Checkpoint(tmp_path).card.classes == tuple(f"thing {each}" for each in (1, 3, 4, 5, 7, 8))
