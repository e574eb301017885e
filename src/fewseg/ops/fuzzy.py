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

    Gradients flow through the last update of the centres alone, with the memberships held still.

    Args:
        fuzzifier: m, above 1. The customary 2 suits a few dimensions; with hundreds it draws every centre onto the
            mean, and about 1.2 keeps them apart.
        iterations: The most updates to make, at least 1.
        tolerance: Stop once no membership changes by this much.
    """
    if fuzzifier <= 1 or iterations < 1:
        raise ValueError(f"Need fuzzifier > 1 and iterations >= 1, not {fuzzifier} and {iterations}.")
    mean = points.mean(-2, keepdim=True)
    centred = points - mean  # Keeps the expanded distance below accurate far from the origin.
    with torch.no_grad():
        norms = centred.square().sum(-1).unsqueeze(-2)
        shares = memberships.mT.contiguous()  # With the points along the last axis, all below is vectorised.
        for _ in range(iterations):
            weights = shares.pow(fuzzifier)
            weights /= weights.sum(-1, keepdim=True).clamp_min(_TINY)
            centres = weights @ centred  # Eq. 7
            squared = (-2 * centres @ centred.mT).add_(norms).add_(centres.square().sum(-1, keepdim=True))
            previous, shares = shares, squared.clamp_min_(_TINY).log_().div_(1 - fuzzifier).softmax(-2)  # Eq. 5
            if tolerance and (shares - previous).abs().max() < tolerance:
                break
    return Clustering(weights @ centred + mean, shares.mT)


def cluster_prototypes(
    features: Tensor,
    positions: Tensor,
    count: int,
    *,
    balance: float,
    fuzzifier: float,
    iterations: int,
    tolerance: float = 0.0,
) -> Tensor:
    """CGP: (..., min(count, N), D) prototypes of (..., N, D) masked features at (N, 2) positions.

    Distances follow Eq. 2: `balance` is r, the distance in the plane that counts as much as a unit in feature space.
    Clusters start from evenly spaced points, so the result needs no seed.
    """
    points = torch.cat([features, (positions / balance).expand(*features.shape[:-1], 2)], dim=-1)
    total = points.shape[-2]
    count = min(count, total)
    seeds = points[..., (2 * torch.arange(count) + 1) * total // (2 * count), :]
    distances = torch.cdist(points.detach(), seeds.detach())
    start = torch.softmax(distances.clamp_min(_TINY).log() * 2 / (1 - fuzzifier), dim=-1)
    clustering = fuzzy_c_means(points, start, fuzzifier=fuzzifier, iterations=iterations, tolerance=tolerance)
    return clustering.centres[..., :-2]
