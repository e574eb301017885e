"""Prototypes by averaging: over small windows, and under a mask."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d


def block_means(maps: Tensor, side: int) -> Tensor:
    """(..., H, W) maps as the means of squares whose `side` divides both. On a CPU it beats `avg_pool2d`."""
    rows: Tensor = maps.unflatten(-2, (-1, side)).sum(-2)
    blocks: Tensor = rows.unflatten(-1, (-1, side))
    return blocks @ maps.new_full((side,), 1 / side**2)


def local_prototypes(maps: Tensor, window: int) -> Tensor:
    """PoissonSeg's Eq. 1: (..., D, H, W) maps as the (..., windows, D) means of square windows, row by row."""
    return avg_pool2d(maps, window, ceil_mode=True).flatten(-2).mT


def shrink(maps: Tensor, size: Sequence[int]) -> Tensor:
    """(..., H, W) maps averaged down to `size`. Apple's MPS does that only where the sizes divide."""
    return adaptive_avg_pool2d(maps.cpu() if maps.is_mps else maps, (size[0], size[1])).to(maps.device)


def masked_average(features: Tensor, cover: Tensor) -> Tensor:
    """PoissonSeg's Eq. 2: the (C, D) means of (S, D, h, w) features under (S, C, H, W) masks. An empty mask gives 0."""
    weights = shrink(cover, features.shape[2:])
    return torch.einsum("schw,sdhw->cd", weights, features) / weights.sum((0, 2, 3))[:, None].clamp_min(1e-6)
