"""Fuzzy c-means, and the cluster-guiding prototypes (CGP) that MLFCG builds on it."""

from dataclasses import dataclass

import torch
from torch import Tensor

_TINY = 1e-12


@dataclass(frozen=True)
class Clustering:
    """(..., C, D) centres and (..., N, C) memberships, which sum to 1 for each point."""

    centres: Tensor
    memberships: Tensor


def fuzzy_c_means(
    points: Tensor, memberships: Tensor, *, fuzzifier: float, iterations: int, tolerance: float = 0.0
) -> Clustering:
    """Algorithm 1 of MLFCG, from (..., N, D) points and (..., N, C) starting memberships.

    Args:
        fuzzifier: m, above 1. The customary 2 suits a few dimensions; with hundreds it draws every centre onto the
            mean, and about 1.2 keeps them apart.
        iterations: The most updates to make, at least 1.
        tolerance: Stop once no membership changes by this much.
    """
    if fuzzifier <= 1 or iterations < 1:
        raise ValueError(f"Need fuzzifier > 1 and iterations >= 1, not {fuzzifier} and {iterations}.")
    mean = points.mean(-2, keepdim=True)
    points = points - mean  # Keeps the expanded distance below accurate far from the origin.
    norms = points.square().sum(-1, keepdim=True)
    for _ in range(iterations):
        weights = memberships.pow(fuzzifier).mT
        centres = weights @ points / weights.sum(-1, keepdim=True).clamp_min(_TINY)  # Eq. 7
        squared = norms - 2 * points @ centres.mT + centres.square().sum(-1).unsqueeze(-2)
        previous = memberships
        memberships = torch.softmax(squared.clamp_min(_TINY).log() / (1 - fuzzifier), dim=-1)  # Eq. 5
        if tolerance and (memberships - previous).abs().max() < tolerance:
            break
    return Clustering(centres + mean, memberships)


def cluster_prototypes(
    features: Tensor, positions: Tensor, count: int, *, balance: float, fuzzifier: float, iterations: int
) -> Tensor:
    """CGP: (..., min(count, N), D) prototypes of (..., N, D) masked features at (N, 2) positions.

    Distances follow Eq. 2: `balance` is r, the distance in the plane that counts as much as a unit in feature space.
    Clusters start from evenly spaced points, so the result needs no seed.
    """
    points = torch.cat([features, (positions / balance).expand(*features.shape[:-1], 2)], dim=-1)
    total = points.shape[-2]
    count = min(count, total)
    seeds = points[..., (2 * torch.arange(count) + 1) * total // (2 * count), :]
    start = torch.softmax(torch.cdist(points, seeds).clamp_min(_TINY).log() * 2 / (1 - fuzzifier), dim=-1)
    return fuzzy_c_means(points, start, fuzzifier=fuzzifier, iterations=iterations).centres[..., :-2]
