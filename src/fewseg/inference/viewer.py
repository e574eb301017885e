"""The model's views of planes, and sharing the work on them among the cores."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import chain, islice

import torch

from fewseg.inference.cache import FeatureCache, content_key
from fewseg.inference.planes import Cutout
from fewseg.lanes import Done, Item, Lanes, between_steps
from fewseg.nets.encoder import Encoder
from fewseg.nets.sam import Sam
from fewseg.nets.views import Shot, View
from fewseg.types import Array


class Viewer:
    """Encodes cutouts, each content at most once while the cache holds it.

    `pause` is called between the steps of long work. It may keep the caller waiting, or raise to give the work up.
    """

    def __init__(self, encoder: Encoder, cache: FeatureCache | None, pause: Callable[[], None]) -> None:
        self._encoder = encoder
        self._cache = cache
        self._pause = pause
        self._lanes: dict[int, Lanes] = {}
        self._foreseen: dict[str, Array] = {}

    @property
    def lanes(self) -> Lanes | None:
        """None on an accelerator, which one thread feeds. A forked process needs its own, as it inherits no thread."""
        if os.getpid() not in self._lanes and (count := self._encoder.runtime.callers):
            self._lanes.setdefault(os.getpid(), Lanes(count))
        return self._lanes.get(os.getpid())

    def each(self, function: Callable[[Item], Done], items: Iterable[Item]) -> Generator[Done, None, None]:
        """As `map`, side by side where there are lanes."""
        if self.lanes:
            yield from self.lanes.each(function, items, self._pause)
        else:
            for item in items:
                self._pause()
                yield function(item)

    def see(self, function: Callable[[View], Done], cutouts: Iterable[Cutout]) -> Generator[Done, None, None]:
        """`function` of each cutout's view. As many are encoded at once as suits the runtime."""
        left = iter(cutouts)
        first = list(islice(left, 2))
        if len(first) == 1:  # Nothing would run beside it, so it may as well have all of the caller's cores.
            yield function(self.view(first[0]))
            return
        left = chain(first, left)
        batches = iter(lambda: list(islice(left, self._encoder.runtime.batch)), [])
        with closing(self.each(lambda some: list(map(function, self._views(some))), batches)) as results:
            for some in results:
                yield from some

    def view(self, cutout: Cutout) -> View:
        """At once, in the calling thread."""
        between_steps(self._pause)
        return self._views([cutout])[0]

    def shots(self, labelled: Sequence[tuple[Cutout, Array]]) -> list[Shot]:
        """From each cutout with its `Cutout.cover`."""
        views = self.see(lambda view: view, (cutout for cutout, _ in labelled))
        return [Shot(view, torch.from_numpy(cover)) for view, (_, cover) in zip(views, labelled, strict=True)]

    def foresee(self, cutouts: Sequence[Cutout]) -> None:
        """Encode cutouts together that will soon be viewed apart, and hold their tokens until the next call."""
        keys = [content_key(self._encoder.signature, cutout.fine) for cutout in cutouts]
        self._foreseen = {key: view.encoded for key, view in zip(keys, self._views(cutouts), strict=True)}

    def embed(self, sam: Sam, rgb: Array) -> Array:
        return self._tokens(sam.signature, lambda pictures: list(map(sam, pictures)), [rgb])[0]

    def _views(self, cutouts: Sequence[Cutout]) -> list[View]:
        encoded = self._tokens(self._encoder.signature, self._encoder.many, [cutout.fine for cutout in cutouts])
        return [View(tokens, cutout.rgb, cutout.grid) for tokens, cutout in zip(encoded, cutouts, strict=True)]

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
