"""Scenes cut from photos, in which only a pool's own classes are ever a target or a texture."""

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb, slic

from fewseg.errors import InputError
from fewseg.research.data.items import Pool
from fewseg.research.default.scenes.drawing import Random, Scene, log_uniform, photograph, warp_maps
from fewseg.types import UNLABELLED, Array

_TRIES = 100


class Coco:
    def __init__(self, pool: Pool) -> None:
        self.ids = [item.name for item in pool.annotated]
        self._pool = pool

    def _read(self, index: int) -> tuple[Array, Array, Array]:
        """A photo, its labels, and which of its pixels are unlabelled or show a withheld class."""
        rgb, labels = self._pool.annotated[index].load()
        return rgb, labels, ~np.isin(labels, (0, *self._pool.classes))

    def views(self, rng: Random, index: int, sides: list[int]) -> list[Scene]:
        """The whole photo at the first of `sides`, then a crop around one of its objects at each of the others."""
        rgb, mask, withheld = self._read(index)
        labels = np.where(withheld & (mask != UNLABELLED), 0, mask)
        objects = []
        for label in np.unique(labels[labels > 0]):
            boxes = cv2.connectedComponentsWithStats((labels == label).astype(np.uint8))[2][1:]
            objects += [box for box in boxes[np.argsort(-boxes[:, 4])[:2]] if box[4] > 900]
        scenes = [_cut(rng, rgb, labels, sides[0], index)]
        for side, chosen in zip(sides[1:], np.tile(rng.permutation(len(objects)), 2), strict=False):
            left, top, width, height, _ = objects[chosen]
            reach = max(140, max(width, height) * log_uniform(rng, 1.0, 2.6))
            window = tuple(
                _span(start + size / 2 + rng.normal(0, 0.12 * reach), reach, limit)
                for start, size, limit in ((top, height, len(mask)), (left, width, mask.shape[1]))
            )
            scenes.append(_cut(rng, rgb[window], labels[window], side, index))
        return scenes

    def texture(self, rng: Random) -> Array:
        """A square of some photo that shows no withheld class, as float32 in 0..1."""
        for _ in range(_TRIES):
            rgb, withheld = self._read(int(rng.integers(len(self.ids))))[::2]
            for _ in range(6):
                reach = log_uniform(rng, 50, 220)
                window = tuple(_span(rng.uniform(0, limit), reach, limit) for limit in withheld.shape)
                if not withheld[window].any():
                    return rgb[window].astype(np.float32) / 255
        raise InputError("The held-out classes cover nearly all of the training photos. Choose another fold.")

    def warped_copies(self, rng: Random, side: int, count: int) -> list[Scene]:
        """One photo, bent and relit `count` times, with some of its superpixels as the classes."""
        rgb, _, withheld = self._read(int(rng.integers(len(self.ids))))
        grey = rng.random() < 0.6
        small = cv2.resize(rgb, (200, 200), interpolation=cv2.INTER_AREA)
        small = np.repeat(small.mean(2, keepdims=True), 3, 2).astype(np.uint8) if grey else small
        if rng.random() < 0.7:
            regions = felzenszwalb(small, scale=log_uniform(rng, 120, 600), sigma=0.9, min_size=250)
        else:
            regions = slic(small, n_segments=int(log_uniform(rng, 8, 50)), compactness=8, sigma=1)
        withheld = cv2.resize(withheld.astype(np.float32), (200, 200), interpolation=cv2.INTER_AREA)
        free = [region for region in np.unique(regions) if withheld[regions == region].mean() < 0.02]
        rgb = cv2.resize(rgb, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
        labels = np.zeros((side, side), np.int16)
        for label, region in enumerate(rng.permutation(free)[:5], 1):
            labels[cv2.resize(cv2.blur((regions == region).astype(np.float32), (3, 3)), (side, side)) > 0.5] = label
        amount, change = rng.uniform(0.5, 1.5), rng.uniform(0.5, 2)
        scenes = []
        for source in range(count):
            across, down = ((side - 1) / 2 * (axis + 1) for axis in warp_maps(rng, side, amount))
            picture = photograph(rng, cv2.remap(rgb, across, down, cv2.INTER_LINEAR), change=change, grey=grey)
            scenes.append(Scene(picture, cv2.remap(labels, across, down, cv2.INTER_NEAREST), source))
        return scenes


def _span(centre: float, length: float, limit: int) -> slice:
    size = min(int(length), limit)
    start = int(np.clip(centre - size / 2, 0, limit - size))
    return slice(start, start + size)


def _cut(rng: Random, rgb: Array, labels: Array, side: int, source: int) -> Scene:
    step = int(rng.choice([1, -1]))
    rgb = cv2.resize(rgb[:, ::step], (side, side), interpolation=cv2.INTER_AREA if len(rgb) > side else cv2.INTER_CUBIC)
    return Scene(rgb, cv2.resize(labels[:, ::step], (side, side), interpolation=cv2.INTER_NEAREST_EXACT), source)
