"""A second look at each region, from close up, against close-ups of the examples' own objects.

Example and query then show their objects at one size and place, however they differ in the whole pictures.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from fewseg.inference.planes import Cutout, Plane
from fewseg.inference.regions import Box, main_regions
from fewseg.inference.scale import Scale
from fewseg.inference.viewer import Viewer
from fewseg.nets.default import DefaultModel
from fewseg.nets.guide import Guide, fit_guide
from fewseg.nets.views import DETAIL
from fewseg.types import Array

_SCALE = Scale(20, DETAIL)
_MARGIN = 0.4
_VARIANTS = ((_MARGIN, 1), (_MARGIN / 2, -1), (0.7, 1), (_MARGIN, -1))
"""The margins and directions, -1 for mirrored, in which an example's object is shown."""
_MOST_SHOTS = 12
_MOST_REGIONS = 3
_LEAST_SHARE = 0.2
_LEAST_GAIN = 0.8
"""A close-up must have this share of the first look's resolution. One of a long thin line would not."""
_TRUST = 0.7
_FADE = 0.1


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A tile's plane, (h, w) labels over it, and the shape of the first look at it."""

    plane: Plane
    labels: Array
    shape: tuple[int, ...]


def fit_closeups(viewer: Viewer, excerpts: Sequence[Excerpt], label: int, *, varied: int) -> Guide | None:
    """What close-ups teach of one class; None if it never gains from one. The first `varied` excerpts count most."""
    objects = [[(excerpt, box) for box in _boxes(excerpt.labels == label, excerpt.shape)[:2]] for excerpt in excerpts]

    def closeups() -> Iterator[tuple[Cutout, Array]]:
        for turn, (margin, direction) in enumerate(_VARIANTS):
            rounds = itertools.zip_longest(*(objects[:varied] if turn else objects))
            for excerpt, box in filter(None, itertools.chain.from_iterable(rounds)):
                window = box.widened(margin, excerpt.labels.shape)
                cutout = _closeup(excerpt.plane, window, direction)
                labels = excerpt.labels[window.slices(excerpt.labels.shape)][:, ::direction]
                cover = cutout.cover(np.where(labels > 0, labels == label, labels), [1])
                if cover[1].any():
                    yield cutout, cover

    chosen = viewer.shots(list(itertools.islice(closeups(), _MOST_SHOTS)))
    return fit_guide(chosen) if any(shot.cover[0].any() for shot in chosen) else None


def look_closely(
    viewer: Viewer, model: DefaultModel, guide: Guide, plane: Plane, mask: Array, shape: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """One class's logits from close-ups of the regions of `mask`, on its grid, and the weight that they deserve.

    `shape` is that of the first look.
    """
    total, weights = torch.zeros(2, *mask.shape)
    for box in _boxes(mask, shape):
        window = box.widened(_MARGIN, mask.shape)
        logits, at = model(guide, viewer.view(_closeup(plane, window))).pixels, window.slices(mask.shape)
        weight = torch.outer(*(_fade(span, length) for span, length in zip(at, mask.shape, strict=True)))
        total[at] += weight * interpolate(logits[None], weight.shape, mode="bilinear", antialias=True)[0, 0]
        weights[at] += weight
    return total / weights.clamp_min(1e-6), _TRUST * weights.clamp_max(1)


def _boxes(mask: Array, shape: Sequence[int]) -> list[Box]:
    """Those of the main regions that a close-up would show finely enough, beside a first look of this shape."""
    widest = _SCALE.patches * _SCALE.detail / (_LEAST_GAIN * np.sqrt(np.prod(shape)))
    regions = main_regions(mask, most=_MOST_REGIONS, least_share=_LEAST_SHARE)
    return [box for box, _ in regions if box.widened(_MARGIN, mask.shape).side <= widest]


def _closeup(plane: Plane, window: Box, direction: int = 1) -> Cutout:
    within = replace(plane, pixels=plane.pixels[window.slices(plane.pixels.shape)][:, ::direction])
    return Cutout.of(within, _SCALE, within.tiling(_SCALE).whole)


def _fade(span: slice, length: int) -> Tensor:
    """Weights that fall to nothing where a window ends inside the picture, so that it leaves no seam."""
    at = torch.arange(span.start, span.stop) + 0.5
    inside = torch.minimum(
        at - (span.start if span.start else -torch.inf), (span.stop if span.stop < length else torch.inf) - at
    )
    return (inside / (_FADE * len(at))).clamp_max(1)
