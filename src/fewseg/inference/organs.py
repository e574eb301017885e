"""Which pieces of a class's mask in a scan make up the organ, and which are only its look-alikes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewseg.types import Array

_SLACK = 0.12
"""How far within a slice, as a share of its side, an organ may lie from where the example has it."""
_USUAL_OFFSET = 0.1
_CORE = 0.4
_RIVAL_SHARE = 0.15
_GREY_SPREADS = 3.0
"""A slice of an organ is no part of it if it is this much darker or brighter than the surest one."""
_LEAST_SPREAD = 6.0
_RIM = 4
_KIN_SPREADS = 0.75
_KIN_SURENESS = 0.7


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

    @classmethod
    def of(cls, index: int, mask: Array, centre: Sequence[float]) -> "Part":
        slices, rows, columns = places(mask, centre)
        radius = float(np.sqrt(mask.mean((1, 2)).max() / np.pi))
        return cls(index, int(slices[0]), int(slices[-1]), rows.mean(), columns.mean(), radius)

    def distance(self, row: Array, column: Array) -> Array:
        distance: Array = np.hypot(row - self.row, column - self.column)
        return distance

    def is_near(self, row: Array, column: Array) -> Array:
        return self.distance(row, column) < self.radius + _SLACK


def places(mask: Array, centre: Sequence[float]) -> tuple[Array, Array, Array]:
    """Each marked voxel's slice, and its row and column as a `Part` measures them."""
    slices, rows, columns = np.nonzero(mask)
    return slices, rows / mask.shape[1] - centre[0], columns / mask.shape[2] - centre[1]


def pick_organ(
    mask: Array, scores: Array, greys: Array, parts: Sequence[Part], centre: Sequence[float]
) -> Array | None:
    """The pieces of `mask` around the strongest, nearest sure core for each part. None if the class lies elsewhere.

    Pieces of the very same kind stay too, as further lesions would, unless they mirror a part across the body.
    """
    from scipy import ndimage  # Slow to import, and photos do without.
    from skimage.segmentation import watershed

    if not mask.any():
        return None
    cores, count = ndimage.label(mask & (scores >= _CORE * np.quantile(scores[mask], 0.98)))
    at = cores > 0
    weights = scores[at] ** 2
    mass = np.bincount(cores[at], weights, count + 1)
    row, column = (np.bincount(cores[at], weights * each) / mass.clip(1e-9) for each in places(at, centre)[1:])
    chosen: list[int] = []
    for part in parts:
        near = mass * part.is_near(row, column)
        near[chosen] = 0
        if near.max() > _RIVAL_SHARE * mass.max():
            chosen.append(int(np.argmax(near * np.exp(-0.5 * (part.distance(row, column) / _USUAL_OFFSET) ** 2))))
    if not chosen:
        return None
    pieces = watershed(-scores, cores, mask=mask)
    mirrored = np.any([part.is_near(row, -column) & ~part.is_near(row, column) for part in parts], 0)
    organ = np.isin(pieces, chosen + [each for each in _kin(pieces, chosen[0], scores, greys) if not mirrored[each]])
    organ[_other_tissue(organ, scores, greys)] = False
    return organ


def _quartiles(greys: Array) -> tuple[Array, float]:
    """The three quartiles, and the standard deviation that they imply."""
    quartiles = np.quantile(greys, [0.25, 0.5, 0.75])
    return quartiles, max(0.74 * (quartiles[2] - quartiles[0]), _LEAST_SPREAD)


def _kin(pieces: Array, model: int, scores: Array, greys: Array) -> list[int]:
    """The pieces that are nearly as sure as `model`, with its greys both inside and around them."""
    from scipy import ndimage

    boxes = ndimage.find_objects(pieces)

    def describe(piece: int) -> tuple[Array, float, float]:
        slices, *spans = boxes[piece - 1]
        box = (slices, *(slice(max(span.start - _RIM, 0), span.stop + _RIM) for span in spans))
        inside = pieces[box] == piece
        near, far = (ndimage.maximum_filter(inside, (1, size, size)) for size in (3, 2 * _RIM + 1))
        within, spread = _quartiles(greys[box][inside])
        around = _quartiles(greys[box][far & ~near])[0] if (far & ~near).any() else within
        return np.concatenate([within, around]), spread, scores[box][inside].max()

    profile, spread, peak = describe(model)
    return [
        piece
        for piece, (other, _, other_peak) in enumerate(map(describe, range(1, len(boxes) + 1)), 1)
        if other_peak > _KIN_SURENESS * peak and np.abs(other - profile).max() < _KIN_SPREADS * spread
    ]


def _other_tissue(organ: Array, scores: Array, greys: Array) -> Array:
    """The slices in which the organ's mask has run on past its end, into something far darker or brighter."""
    slices = np.flatnonzero(organ.any((1, 2)))
    surest = max(slices, key=lambda n: np.square(scores[n][organ[n]]).sum())
    (_, usual, _), spread = _quartiles(greys[surest][organ[surest]])
    other: Array = slices[[abs(np.median(greys[n][organ[n]]) - usual) > _GREY_SPREADS * spread for n in slices]]
    return other
