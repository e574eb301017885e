"""Poisson learning (Calder et al. 2020), as PoissonSeg uses it: labels spread over a graph of feature vectors.

Gradients flow from the scores, through the edges' weights, back to the vectors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

_TINY = 1e-6
_DISTANCES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Graph:
    """A symmetric weight matrix W as (E,) entries, which add up where they repeat, and its (N,) row sums."""

    rows: Tensor
    columns: Tensor
    weights: Tensor
    degrees: Tensor

    def walk(self, values: Tensor) -> Tensor:
        """D⁻¹ W times (N, C) values: each vertex takes the weighted mean of its neighbours'."""
        across = values.T.contiguous()
        sent = across.gather(1, self.columns.expand(len(across), -1)) * self.weights
        return (torch.zeros_like(across).scatter_add(1, self.rows.expand_as(sent), sent) / self.degrees).T


def neighbour_graph(points: Tensor, neighbours: int, *, groups: Sequence[Tensor | None] = (None,)) -> Graph:
    """Eq. 3: edges between each of (N, D) points and its nearest neighbours, or all others if there are too few.

    Args:
        groups: A set of edges is made for each, and they add up. None seeks neighbours among all the points. (N,)
            numbers of the pictures that the points come from seek them in other pictures only: without those,
            nearly all edges stay inside a picture and the graph falls apart.
    """
    own = torch.arange(len(points), device=points.device)
    norms = points.square().sum(1)
    numbers = [own if each is None else each for each in groups]
    counts = [min(neighbours, len(points) - int(group.bincount().max())) for group in numbers]
    starts, ends, halves = [], [], []
    for block in own.split(max(1, _DISTANCES_AT_ONCE // len(points))):
        ranking = torch.addmm(norms, points[block], points.T, alpha=-2)  # Squared distances, less each row's own norm.
        for group, count in zip(numbers, counts, strict=True):
            index = ranking.detach().masked_fill(group[block, None] == group, torch.inf).topk(count, largest=False)[1]
            distances = (ranking.gather(1, index) + norms[block, None]).clamp_min(0)
            reach = distances[:, -1:].clamp_min(_TINY)  # Among identical points, d_K is 0.
            halves.append(torch.exp(-4 * distances / reach).flatten() / 2)
            starts.append(block.repeat_interleave(count))
            ends.append(index.flatten())
    rows, weights = torch.cat(starts + ends), torch.cat(halves * 2)
    return Graph(rows, torch.cat(ends + starts), weights, torch.zeros_like(norms).scatter_add(0, rows, weights))


def poisson_learning(graph: Graph, labels: Tensor, *, steps: int) -> Tensor:
    """Eq. 4 by the iteration of Eq. 5: (N, C) scores from the first vertices' (n, C) labels.

    A label is a vertex's share of each class, and what it lacks from 1 is unlabelled. The scores have a
    degree-weighted mean of zero, so they rank the vertices but zero is no cut: see `class_confidence`.
    """
    known = labels.sum(1, keepdim=True)
    source = labels - known * labels.sum(0) / known.sum().clamp_min(_TINY)
    source = torch.cat([source, source.new_zeros(len(graph.degrees) - len(labels), labels.shape[1])])
    scores = source = source / graph.degrees[:, None]
    for _ in range(steps - 1):
        scores = source + graph.walk(scores)
    return scores


def class_confidence(graph: Graph, scores: Tensor, labels: Tensor, *, sharpness: float) -> Tensor:
    """Eq. 6: (N, C) shares that sum to 1, from `poisson_learning`'s scores and the labels that it had.

    The scores' scale depends on the graph, and their zero on the classes' sizes. So each class's are first stretched
    to be 1 around its own labelled vertices and 0 around the others'. A class that no vertex has gets none.
    """
    around = graph.walk(scores)[: len(labels)]  # A labelled vertex's own score is mostly its source.
    rivals = labels.sum(1, keepdim=True) - labels
    high, low = ((share * around).sum(0) / share.sum(0).clamp_min(_TINY) for share in (labels, rivals))
    gap = torch.maximum(high - low, scores.square().mean(0).add(_TINY**2).sqrt())  # Classes that look the same.
    return (sharpness * (scores - low) / gap).masked_fill(labels.sum(0) == 0, -1e4).softmax(1)
