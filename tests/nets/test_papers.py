import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity, normalize

from fewseg.nets.baseline import MaskedAverage
from fewseg.nets.episodic import Exercise
from fewseg.nets.mlfcg import Mlfcg
from fewseg.nets.poissonseg import PoissonSeg
from fewseg.nets.settings import MlfcgSettings, PoissonSegSettings
from fewseg.nets.trunks import resnet_trunk, vgg_halves
from tests import backbones

pytestmark = pytest.mark.usefixtures("random_backbones")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mlfcg(**changes):
    return Mlfcg(MlfcgSettings(**{"name": "mlfcg", "size": 65, "width": 16, "head": 8} | changes)).eval()


def poissonseg(**changes):
    return PoissonSeg(PoissonSegSettings(**{"name": "poissonseg", "size": 64, "depth": 9, "width": 8} | changes))


def pictures(count, side=64):
    return torch.randint(256, (count, 3, side, side), dtype=torch.uint8)


def halves(count, side, *, ways=1):
    """Masks whose upper half is background, and whose lower half the classes share."""
    labels = torch.zeros(count, side, side, dtype=torch.long)
    labels[:, side // 2 :] = 1 + torch.arange(side) * ways // side
    return torch.nn.functional.one_hot(labels).permute(0, 3, 1, 2).float()


@pytest.mark.parametrize(("name", "blocks"), [("resnet50", 6), ("resnet101", 23)])
def test_the_resnet_trunk_is_layers_2_and_3_of_torchvisions_dilated_resnet(name, blocks):
    trunk, channels = resnet_trunk(f"{name}.tv_in1k")
    resnet, given = backbones.original(name), pictures(1, 65)
    stem = resnet.maxpool(resnet.relu(resnet.bn1(resnet.conv1((given - trunk.mean) / trunk.std))))
    second = resnet.layer2(resnet.layer1(stem))
    expected = torch.cat([normalize(second) * 512**0.5, normalize(resnet.layer3(second)) * 32], 1)

    torch.testing.assert_close(trunk.train()(given), expected, atol=1e-3, rtol=1e-3)
    assert (channels, expected.shape[1:], len(resnet.layer3)) == (1536, (1536, 9, 9), blocks)


@pytest.mark.parametrize("frozen", [0, 4, 10])
def test_the_halves_of_vgg_make_torchvisions_wherever_they_are_cut(frozen):
    trunk, rest, _ = vgg_halves("vgg16.tv_in1k", depth=10, frozen=frozen)
    given = pictures(1)
    expected = backbones.original("vgg16").features[:23]((given - trunk.mean) / trunk.std)

    torch.testing.assert_close(rest(trunk(given)), expected, atol=1e-3, rtol=1e-3)
    assert len(list(rest.parameters())) == 2 * (10 - frozen)


def test_the_whole_of_vgg_keeps_a_stride_of_8():
    trunk, rest, channels = vgg_halves("vgg16.tv_in1k", depth=13, frozen=0)
    assert rest(trunk(pictures(1))).shape[1:] == (channels, 8, 8) == (512, 8, 8)


@pytest.mark.parametrize(
    ("changes", "prototypes", "sides"),
    [({}, 5, [60, 60, 30, 15, 8]), ({"clustering": False}, 1, [60, 60, 30, 15, 8]), ({"levels": 1}, 5, [60])],
)
def test_mlfcg_and_its_ablations_have_the_papers_levels_and_prototypes(changes, prototypes, sides):
    network, features = mlfcg(**changes), torch.randn(4, 16, 60, 60)
    guide = network.learn(features[:3], halves(3, 120), features[:0])

    assert {len(level[0]) for level in guide.levels} == {3 * prototypes}
    assert [each.shape[-1] for each in network.segment([guide], features[3:])] == sides


def test_cgp_finds_the_parts_under_the_mask_and_keeps_them_apart():
    parts = 8 * torch.eye(16)[:6]
    features = parts[torch.arange(60) // 12].T[:, None].repeat(1, 60, 1) + 0.3 * torch.randn(16, 60, 60)
    features[:, :30] = parts[5, :, None, None]

    found = mlfcg().learn(features[None], halves(1, 60), features[None][:0]).levels[0][0]

    assert (torch.cdist(parts[:5], found).amin(1) < 0.5).all()
    assert found[:, 5].abs().max() < 0.1


def test_a_tiny_mask_gets_its_mean_and_an_empty_one_breaks_nothing():
    network, features, cover = mlfcg(), torch.randn(2, 16, 8, 8), torch.zeros(1, 3, 64, 64)
    cover[0, 1, 17, 25] = 1
    guide = network.learn(features[:1], cover, features[:0])

    torch.testing.assert_close(guide.levels[0][0][0], features[0, :, 2, 3])
    assert network.segment([guide], features[1:])[0].isfinite().all()


def test_the_same_shot_five_times_gives_the_mask_of_one():
    network, features = mlfcg(), torch.randn(2, 16, 16, 16)
    one, five = (network.learn(features[[0] * shots], halves(shots, 32), features[:0]) for shots in (1, 5))
    first, second = network.segment([one, five], features[[1, 1]])[0]
    torch.testing.assert_close(first, second, atol=1e-4, rtol=1e-4)


def test_the_reduction_starts_as_the_main_components():
    network = mlfcg(width=2, head=2)
    features = 5 + 0.01 * torch.randn(500, 1536)
    features[:, :2] += torch.randn(500, 2) * torch.tensor([9.0, 4])
    network.start_from(features)

    reduced = network.encode(features[..., None, None]).flatten(1).detach()

    np.testing.assert_allclose(reduced.mean(0), 0, atol=1e-3)
    assert (cosine_similarity(reduced, features[:, [1, 0]] - 5, dim=0).abs() > 0.98).all()


def test_eq_11_is_the_results_cross_entropy_plus_the_mean_of_the_scales():
    truth = halves(1, 16)
    truth[..., :4, :] = 0
    levels = [0.3, -1.0, 2.0, 0.0, 1.0]
    outputs = [torch.full((1, 1, side, side), level) for side, level in zip([8, 8, 4, 2, 1], levels, strict=True)]
    final, *scales = (binary_cross_entropy_with_logits(torch.tensor(each), torch.tensor(2 / 3)) for each in levels)
    torch.testing.assert_close(mlfcg().loss(outputs, truth), final + sum(scales) / 4)


def test_eq_10_is_one_less_dice_on_the_labelled_pixels():
    truth = halves(1, 20)
    truth[..., :5, :] = 0
    loss = poissonseg().loss([torch.full((1, 1, 20, 20), 50.0)], truth)
    assert float(loss) == pytest.approx(1 - (2 * 200 + 1) / (300 + 200 + 1))


def test_the_second_phases_gradients_reach_the_encoder_through_poisson_learning_alone():
    network = poissonseg()
    for weight in (network.from_prototype.weight, network.from_query.weight):
        torch.nn.init.zeros_(weight)
    exercise = Exercise(pictures(4).unbind(), halves(2, 64))
    norms = {}
    for spreading in (False, True):
        network.zero_grad()
        network.spreading = spreading
        network([exercise]).backward()
        norms[spreading] = [float(weight.grad.norm()) for weight in network.encoder.parameters()]

    assert max(norms[False]) == 0
    assert 0 < min(norms[True]) <= max(norms[True]) < np.inf


def test_auxiliary_pictures_bridge_a_gap_between_support_and_query():
    """The class drifts from picture to picture, until in the query it is more like the support's background."""
    network = poissonseg(window=1, steps=200)

    def picture(angle):
        features = 0.02 * torch.randn(1, 3, 8, 8)
        features[:, 0, :4] += 1
        features[:, :, 4:] += normalize(torch.tensor([0.5, np.cos(angle), np.sin(angle)]).float(), dim=0)[:, None, None]
        return normalize(features)

    support, query, between = picture(0), picture(2.4)[0], torch.cat([picture(0.4 * step) for step in range(1, 6)])
    alone, bridged = (
        network.confidence(network.learn(support, halves(1, 8), each), query)[0] for each in (between[:0], between)
    )

    assert alone[4:].mean() - alone[:4].mean() < 0 < bridged[4:].min() - bridged[:4].max()


def test_scc_evens_out_each_region_and_keeps_the_regions_apart():
    noisy = (halves(1, 8)[:, 1:] + 0.15 * torch.randn(1, 1, 8, 8)).clamp(0, 1)
    fused = (1 + 0.1 * torch.rand(1, 8, 8, 8)) * noisy

    before, after = noisy.view(2, 32), (PoissonSeg.likeness(fused)[0] @ noisy.flatten()).view(2, 32)

    assert (after.std(1) < before.std(1) / 5).all()
    assert after[1].mean() - after[0].mean() > 0.8


@pytest.mark.parametrize("build", [mlfcg, poissonseg])
def test_the_order_of_the_classes_only_orders_the_result(build):
    network = build().eval()
    features, cover = network.encode(network.trunk(pictures(4))), halves(2, 64, ways=2)
    guides = [network.learn(features[:2], each, features[3:]) for each in (cover, cover[:, [0, 2, 1]])]
    plain, swapped = network.segment(guides, features[[2, 2]])[0]

    torch.testing.assert_close(plain, swapped.flip(0), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(plain[0], plain[1], atol=1e-4)


def test_the_baseline_takes_the_nearer_mean():
    network = MaskedAverage(PoissonSegSettings(name="poissonseg", depth=1))
    support = halves(1, 4)
    query = normalize(torch.tensor([[1.0, 0.9], [0.9, 1.0]]).T[None, :, None])
    logits = network.segment([network.learn(support, support, support[:0])], query)[0]
    assert (logits.flatten() > 0).tolist() == [False, True]
