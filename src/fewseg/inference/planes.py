"""Flat pictures, be they photos or slices, and the model's views of them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import torch

from fewseg.inference.cache import FeatureCache, content_key
from fewseg.inference.scale import Scale, Tile, Tiling
from fewseg.nets.encoder import PATCH, Encoder
from fewseg.nets.sam import Sam
from fewseg.nets.views import Shot, View
from fewseg.ops.display import Window, thin, to_rgb, value_range
from fewseg.ops.resampling import label_cover, pixel_span, resample
from fewseg.types import Array, Image

Gate = Callable[[], AbstractContextManager[object]]
"""Entered around each view. It may keep the caller waiting, or raise to give the work up."""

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
    rows, columns = (span.stop - span.start for span in tile)
    height, width = min(len(rgb), rows * _EXCERPT_PATCH), min(rgb.shape[1], columns * _EXCERPT_PATCH)
    return Plane(resample(rgb, (height, width)), None, (rows / height) / (columns / width))


class Viewer:
    """Encodes planes, each content at most once while the cache holds it."""

    def __init__(self, encoder: Encoder, cache: FeatureCache | None, gate: Gate = nullcontext) -> None:
        self._encoder = encoder
        self._cache = cache
        self._gate = gate

    def view(self, plane: Plane, scale: Scale, tile: Tile) -> View:
        with self._gate():
            rgb = to_rgb(crop(plane.pixels, plane.tiling(scale), tile), plane.window)
            rows, columns = (span.stop - span.start for span in tile)
            tokens = self.encode(self._encoder, resample(rgb, (rows * PATCH, columns * PATCH)))
            return View(tokens, resample(rgb, (rows * scale.detail, columns * scale.detail)), (rows, columns))

    def shot(self, plane: Plane, scale: Scale, tile: Tile, labels: Array, ids: Sequence[int]) -> Shot:
        view = self.view(plane, scale, tile)
        cover = label_cover(crop(labels, plane.tiling(scale), tile), [0, *ids], view.rgb.shape[:2])
        return Shot(view, torch.from_numpy(cover))

    def encode(self, encoder: Encoder | Sam, rgb: Array) -> Array:
        if self._cache is None:
            return encoder(rgb)
        key = content_key(encoder.signature, rgb)
        tokens = self._cache.get(key)
        if tokens is None:
            tokens = encoder(rgb)
            self._cache.put(key, tokens)
        return tokens
