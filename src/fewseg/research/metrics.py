"""mIoU, FB-IoU and Dice from counts of pixels, with confidence intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewseg.types import UNLABELLED, Array

_DRAWS = 1000


@dataclass(frozen=True)
class Case:
    """One class in one photo or scan, segmented from one support set.

    Attributes:
        label: The class's name.
        group: The query's patient or photo. Cases of one group are not independent.
        counts: True positives, false positives, false negatives and true negatives.
        strays: In a scan, the false positives on the slices beyond the organ, which `counts` leaves out.
    """

    label: str
    group: str
    counts: tuple[int, ...]
    strays: int | None = None


def count_pixels(marked: Array, labels: Array, label: int) -> Array:
    """A `Case`'s counts. Unlabelled pixels count for nothing."""
    known = labels != UNLABELLED
    return np.bincount(2 * (labels[known] != label) + ~marked[known], minlength=4)[[0, 2, 1, 3]]


def group_weights(cases: Sequence[Case]) -> Array:
    """(1 + draws, cases): ones, then the Bayesian bootstrap's weights of each case's group.

    Unlike resampling, it never drops a rare class. Equal groups get equal weights, so two methods' draws are paired.
    """
    groups, index = np.unique([case.group for case in cases], return_inverse=True)
    draws = np.random.default_rng(0).exponential(size=(_DRAWS, len(groups)))
    return np.vstack([np.ones(len(groups)), draws])[:, index]


def measure(cases: Sequence[Case], weights: Array) -> dict[str, Array]:
    """Each score in percent, under each row of (n, cases) weights.

    A class's IoU pools its pixels, as PFENet does. Its Dice is the mean over its cases, as ALPNet's is.
    """
    hit, extra, missed, rest = np.array([case.counts for case in cases], float).T
    classes = np.array([case.label for case in cases])
    members = classes[:, None] == np.unique(classes)

    def ratio(above: Array, below: Array, within: Array) -> Array:
        above, below = (weights @ (each[:, None] * within) for each in (above, below))
        result: Array = 100 * np.divide(above, below, out=np.ones_like(above), where=below > 0).mean(1)
        return result

    def dice(wrong: Array) -> Array:
        each = np.divide(2 * hit, 2 * hit + wrong, out=np.ones_like(hit), where=hit + wrong > 0)
        return ratio(each, np.ones_like(each), members)

    everything, wrong = np.ones((len(cases), 1)), extra + missed
    scores = {
        "miou": ratio(hit, hit + wrong, members),
        "fb_iou": (ratio(hit, hit + wrong, everything) + ratio(rest, rest + wrong, everything)) / 2,
        "dice": dice(wrong),
    }
    if cases[0].strays is not None:
        scores["scan_dice"] = dice(wrong + np.array([case.strays for case in cases]))
    return scores


def measure_folds(folds: Sequence[Sequence[Case]]) -> dict[str, Array]:
    """The mean over folds of each score: its value, then its bootstrap draws."""
    weights = group_weights([case for cases in folds for case in cases])
    parts = np.split(weights, np.cumsum([len(cases) for cases in folds])[:-1], axis=1)
    scores = [measure(cases, part) for cases, part in zip(folds, parts, strict=True)]
    return {name: np.mean([each[name] for each in scores], axis=0) for name in scores[0]}


def interval(draws: Array) -> tuple[float, float]:
    """The middle 95% of a score's bootstrap draws."""
    low, high = np.percentile(draws[1:], [2.5, 97.5])
    return float(low), float(high)
