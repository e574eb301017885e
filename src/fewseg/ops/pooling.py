"""Prototypes by averaging: over small windows, and under a mask."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d


def local_prototypes(maps: Tensor, window: int) -> Tensor:
    """PoissonSeg's Eq. 1: (..., D, H, W) maps as the (..., windows, D) means of square windows, row by row."""
    return avg_pool2d(maps, window, ceil_mode=True).flatten(-2).mT


def masked_average(features: Tensor, cover: Tensor) -> Tensor:
    """PoissonSeg's Eq. 2: the (C, D) means of (S, D, h, w) features under (S, C, H, W) masks. An empty mask gives 0."""
    weights = adaptive_avg_pool2d(cover, (features.shape[2], features.shape[3]))
    return torch.einsum("schw,sdhw->cd", weights, features) / weights.sum((0, 2, 3))[:, None].clamp_min(1e-6)
