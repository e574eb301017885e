"""Where in the body the example's structures lie, and what that says about another scan.

A class counts as an organ if it makes one or two solid parts in the example scan. Even so it is trimmed to those
parts only in a scan that shows it in about the same place. Anything else, such as lesions, is left as it was found.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from fewseg.inference.decide import Judge
from fewseg.inference.organs import Part, pick_organ, places
from fewseg.nets.views import View
from fewseg.types import Array

_MOST_PARTS = 2
_SMALLEST_RADIUS_MM = 12.0
_SLACK_MM = 25.0
"""How far along the body an organ may lie from where the example has it, at no cost."""
_MOST_PENALTY = 2.0
_RULED_OUT = -6.0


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


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The example scan's organs, and the (slices, D) looks of its slices, which lie `gap` millimetres apart."""

    parts: tuple[Part, ...]
    looks: Tensor
    gap: float

    def trim(self, judge: Judge, survey: Survey) -> None:
        """Rule out, in the survey's logits, what lies apart from each organ."""
        logits = survey.logits
        heights = align(self.looks, self.gap, survey.looks, survey.gap)
        winners = _winners(judge, logits)
        for index in sorted({part.index for part in self.parts}):
            parts = [part for part in self.parts if part.index == index]
            beyond = np.min([np.maximum(part.first - heights, heights - part.last) for part in parts], 0) * self.gap
            penalty = ((beyond - _SLACK_MM) / 10).clip(0, _MOST_PENALTY).astype(np.float32)[:, None, None]
            scores = logits[index].float().numpy() - penalty
            kept = pick_organ((winners == index + 1) & (scores > 0), scores, survey.greys, parts, survey.centre)
            if kept is not None:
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
    tried = (stretches * steps + np.arange(-steps[-1], len(example), 0.5)[:, None]).reshape(-1, len(looks))
    inside = (tried >= 0) & (tried <= len(example) - 1)
    matched = likeness[np.arange(len(looks)), tried.round().astype(int).clip(0, len(example) - 1)] * inside
    best: Array = tried[np.argmax(matched.sum(1) / np.sqrt(inside.sum(1).clip(1)))]
    return best


def find_parts(judge: Judge, survey: Survey, labelled: Array, side_mm: float) -> list[Part]:
    """The organs of an example scan, from a survey of it and its (slices, H, W) labels on the same grid."""
    from scipy import ndimage  # Slow to import, and photos do without.

    winners = _winners(judge, survey.logits)
    parts = []
    for index, label in enumerate(judge.ids):
        given = labelled == label
        pieces, _ = ndimage.label((winners == index + 1) | given)
        shares = np.bincount(pieces[given]) / max(given.sum(), 1)
        main = np.flatnonzero(shares > 0.15)
        found = [Part.of(index, pieces == piece, survey.centre) for piece in main]
        solid = all(part.radius * side_mm > _SMALLEST_RADIUS_MM for part in found)
        if len(main) <= _MOST_PARTS and shares[main].sum() > 0.9 and solid:
            parts += found
    return parts


def agrees(parts: Sequence[Part], index: int, mask: Array, centre: Sequence[float]) -> bool:
    """Whether another example's (slices, H, W) mask of a class lies where these parts do, within the slice."""
    _, rows, columns = places(mask, centre)
    near = [part.is_near(rows, columns) for part in parts if part.index == index]
    return not len(rows) or bool(np.any(near, 0).mean() > 0.7)


def _winners(judge: Judge, logits: Tensor) -> Array:
    return np.stack([judge.choose(plane.float())[0].short().numpy() for plane in logits.unbind(1)])
