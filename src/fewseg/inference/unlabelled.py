"""Learning from unlabelled pictures: those whose masks look safe become further examples."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from fewseg.errors import InputError
from fewseg.inference.decide import Judge
from fewseg.nets.default import Scores
from fewseg.nets.views import Shot, View
from fewseg.ops.poisson import neighbour_graph, poisson_learning
from fewseg.ops.pooling import local_prototypes
from fewseg.types import Picture

Reduced = TypeVar("Reduced")

_MOST = 6
_LEAST_SURENESS = 0.45
_LEAST_AGREEMENT = 0.3
_WINDOW = 2
_NEIGHBOURS = 10
_STEPS = 30


def sample_pictures(
    loaders: Sequence[Callable[[], Picture]], reduce: Callable[[Picture], Reduced]
) -> Iterator[tuple[int, Reduced]]:
    """Each index with what `reduce` keeps of its picture, in a seeded order. One picture is in memory at a time."""
    for index in np.random.default_rng(0).permutation(len(loaders)).tolist():
        try:
            held = [loaders[index]()]
        except InputError:  # The run reports it when that input's turn comes.
            continue
        yield index, reduce(held.pop())


def safe_views(judge: Judge, shots: Sequence[Shot], views: Sequence[View], scores: Sequence[Scores]) -> list[int]:
    """The views whose masks the model is sure of and Poisson learning, a quite different method, agrees with."""
    spread = _spread_labels(shots, views)
    ranked = []
    for index, (view, score, poisson) in enumerate(zip(views, scores, spread, strict=True)):
        cover = judge.cover(score.pixels)
        marked = cover[1:].sum((1, 2)) > 0
        if not marked.any():
            continue
        chances, masks = score.pixels[marked].sigmoid(), cover[1:][marked]
        sureness = 2 * (chances * masks).sum((1, 2)) / (chances + masks).sum((1, 2)) * score.presence[marked].sigmoid()
        pooled, poisson = _pool(masks, view.detail), poisson[:, marked]
        agreement = cosine_similarity(poisson - poisson.mean(0), pooled - pooled.mean(0), dim=0)
        if sureness.mean() > _LEAST_SURENESS and agreement.mean() > _LEAST_AGREEMENT:
            ranked.append((float(sureness.mean() * agreement.mean()), index))
    ranked.sort(key=lambda pair: -pair[0])
    return [index for _, index in ranked[: min(_MOST, (len(views) + 1) // 2)]]


def _pool(maps: Tensor, detail: int = 1) -> Tensor:
    return local_prototypes(maps, _WINDOW * detail)


def _spread_labels(shots: Sequence[Shot], views: Sequence[View]) -> tuple[Tensor, ...]:
    """Each view's (windows, classes) Poisson scores, over one graph of all the examples and views."""
    pictures = [*(shot.view for shot in shots), *views]
    points = [normalize(_pool(view.centred[-1].T.unflatten(1, view.grid)), dim=1) for view in pictures]
    sizes = [len(each) for each in points]
    groups = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    graph = neighbour_graph(torch.cat(points), _NEIGHBOURS, groups=[groups])
    labels = torch.cat([_pool(shot.cover, shot.view.detail) for shot in shots])
    return tuple(poisson_learning(graph, labels, steps=_STEPS)[:, 1:].split(sizes)[len(shots) :])
