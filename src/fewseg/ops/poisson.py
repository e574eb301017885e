"""Poisson learning (Calder et al. 2020), as PoissonSeg uses it: labels spread over a graph of feature vectors."""

import torch
from torch import Tensor


def neighbour_graph(points: Tensor, neighbours: int, *, groups: Tensor | None = None) -> Tensor:
    """Eq. 3: symmetric (N, N) weights between each of (N, D) points and its nearest neighbours.

    Args:
        groups: (N,) the picture that each point comes from. If given, neighbours are sought in other pictures only;
            otherwise nearly all edges stay inside a picture and the graph falls apart.
    """
    norms = points.square().sum(1)
    squared = torch.addmm(norms[:, None] + norms, points, points.T, alpha=-2).clamp_min_(0)
    groups = torch.arange(len(points)) if groups is None else groups
    distances, index = squared.masked_fill_(groups[:, None] == groups, torch.inf).topk(neighbours, largest=False)
    near = torch.exp(-4 * distances / distances[:, -1:].clamp_min(1e-6))  # Identical points are all at distance 0.
    weights = torch.zeros_like(squared).scatter_(1, index, near)
    return (weights + weights.T) / 2


def poisson_learning(weights: Tensor, labels: Tensor, *, steps: int) -> Tensor:
    """Eq. 4 by the iteration of Eq. 5: (N, C) scores from (N, N) weights and the first vertices' (n, C) labels.

    The scores have a degree-weighted mean of zero, so they rank the vertices but zero is no cut.
    """
    degrees = weights.sum(1, keepdim=True)
    source = torch.zeros(len(weights), labels.shape[1], dtype=weights.dtype)
    source[: len(labels)] = labels - labels.mean(0)
    source /= degrees
    walk = (weights / degrees).to_sparse()
    scores = torch.zeros_like(source)
    for _ in range(steps):
        scores = source + walk @ scores
    return scores
