"""A plane's labels as the page sends and takes them: label, length, label, length, ..., in reading order."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from fewseg.errors import InputError
from fewseg.types import Array


def to_runs(labels: Array) -> list[int]:
    flat = labels.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    runs: list[int] = np.stack([flat[starts], np.diff(starts, append=flat.size)], 1).ravel().tolist()
    return runs


def from_runs(runs: Sequence[int], shape: Sequence[int], allowed: Collection[int]) -> Array:
    """`uint8` labels of this shape, all among `allowed`."""
    labels, lengths = runs[::2], runs[1::2]
    if len(labels) != len(lengths) or sum(lengths) != math.prod(shape) or min(lengths) < 1:
        raise InputError("The labels do not fit the image. Reload the page.")
    if not set(labels) <= set(allowed):
        raise InputError("The labels hold a class that was deleted. Reload the page.")
    return np.repeat(np.array(labels, np.uint8), lengths).reshape(shape)
