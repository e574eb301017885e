"""Telling a mask that numbers objects from one that numbers classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewseg.formats.labels.marks import BLANK, UNKNOWN, Ink, Marks

_FEW = 8  # Fewer ids than this are always classes.
_MANY = {2: 32, 3: 150}  # By number of axes: more than a photo has classes, or a scan organs.
_ALIKE = 4  # Ratio of the upper quartile of the sizes to the lower.


@dataclass(frozen=True)
class Survey:
    """What the label rules need to know of a mask, so that it can be let go.

    Attributes:
        origin: Its file, for messages.
        numbered: Whether its ids look like those of objects; None if it has too few to tell.
        crowded: Whether it has more ids than there are likely to be classes.
    """

    origin: str
    inks: frozenset[Ink]
    declared: tuple[str, ...]
    notes: tuple[str, ...]
    numbered: bool | None
    crowded: bool


def survey(origin: str, marks: Marks) -> Survey:
    """Sum up one mask."""
    codes = [code for code, ink in marks.inks.items() if ink not in (BLANK, UNKNOWN) and ink.id != 0 and not ink.name]
    crowded = len(codes) > _MANY[marks.codes.ndim]
    numbered = _is_numbered(marks, codes, crowded=crowded) if len(codes) >= _FEW else None
    return Survey(origin, frozenset(marks.inks.values()), marks.declared, marks.notes, numbered, crowded)


def number_objects(surveys: Sequence[Survey]) -> bool:
    """Whether these masks, taken together, give each object an id of its own."""
    judged = [item for item in surveys if item.numbered is not None]
    if 2 * sum(item.numbered is True for item in judged) <= len(judged):
        return False
    # The same ids in every mask are parts of one anatomy, such as teeth or vertebrae.
    return len(surveys) == 1 or len({item.inks for item in surveys}) > 1 or surveys[0].crowded


def _is_numbered(marks: Marks, codes: list[int], *, crowded: bool) -> bool:
    """Whether each code is one region, and the regions are either very many, or alike and numbered in a row."""
    from scipy import ndimage

    boxes = ndimage.find_objects(marks.codes)
    sizes, whole = [], 0
    sample = [code for code in codes if code][:: max(1, len(codes) // 100)]
    for code in sample:
        parts = ndimage.label(marks.codes[boxes[code - 1]] == code, np.ones((3,) * marks.codes.ndim))[0]
        areas = np.bincount(parts.ravel())[1:]
        sizes.append(areas.sum())
        whole += areas.max() >= 0.9 * areas.sum()
    lower, upper = np.percentile(sizes, (25, 75))
    ids = [id for code in codes if (id := marks.inks[code].id) and id != 255]
    in_a_row = not ids or max(ids) - min(ids) < 2 * len(ids)
    return bool(whole >= 0.8 * len(sample) and (crowded or (in_a_row and upper <= _ALIKE * lower)))
