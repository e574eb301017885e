"""Where in the body the example's structures lie, and what that says about another scan.

A class counts as an organ if it makes one or two solid parts in the example scan. Even so it is trimmed to those
parts only in a scan that shows it in about the same place. Anything else, such as lesions, is left as it was found.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from skimage.segmentation import watershed
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from fewseg.inference.decide import Judge
from fewseg.nets.views import View
from fewseg.types import Array

_MOST_PARTS = 2
_SMALLEST_RADIUS_MM = 12.0
_SLACK_MM = 25.0
"""How far along the body an organ may lie from where the example has it, at no cost."""
_SLACK = 0.12
"""The same within a slice, as a share of its side."""
_MOST_PENALTY = 2.0
_CORE = 0.4
_RIVAL_SHARE = 0.15
_RULED_OUT = -6.0
_GREY_SPREADS = 3.0
"""A slice of an organ is no part of it if it is this much darker or brighter than the surest one."""
_LEAST_SPREAD = 6.0


@dataclass(frozen=True, eq=False)
class Survey:
    """A first look at the sampled slices of a scan, which lie `gap` millimetres apart.

    Attributes:
        logits: (classes, slices, H, W) `float16`.
        greys: (slices, H, W) `uint8`.
        looks: (slices, D), from `look`.
        centre: The body's row and column, as shares of a slice.
    """

    logits: Tensor
    greys: Array
    looks: Tensor
    centre: tuple[float, float]
    gap: float


@dataclass(frozen=True)
class Part:
    """One solid piece of the class at `index`.

    Its ends are in slices. Its radius, and its place from the body's centre, are in shares of a slice.
    """

    index: int
    first: int
    last: int
    row: float
    column: float
    radius: float

    def is_near(self, row: Array, column: Array) -> Array:
        near: Array = np.hypot(row - self.row, column - self.column) < self.radius + _SLACK
        return near


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The example scan's organs, and the (slices, D) looks of its slices, which lie `gap` millimetres apart."""

    parts: tuple[Part, ...]
    looks: Tensor
    gap: float

    def trim(self, judge: Judge, survey: Survey) -> None:
        """Rule out, in the survey's logits, what lies apart from each organ."""
        logits = survey.logits
        places = align(self.looks, self.gap, survey.looks, survey.gap)
        winners = _winners(judge, logits)
        for index in sorted({part.index for part in self.parts}):
            parts = [part for part in self.parts if part.index == index]
            beyond = np.min([np.maximum(part.first - places, places - part.last) for part in parts], 0) * self.gap
            penalty = ((beyond - _SLACK_MM) / 10).clip(0, _MOST_PENALTY).astype(np.float32)[:, None, None]
            scores = logits[index].float().numpy() - penalty
            kept = _organ((winners == index + 1) & (scores > 0), scores, parts, survey.centre)
            if kept is not None:
                kept[_other_tissue(kept, scores, survey.greys)] = False
                scores[(scores > 0) & ~kept] = _RULED_OUT
                logits[index] = torch.from_numpy(scores)


def look(view: View) -> Tensor:
    """What a slice shows where, as a short vector."""
    return adaptive_avg_pool2d(view.tokens[1:].mT.unflatten(2, view.grid), 3).flatten()


def align(example: Tensor, example_gap: float, looks: Tensor, gap: float) -> Array:
    """For each slice of a scan, its place among the example's: the shift and slight stretch that match them best."""
    likeness = (normalize(looks - looks.mean(0), dim=1) @ normalize(example - example.mean(0), dim=1).T).numpy()
    steps = np.arange(len(looks)) * gap / example_gap
    stretches = np.array([1, 0.92, 1.08, 0.85, 1.17])[:, None, None]
    places = (stretches * steps + np.arange(-steps[-1], len(example), 0.5)[:, None]).reshape(-1, len(looks))
    inside = (places >= 0) & (places <= len(example) - 1)
    matched = likeness[np.arange(len(looks)), places.round().astype(int).clip(0, len(example) - 1)] * inside
    best: Array = places[np.argmax(matched.sum(1) / np.sqrt(inside.sum(1).clip(1)))]
    return best


def find_parts(judge: Judge, survey: Survey, labelled: Array, side_mm: float) -> list[Part]:
    """The organs of an example scan, from a survey of it and its (slices, H, W) labels on the same grid."""
    winners = _winners(judge, survey.logits)
    parts = []
    for index, label in enumerate(judge.ids):
        given = labelled == label
        pieces, _ = ndimage.label((winners == index + 1) | given)
        shares = np.bincount(pieces[given]) / max(given.sum(), 1)
        main = np.flatnonzero(shares > 0.15)
        found = [_part(index, pieces == piece, survey.centre) for piece in main]
        solid = all(part.radius * side_mm > _SMALLEST_RADIUS_MM for part in found)
        if len(main) <= _MOST_PARTS and shares[main].sum() > 0.9 and solid:
            parts += found
    return parts


def agrees(parts: Sequence[Part], index: int, mask: Array, centre: Sequence[float]) -> bool:
    """Whether another example's (slices, H, W) mask of a class lies where these parts do, within the slice."""
    _, rows, columns = _places(mask, centre)
    near = [part.is_near(rows, columns) for part in parts if part.index == index]
    return not len(rows) or bool(np.any(near, 0).mean() > 0.7)


def _winners(judge: Judge, logits: Tensor) -> Array:
    return np.stack([judge.choose(plane.float())[0].short().numpy() for plane in logits.unbind(1)])


def _places(mask: Array, centre: Sequence[float]) -> tuple[Array, Array, Array]:
    """Each marked voxel's slice, and its row and column as a `Part` measures them."""
    slices, rows, columns = np.nonzero(mask)
    return slices, rows / mask.shape[1] - centre[0], columns / mask.shape[2] - centre[1]


def _part(index: int, mask: Array, centre: Sequence[float]) -> Part:
    slices, rows, columns = _places(mask, centre)
    radius = float(np.sqrt(mask.mean((1, 2)).max() / np.pi))
    return Part(index, int(slices[0]), int(slices[-1]), rows.mean(), columns.mean(), radius)


def _other_tissue(organ: Array, scores: Array, greys: Array) -> Array:
    """The slices in which the organ's mask has run on past its end, into something far darker or brighter."""
    slices = np.flatnonzero(organ.any((1, 2)))
    low, middle, high = np.transpose([np.quantile(greys[n][organ[n]], [0.16, 0.5, 0.84]) for n in slices])
    surest = np.argmax([np.square(scores[n][organ[n]]).sum() for n in slices])
    spread = max((high[surest] - low[surest]) / 2, _LEAST_SPREAD)
    other: Array = slices[np.abs(middle - middle[surest]) > _GREY_SPREADS * spread]
    return other


def _organ(mask: Array, scores: Array, parts: Sequence[Part], centre: Sequence[float]) -> Array | None:
    """The pieces of `mask` around the strongest sure core near each part. None if the class lies elsewhere."""
    if not mask.any():
        return None
    cores, count = ndimage.label(mask & (scores >= _CORE * np.quantile(scores[mask], 0.98)))
    at = cores > 0
    weights = scores[at] ** 2
    mass = np.bincount(cores[at], weights, count + 1)
    row, column = (np.bincount(cores[at], weights * each) / mass.clip(1e-9) for each in _places(at, centre)[1:])
    chosen: list[int] = []
    for part in parts:
        near = mass * part.is_near(row, column)
        near[chosen] = 0
        if near.max() > _RIVAL_SHARE * mass.max():
            chosen.append(int(near.argmax()))
    return np.isin(watershed(-scores, cores, mask=mask), chosen) if chosen else None
