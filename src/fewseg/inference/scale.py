"""How finely to look: the number of patches across a picture, chosen from the size of the labelled objects."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from fewseg.nets.encoder import PATCH
from fewseg.nets.views import DETAIL
from fewseg.types import Array

_FEWEST = 24
_BETWEEN = 28
_USUAL_MOST = 32
_MANY_CLASSES = 10
_TILED_FROM = 44
_PATCHES_ACROSS_AN_OBJECT = 2.5
_FINE_DETAIL = 12
_TILE = 32
_OVERLAP = 6

Tile: TypeAlias = tuple[slice, slice]
"""Rows and columns of patches."""


@dataclass(frozen=True)
class Scale:
    """Patches along the side of a square of the picture's area, and working pixels along a patch."""

    patches: float
    detail: int


USUAL = Scale(_FEWEST, DETAIL)


@dataclass(frozen=True)
class Tiling:
    """A picture's grid of patches, and the overlapping windows of it that are encoded one at a time."""

    grid: tuple[int, int]
    rows: tuple[slice, ...]
    columns: tuple[slice, ...]

    @classmethod
    def of(cls, size: Sequence[float], patches: float) -> "Tiling":
        """`size` is the picture's height and width, in any unit that is the same for both."""
        stretch = (size[0] / size[1]) ** 0.5
        grid = max(4, round(patches * stretch)), max(4, round(patches / stretch))
        whole = patches < _TILED_FROM and max(grid) <= 3 * _TILE
        rows, columns = ((slice(0, length),) if whole else _windows(length) for length in grid)
        return cls(grid, rows, columns)

    @property
    def tiles(self) -> list[Tile]:
        return list(itertools.product(self.rows, self.columns))

    @property
    def whole(self) -> Tile:
        return slice(0, self.grid[0]), slice(0, self.grid[1])


def _windows(length: int) -> tuple[slice, ...]:
    count = max(1, -(-(length - _OVERLAP) // (_TILE - _OVERLAP)))
    size = -(-(length + (count - 1) * _OVERLAP) // count)
    return tuple(
        slice(start, start + size) for start in np.linspace(0, length - size, count).round().astype(int).tolist()
    )


def thickness(mask: Array) -> float:
    """Four times area over outline, in pixels: a disc's diameter, or twice a line's width. Zero if empty."""
    mask = np.ascontiguousarray(mask).view(np.uint8)
    area = cv2.countNonZero(mask)
    outline = area - cv2.countNonZero(cv2.erode(mask, np.ones((3, 3), np.uint8)))
    return min(4 * area / max(outline, 1), len(mask) + mask.shape[1])


def object_sizes(label_maps: Sequence[Array], ids: Sequence[int]) -> list[float]:
    """The usual thickness of each class, as a share of its picture's side."""
    shares = ([thickness(labels == each) / labels.size**0.5 for labels in label_maps] for each in ids)
    return [float(np.median([share for share in found if share])) for found in shares]


def choose_scale(sizes: Sequence[float], side: float) -> Scale:
    """Few patches for large objects, more for small ones, and tiles where objects would otherwise vanish.

    `sizes` come from `object_sizes`, and `side` is the pictures' size in pixels.
    """
    native, smallest = side / PATCH, min(sizes)
    needed = min(0.7 / smallest, native)
    if needed >= _TILED_FROM:
        return Scale(needed, _FINE_DETAIL if smallest * needed < 0.6 else DETAIL)
    small = sum(_PATCHES_ACROSS_AN_OBJECT / size > _FEWEST * 1.25 for size in sizes)
    patches = _USUAL_MOST if small and native >= _FEWEST * 0.8 else _FEWEST
    if patches > _BETWEEN and len(sizes) >= _MANY_CLASSES and small < len(sizes) / 2:
        return Scale(_BETWEEN, DETAIL)  # Every class pays for a finer look, and only the small ones gain from it.
    return Scale(patches, _FINE_DETAIL if smallest * patches < 1 and native * PATCH > patches * DETAIL else DETAIL)
