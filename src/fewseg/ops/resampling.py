"""Changing the size of pictures and of label maps, whose ids must never be blended."""

from collections.abc import Sequence

import cv2
import numpy as np

from fewseg.types import Array


def resample(values: Array, size: Sequence[int]) -> Array:
    """(H, W, ...) values at `size` rows and columns: averaged when they shrink, interpolated when they grow."""
    shrinks = size[0] * size[1] < values.shape[0] * values.shape[1]
    return cv2.resize(values, (size[1], size[0]), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def resample_labels(labels: Array, size: Sequence[int]) -> Array:
    """(H, W) labels at `size` rows and columns: each new pixel takes the one under its centre."""
    return cv2.resize(labels, (size[1], size[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def pixel_span(start: float, stop: float, length: int) -> slice:
    """The whole pixels between two positions on an axis of `length` pixels: at least one."""
    first = min(round(start), length - 1)
    return slice(first, max(round(stop), first + 1))


def label_cover(labels: Array, ids: Sequence[int], size: Sequence[int]) -> Array:
    """(len(ids), *size) float32: the share of each new pixel that each id covers."""
    return np.stack([resample((labels == each).astype(np.float32), size) for each in ids])
