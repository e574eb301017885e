"""Flat pictures, be they photos or slices, and what the model cuts from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewseg.inference.scale import Scale, Tile, Tiling
from fewseg.nets.encoder import PATCH
from fewseg.ops.display import Window, thin, to_rgb, value_range
from fewseg.ops.resampling import label_cover, pixel_span, resample
from fewseg.types import Array, Image

_OVERSAMPLING = 5
_EXCERPT_PATCH = 4 * PATCH


@dataclass(frozen=True, eq=False)
class Plane:
    """(H, W) or (H, W, 3) pixels, the values that run from black to white, and a pixel's height over its width."""

    pixels: Array
    window: Window | None
    aspect: float

    @classmethod
    def of(cls, image: Image) -> "Plane":
        window = None if image.pixels.dtype == np.uint8 else value_range(thin(image.pixels, 2))
        return cls(image.pixels, window, image.spacing[0] / image.spacing[1] if image.spacing else 1.0)

    @property
    def side(self) -> float:
        """The side of a square with as many pixels."""
        return float(np.sqrt(self.pixels.shape[0] * self.pixels.shape[1]))

    def tiling(self, scale: Scale) -> Tiling:
        return Tiling.of((self.pixels.shape[0] * self.aspect, self.pixels.shape[1]), scale.patches)


def crop(array: Array, tiling: Tiling, tile: Tile) -> Array:
    """A view of the pixels under a tile. Where there are far more than the encoder takes, it skips some."""
    windows = []
    for span, patches, length in zip(tile, tiling.grid, array.shape, strict=False):
        pixels = pixel_span(span.start * length / patches, span.stop * length / patches, length)
        step = max(1, length // (patches * PATCH * _OVERSAMPLING))
        windows.append(slice(pixels.start + step // 2, pixels.stop, step))
    return array[tuple(windows)]


def excerpt(plane: Plane, scale: Scale, tile: Tile) -> Plane:
    """A tile as an RGB plane of its own: small enough to keep, and fine enough to look into."""
    rgb = to_rgb(crop(plane.pixels, plane.tiling(scale), tile), plane.window)
    rows, columns = _grid(tile)
    height, width = min(len(rgb), rows * _EXCERPT_PATCH), min(rgb.shape[1], columns * _EXCERPT_PATCH)
    return Plane(resample(rgb, (height, width)), None, (rows / height) / (columns / width))


@dataclass(frozen=True, eq=False)
class Cutout:
    """All that the model needs of a tile: its working pixels, and the finer ones for the encoder."""

    rgb: Array
    fine: Array
    grid: tuple[int, int]

    @classmethod
    def of(cls, plane: Plane, scale: Scale, tile: Tile) -> "Cutout":
        rgb = to_rgb(crop(plane.pixels, plane.tiling(scale), tile), plane.window)
        rows, columns = grid = _grid(tile)
        coarse, fine = (resample(rgb, (rows * side, columns * side)) for side in (scale.detail, PATCH))
        return cls(coarse, fine, grid)

    def cover(self, labels: Array, ids: Sequence[int]) -> Array:
        """Each working pixel's share of background and of each id, from the labels under the tile."""
        return label_cover(labels, [0, *ids], self.rgb.shape[:2])


def _grid(tile: Tile) -> tuple[int, int]:
    return tile[0].stop - tile[0].start, tile[1].stop - tile[1].start
