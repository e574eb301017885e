"""Augmented training episodes for the papers' networks, as pictures or from a bank of the frozen trunk's features."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from cachetools import LRUCache
from numpy.random import Generator
from skimage.segmentation import felzenszwalb
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from fewseg.errors import InputError
from fewseg.inference.digests import digest
from fewseg.inference.trained import TrunkReader
from fewseg.nets.episodic import Exercise
from fewseg.ops.resampling import resample, resample_labels
from fewseg.research.config import AugmentSettings, TrainSettings
from fewseg.research.data.items import Item, Pool
from fewseg.research.episodes import draw_episode, usable_classes
from fewseg.research.loop import Part
from fewseg.types import UNLABELLED, Array

_SUPERPIXEL_SHARE = 400 / 256**2
"""The least area of a superpixel, as in SSL-ALPNet."""
_DARKEST_BODY = 8
_BANK_BYTES = 4_000_000_000
"""Beyond this, features come from the cache on disk, or are computed again."""
_TRIES = 20

_log = logging.getLogger(__name__)


class Shown(NamedTuple):
    """An augmented picture or its features, and (2, H, W) maps of its labels and of its superpixels."""

    picture: Tensor
    maps: Tensor


def _bytes_of(shown: Shown) -> int:
    return shown.picture.nbytes + shown.maps.nbytes


def augment(rgb: Array, maps: Array, settings: AugmentSettings, seed: int) -> Shown:
    """Scale, turn, shift, flip, blur and relight a picture. What comes in from outside the frame is unlabelled."""
    light = settings.light
    transform = v2.Compose(
        [
            v2.ColorJitter(brightness=light, contrast=light, saturation=light),
            v2.RandomAffine(
                settings.degrees,
                translate=(settings.shift, settings.shift),
                scale=sorted(settings.scale),
                interpolation=v2.InterpolationMode.BILINEAR,
                fill={tv_tensors.Mask: UNLABELLED, "others": np.median(rgb[[0, -1]], axis=(0, 1)).tolist()},
            ),
            v2.RandomApply([v2.GaussianBlur(5, sigma=(0.1, 1.1 * len(rgb) / 473 + 0.1))], settings.blur),
            v2.RandomHorizontalFlip(settings.flip),
        ]
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        picture, moved = transform(tv_tensors.Image(rgb.transpose(2, 0, 1).copy()), tv_tensors.Mask(maps))
    return Shown(picture.as_subclass(Tensor), moved.as_subclass(Tensor))


def superpixels(rgb: Array) -> Array:
    """Regions numbered from 1, to stand in for classes. The dark around a body is 0."""
    regions = 1 + felzenszwalb(rgb[..., 1], scale=1, sigma=1, min_size=round(_SUPERPIXEL_SHARE * rgb[..., 1].size))
    brightness = np.bincount(regions.ravel(), rgb[..., 1].ravel()) / np.bincount(regions.ravel()).clip(1)
    return np.where(brightness[regions] > np.percentile(rgb, 5) + _DARKEST_BODY, regions, 0).astype(np.int16)


@dataclass(eq=False)
class Exercises:
    """Draws batches. With a `reader`, each picture has a fixed bank of augmentations, encoded when first drawn."""

    pool: Pool
    size: int
    auxiliary: int
    augmentation: AugmentSettings
    settings: TrainSettings
    reader: TrunkReader | None
    _bank: LRUCache[tuple[Item, int], Shown] = field(default_factory=lambda: LRUCache(_BANK_BYTES, _bytes_of))
    _faults: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._classes = usable_classes(self.pool, self.settings.shots)
        self._queries = [item for item in self.pool.annotated if not item.classes.isdisjoint(self._classes)]
        if len(self._classes) < self.settings.ways:
            raise InputError(
                f"This fold leaves {len(self._classes)} classes to train on; an episode takes {self.settings.ways}. "
                f"A class needs {self.settings.shots + 1} annotated pictures, from different patients or groups, in "
                "which it has the config's least_area. --fold none holds nothing out."
            )

    def __len__(self) -> int:
        """The episodes in an epoch."""
        return len(self._queries)

    def __call__(self, rng: Generator, part: Part) -> list[Exercise]:
        return [self._readable(each) for each in part.of(rng.spawn(self.settings.batch))]

    def sample(self, count: int) -> list[Tensor]:
        """Up to `count` of the pictures, or their features, from all through the pool."""
        pictures = []
        for item in self._queries[:: -(-len(self._queries) // count)]:
            with suppress(InputError):
                pictures.append(self._shown(item, 0).picture)
        return pictures or [self._shown(self._queries[0], 0).picture]

    def _readable(self, rng: Generator) -> Exercise:
        """An episode with a bad picture is drawn again. Stopping would stop each resumed run at the same step."""
        for _ in range(_TRIES):
            try:
                return self._exercise(rng)
            except InputError as error:
                if str(error) not in self._faults:
                    self._faults.add(str(error))
                    _log.warning("%s Training goes on without it.", error)
        return self._exercise(rng)

    def _exercise(self, rng: Generator) -> Exercise:
        settings = self.settings
        if rng.random() < settings.superpixels:
            return self._from_superpixels(rng)
        first = int(rng.choice(self._classes))
        query = self.pool.showing[first][int(rng.integers(len(self.pool.showing[first])))]
        others = rng.choice([each for each in self._classes if each != first], settings.ways - 1, replace=False)
        classes = rng.permutation([first, *others]).tolist()
        episode = draw_episode(rng, self.pool, classes, query, shots=settings.shots, auxiliary=self.auxiliary)
        labelled = [self._shown(item, self._seeds(rng, 1)[0]) for item in (*episode.support, query)]
        unlabelled = [self._shown(item, 0 if self.reader else self._seeds(rng, 1)[0]) for item in episode.auxiliary]
        cover = _cover(torch.stack([each.maps[0] for each in labelled]), classes)
        return Exercise([each.picture for each in labelled + unlabelled], cover)

    def _from_superpixels(self, rng: Generator) -> Exercise:
        """SSL-ALPNet's episode: augmentations of one picture, with some of its superpixels as the classes."""
        item = self._queries[rng.integers(len(self._queries))]
        shown = [self._shown(item, seed) for seed in self._seeds(rng, self.settings.shots + 1)]
        maps = torch.stack([each.maps[1] for each in shown])
        seen = np.flatnonzero(np.bincount(maps[0].clamp_min(0).flatten().numpy())[1:]) + 1
        classes = rng.permutation(seen).tolist() + [torch.iinfo(maps.dtype).max] * self.settings.ways
        return Exercise([each.picture for each in shown], _cover(maps, classes[: self.settings.ways]))

    def _seeds(self, rng: Generator, count: int) -> list[int]:
        choices = self.settings.bank if self.reader else 2**31
        seeds: list[int] = rng.choice(choices, count, replace=count > choices).tolist()
        return seeds

    def _shown(self, item: Item, seed: int) -> Shown:
        if (item, seed) in self._bank:
            return self._bank[item, seed]
        rgb, labels = item.load()
        rgb, labels = resample(rgb, (self.size, self.size)), resample_labels(labels, (self.size, self.size))
        maps = np.stack([labels, superpixels(rgb)]) if self.settings.superpixels else labels[None]
        shown = augment(rgb, maps, self.augmentation, int(digest(item.name, seed)[:15], 16))
        if self.reader:
            shown = self._bank[item, seed] = shown._replace(picture=self.reader(shown.picture).cpu())
        return shown


def _cover(labels: Tensor, classes: list[int]) -> Tensor:
    """(S, H, W) labels as (S, 1 + C, H, W) masks. Classes outside the episode are background."""
    masks = torch.stack([labels == each for each in classes], 1)
    return torch.cat([((labels != UNLABELLED) & ~masks.any(1))[:, None], masks], 1)
