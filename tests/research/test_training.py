import json

import numpy as np
import PIL.Image
import pytest
import skimage.data
import torch

from fewseg.errors import InputError
from fewseg.nets.default import WEIGHTS, DefaultModel
from fewseg.research.optimise import optimise
from fewseg.research.scenes.coco import VOC_CLASSES, Coco
from fewseg.research.train_default import train_default
from fewseg.research.train_fusion import mask_loss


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
    photos, rng = Coco(coco), np.random.default_rng(0)
    assert {label for scene in photos.views(rng, 0, [140] * 3) for label in np.unique(scene.labels)} == {0, 21}
    for _ in range(10):
        assert (np.abs(photos.texture(rng) - (1, 0, 1)).sum(2) < 0.1).mean() == 0


def test_a_wrong_folder_is_told_what_it_lacks(tmp_path):
    with pytest.raises(InputError, match=r"images/ID\.jpg"):
        Coco(tmp_path)


def test_the_loss_is_least_at_the_true_cover_and_ignores_the_unlabelled():
    cover, known = torch.tensor([0.2, 0.9, 0.0]).view(1, 1, 1, 3), torch.tensor([1.0, 1, 0]).view(1, 1, 1, 3)
    logits = torch.tensor([0.2, 0.9, 0.99]).logit().view(1, 1, 1, 3).requires_grad_()
    mask_loss(logits, cover, known).backward()
    np.testing.assert_allclose(logits.grad, 0, atol=1e-6)


def test_the_optimiser_learns_a_known_map():
    torch.manual_seed(0)
    network, teacher, inputs = torch.nn.Conv2d(4, 4, 3), torch.nn.Conv2d(4, 4, 3), torch.randn(8, 4, 9, 9)
    optimise(network, lambda: (network(inputs) - teacher(inputs).detach()).square().mean(), steps=300, rate=0.02)
    torch.testing.assert_close(network.weight, teacher.weight, atol=0.01, rtol=0)


def test_a_seed_decides_the_weights_and_they_load_as_the_shipped_ones_do(coco):
    for name in "ab":
        train_default(coco=coco, work=coco / "work", out=coco / name, seed=5, share=0.001)
    assert (coco / "a").read_bytes() == (coco / "b").read_bytes()
    torch.manual_seed(5)
    start, trained = DefaultModel().state_dict(), DefaultModel.load(coco / "a").state_dict()
    assert [name for name, value in trained.items() if torch.equal(value, start[name]) or value.isnan().any()] == []
    assert (coco / "a").stat().st_size == WEIGHTS.stat().st_size < 5_000_000
