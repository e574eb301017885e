"""Scales, tiles, and the way back to the input's grid."""

import numpy as np
import pytest
import torch
from skimage.draw import disk
from torch.nn.functional import interpolate

from fewseg.inference import decide
from fewseg.inference.decide import Judge
from fewseg.inference.scale import Tiling, choose_scale, object_sizes
from fewseg.inference.tiles import blended_bands


def scale_of_a_disc(side, radius):
    labels = np.zeros((side, side), np.int16)
    labels[disk((side // 2, side // 2), radius)] = 1
    return choose_scale(object_sizes([labels], [1]), side)


def test_smaller_objects_get_more_patches_and_at_last_tiles():
    tilings = [Tiling.of((1, 1), scale_of_a_disc(2000, radius).patches) for radius in (400, 50, 6)]
    assert tilings[0].grid < tilings[1].grid < tilings[2].grid
    assert [len(tiling.tiles) > 1 for tiling in tilings] == [False, False, True]


def test_a_small_picture_is_never_tiled():
    assert len(Tiling.of((1, 1), scale_of_a_disc(300, 1).patches).tiles) == 1


@pytest.mark.parametrize(("size", "patches"), [((1, 1), 24), ((3, 4), 70), ((1, 40), 24), ((9, 1), 45)])
def test_tiles_that_agree_blend_to_the_whole(size, patches):
    tiling = Tiling.of(size, patches)
    whole = torch.randn(2, 2 * tiling.grid[0], 2 * tiling.grid[1])
    bands = blended_bands(
        tiling, 2, (whole[(..., *(slice(2 * at.start, 2 * at.stop) for at in tile))] for tile in tiling.tiles)
    )
    torch.testing.assert_close(torch.cat(list(bands), 1), whole)


def test_tiles_that_disagree_leave_no_seam():
    tiling = Tiling.of((1, 1), 58)

    def score(tile):
        return torch.full((1, *(8 * (at.stop - at.start) for at in tile)), float(tile[0].start + tile[1].start > 0))

    blended = torch.cat(list(blended_bands(tiling, 8, map(score, tiling.tiles))), 1)
    assert (blended.min(), blended.max()) == pytest.approx((0, 1))
    assert max(blended.diff(dim=1).abs().max(), blended.diff(dim=2).abs().max()) < 0.05


@pytest.mark.parametrize("shape", [(97, 61), (7, 9), (1, 1)])
@pytest.mark.parametrize("background", [True, False])
def test_painting_in_bands_equals_one_resize_and_softmax(shape, background, monkeypatch):
    monkeypatch.setattr(decide, "_VALUES_AT_ONCE", 500)
    logits = 3 * torch.randn(2, 20, 15, generator=torch.Generator().manual_seed(0))
    judge = Judge((7, 300), background)
    labels, confidence = judge.blank(shape)

    judge.paint(logits.split([3, 9, 8], 1), 20, labels, confidence)

    first = torch.full((1, *shape), 0 if background else -torch.inf)
    chance, winner = torch.cat([first, interpolate(logits[None], shape, mode="bilinear")[0]]).softmax(0).max(0)
    np.testing.assert_array_equal(labels, np.array([0, 7, 300])[winner.numpy()])
    np.testing.assert_allclose(confidence, chance, atol=1e-3)


@pytest.mark.parametrize(("small", "large", "patches"), [(0, 20, 24), (1, 8, 32), (4, 6, 28), (5, 5, 32)])
def test_a_few_small_classes_among_many_get_a_grid_between(small, large, patches):
    assert choose_scale([0.05] * small + [0.3] * large, 500).patches == patches
    assert len(Tiling.of((1, 1), choose_scale([0.005] + [0.3] * large, 2000).patches).tiles) > 1
