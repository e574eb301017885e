"""Scenes cut from COCO photos. The 20 classes of PASCAL VOC are never a target, so that VOC stays unseen."""

import json
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from skimage.segmentation import felzenszwalb, slic

from fewseg.errors import InputError
from fewseg.research.scenes.drawing import Random, Scene, log_uniform, photograph, warp_maps
from fewseg.types import UNLABELLED, Array

VOC_CLASSES = frozenset(
    "airplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,motorcycle,person,"  # noqa: SIM905
    "potted plant,sheep,couch,train,tv".split(",")
)
_CROWD = 255


class Coco:
    """A folder of `images/ID.jpg`, `masks/ID.png` (class ids, 255 for crowds) and `classes.json`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.ids = sorted(path.stem for path in folder.glob("images/*.jpg"))
        if not self.ids or not (folder / "classes.json").is_file():
            raise InputError(f"{folder} must hold images/ID.jpg, masks/ID.png and classes.json.")
        names = json.loads((folder / "classes.json").read_bytes())
        if missing := VOC_CLASSES - set(names.values()):
            raise InputError(f"{folder / 'classes.json'} lacks COCO's names for {', '.join(sorted(missing))}.")
        self._withheld = np.zeros(256, bool)
        self._withheld[[int(key) for key, name in names.items() if name in VOC_CLASSES] + [_CROWD]] = True

    def _read(self, index: int) -> tuple[Array, Array]:
        with (
            PIL.Image.open(self._folder / "images" / f"{self.ids[index]}.jpg") as image,
            PIL.Image.open(self._folder / "masks" / f"{self.ids[index]}.png") as mask,
        ):
            return np.asarray(image.convert("RGB")), np.asarray(mask)

    def views(self, rng: Random, index: int, sides: list[int]) -> list[Scene]:
        """The whole photo at the first of `sides`, then a crop around one of its objects at each of the others."""
        rgb, mask = self._read(index)
        labels = np.where(mask == _CROWD, UNLABELLED, np.where(self._withheld[mask], 0, mask.astype(np.int16)))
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
        while True:
            rgb, mask = self._read(int(rng.integers(len(self.ids))))
            for _ in range(6):
                reach = log_uniform(rng, 50, 220)
                window = tuple(_span(rng.uniform(0, limit), reach, limit) for limit in mask.shape)
                if not self._withheld[mask[window]].any():
                    return rgb[window].astype(np.float32) / 255

    def warped_copies(self, rng: Random, side: int, count: int) -> list[Scene]:
        """One photo, bent and relit `count` times, with some of its superpixels as the classes."""
        rgb, mask = self._read(int(rng.integers(len(self.ids))))
        grey = rng.random() < 0.6
        small = cv2.resize(rgb, (200, 200), interpolation=cv2.INTER_AREA)
        small = np.repeat(small.mean(2, keepdims=True), 3, 2).astype(np.uint8) if grey else small
        if rng.random() < 0.7:
            regions = felzenszwalb(small, scale=log_uniform(rng, 120, 600), sigma=0.9, min_size=250)
        else:
            regions = slic(small, n_segments=int(log_uniform(rng, 8, 50)), compactness=8, sigma=1)
        withheld = cv2.resize(self._withheld[mask].astype(np.float32), (200, 200), interpolation=cv2.INTER_AREA)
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
