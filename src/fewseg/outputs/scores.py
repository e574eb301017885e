"""IoU and Dice of masks against the truth."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fewseg.formats.raster import slab_ranges
from fewseg.types import UNLABELLED, Array


@dataclass(frozen=True)
class ClassPair:
    """A class's id in the predicted masks and in the true ones; None on a side that lacks the class."""

    name: str
    predicted: int | None
    true: int | None


@dataclass(frozen=True)
class ClassScore:
    """One class over all the files, with their pixels pooled. Both scores are in 0..1."""

    name: str
    iou: float
    dice: float


def score_masks(pairs: Iterable[tuple[Array, Array]], classes: Sequence[ClassPair]) -> list[ClassScore]:
    """Score (predicted, true) label maps. Unlabelled truth is left out, and so is a class that neither side holds."""
    both: Counter[ClassPair] = Counter()
    either: Counter[ClassPair] = Counter()
    for predicted, truth in pairs:
        for start, stop in slab_ranges(truth.shape):
            known = truth[start:stop] != UNLABELLED
            for each in classes:
                marked = each.predicted is not None and (predicted[start:stop] == each.predicted) & known
                wanted = each.true is not None and truth[start:stop] == each.true
                both[each] += int(np.count_nonzero(marked & wanted))
                either[each] += int(np.count_nonzero(marked | wanted))
    return [
        ClassScore(each.name, both[each] / either[each], 2 * both[each] / (both[each] + either[each]))
        for each in classes
        if either[each]
    ]
