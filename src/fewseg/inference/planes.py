"""Flat pictures, be they photos or slices, and the model's views of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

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
"""Entered around each view, or batch of views. It may keep the caller waiting, or raise to give the work up."""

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


Place: TypeAlias = tuple[Plane, Scale, Tile]


class Viewer:
    """Encodes planes, each content at most once while the cache holds it."""

    def __init__(self, encoder: Encoder, cache: FeatureCache | None, gate: Gate = nullcontext) -> None:
        self._encoder = encoder
        self._cache = cache
        self._gate = gate
        self._foreseen: dict[str, Array] = {}

    def view(self, plane: Plane, scale: Scale, tile: Tile) -> View:
        return next(self.views([(plane, scale, tile)]))

    def views(self, places: Iterable[Place]) -> Iterator[View]:
        """A view of each place in turn. As many are encoded at once as suits the runtime."""
        left = iter(places)
        while some := list(islice(left, self._encoder.runtime.batch)):
            with self._gate():
                coarse, fine = zip(*(_pixels(*place) for place in some), strict=True)
                encoded = self._tokens(self._encoder.signature, self._encoder.many, fine)
            for (_, _, tile), tokens, rgb in zip(some, encoded, coarse, strict=True):
                yield View(tokens, rgb, _grid(tile))

    def foresee(self, places: Iterable[Place]) -> None:
        """Encode places together that will soon be viewed apart, and hold their tokens until the next call."""
        signature, pictures = self._encoder.signature, [_pixels(*place)[1] for place in places]
        encoded = self._tokens(signature, self._encoder.many, pictures)
        self._foreseen = {content_key(signature, rgb): tokens for rgb, tokens in zip(pictures, encoded, strict=True)}

    def shot(self, plane: Plane, scale: Scale, tile: Tile, labels: Array, ids: Sequence[int]) -> Shot:
        view = self.view(plane, scale, tile)
        cover = label_cover(crop(labels, plane.tiling(scale), tile), [0, *ids], view.rgb.shape[:2])
        return Shot(view, torch.from_numpy(cover))

    def embed(self, sam: Sam, rgb: Array) -> Array:
        return self._tokens(sam.signature, lambda pictures: list(map(sam, pictures)), [rgb])[0]

    def _tokens(
        self, signature: str, encode: Callable[[list[Array]], list[Array]], pictures: Sequence[Array]
    ) -> list[Array]:
        keys = [content_key(signature, rgb) for rgb in pictures]
        known = {key: tokens for key in keys if (tokens := self._recall(key)) is not None}
        missing = {key: rgb for key, rgb in zip(keys, pictures, strict=True) if key not in known}
        for key, tokens in zip(missing, encode(list(missing.values())), strict=True):
            known[key] = tokens
            if self._cache:
                self._cache.put(key, tokens)
        return [known[key] for key in keys]

    def _recall(self, key: str) -> Array | None:
        tokens = self._foreseen.get(key)
        return self._cache.get(key) if tokens is None and self._cache else tokens


def _grid(tile: Tile) -> tuple[int, int]:
    return tile[0].stop - tile[0].start, tile[1].stop - tile[1].start


def _pixels(plane: Plane, scale: Scale, tile: Tile) -> tuple[Array, Array]:
    """A tile's working pixels, and those for the encoder."""
    rgb = to_rgb(crop(plane.pixels, plane.tiling(scale), tile), plane.window)
    rows, columns = _grid(tile)
    return resample(rgb, (rows * scale.detail, columns * scale.detail)), resample(rgb, (rows * PATCH, columns * PATCH))
