"""Finding the slices that a user never touched, in a scan whose editor saved them as background.

A structure that was labelled in full tapers off at its ends. One that was labelled on
chosen slices is a thin slab with a blunt face. In doubt a slice counts as untouched: that loses some examples of
background, whereas the opposite mistake teaches that the structure itself is background.
"""

import math
from collections.abc import Sequence

import numpy as np

from fewseg.formats.labels.marks import few
from fewseg.types import UNLABELLED, Array

_THIN = 1.0  # A slab's thickness over its width, at most.
_THIN_PRISM = 0.3  # The same where all slices are alike: a machined part has blunt faces of its own.
_BLUNT = 0.6  # The area of a slab's larger face over that of its largest slice, at least.
_SPECK = 0.25  # A run with less than this share of the largest slice's area says nothing.
_PLANE = 4  # How many times the area of its neighbours a slice has if it was drawn on its own.


def mark_untouched(labels: Array, *, voxel_size: Sequence[float] | None) -> str | None:
    """Set the untouched slices of a 3-D label map to `UNLABELLED`, in place, and say what was decided."""
    if labels.ndim != 3 or min(labels.shape) == 1:
        return None
    if any((_along(labels == UNLABELLED, axis) == labels.size // labels.shape[axis]).any() for axis in range(3)):
        return None  # The file says itself which slices are unlabelled.
    filled = labels > 0
    areas = [_along(filled, axis) for axis in range(3)]
    if not areas[0].any():
        return None
    drawn = _slabs(areas, voxel_size or (1, 1, 1)) or _crossing_planes(filled, areas)
    if not drawn:
        return (
            "It is read as labelled in full, so its empty slices are background. "
            "If they are not, set them to 255, which means unlabelled."
        )
    labels[_elsewhere(drawn, labels.shape)] = UNLABELLED
    where = "; ".join(f"{few(slices.tolist(), limit=12)} on axis {axis}" for axis, slices in drawn.items())
    return (
        f"Only some slices are drawn on ({where}, counted from 0), so the others are read as unlabelled. "
        "If they are background, pass --ignore-label none."
    )


def _along(mask: Array, axis: int) -> Array:
    counts: Array = mask.sum(axis=tuple(other for other in range(3) if other != axis))
    return counts


def _elsewhere(drawn: dict[int, Array], shape: Sequence[int]) -> tuple[Array, ...]:
    """An index of all voxels on none of the `drawn` slices."""
    return np.ix_(*(np.setdiff1d(np.arange(size), drawn.get(axis, [])) for axis, size in enumerate(shape)))


def _slabs(areas: list[Array], voxel_size: Sequence[float]) -> dict[int, Array]:
    """The axis across which the labels lie in slabs, if there is one, and its filled slices."""
    for axis in sorted(range(3), key=lambda axis: np.count_nonzero(areas[axis])):
        area = areas[axis]
        filled = np.flatnonzero(area)
        if len(filled) == len(area):
            continue
        pixel_area = math.prod(voxel_size) / voxel_size[axis]
        for slices in np.split(filled, np.flatnonzero(np.diff(filled) > 1) + 1):
            run = area[slices]
            width = 2 * math.sqrt(run.max() * pixel_area / math.pi)
            thin = len(run) <= 2 or len(run) * voxel_size[axis] <= (_THIN if np.ptp(run) else _THIN_PRISM) * width
            face = max(run[0] * (slices[0] > 0), run[-1] * (slices[-1] < len(area) - 1))  # The scan's own ends cut too.
            if thin and face >= _BLUNT * run.max() and run.max() >= _SPECK * area.max():
                return {axis: filled}
    return {}


def _crossing_planes(filled: Array, areas: list[Array]) -> dict[int, Array]:
    """The slices along several axes that hold all the labels, as when one was drawn in each of three views."""
    drawn = {}
    for axis, area in enumerate(areas):
        padded = np.pad(area, 1)
        if len(planes := np.flatnonzero(area > _PLANE * np.maximum(padded[:-2], padded[2:]))):
            drawn[axis] = planes
    return drawn if len(drawn) > 1 and not filled[_elsewhere(drawn, filled.shape)].any() else {}
