"""The encoded scenes that the default model learns from, in groups that share their classes."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from fewseg.files import atomic
from fewseg.nets.encoder import PATCH, Encoder
from fewseg.research.default.scenes.coco import Coco
from fewseg.research.default.scenes.drawing import Random, Scene
from fewseg.research.default.scenes.phantoms import phantom_cuts
from fewseg.research.default.scenes.surfaces import mosaics, things_on_a_surface
from fewseg.types import Array

PHOTOS = "photos"
_GENERATORS: dict[str, tuple[Callable[[Random, Coco, int, int], list[Scene]], int]] = {
    "things": (things_on_a_surface, 280),
    "mosaics": (mosaics, 50),
    "phantoms": (phantom_cuts, 110),
    "copies": (lambda rng, coco, side, count: coco.warped_copies(rng, side, count), 80),
}
"""Each kind of generated group, and how many of them the full corpus has."""
_GROUP_SIZE = 5
_GRIDS = {18: 0.55, 24: 0.38, 30: 0.07}


@dataclass(frozen=True)
class Encoded:
    scene: Scene
    tokens: Array


def recipes(coco: Coco, seed: int, share: float, photos: int) -> Iterator[tuple[str, Callable[[], list[Scene]]]]:
    """Each group's name, and what draws it."""
    for index in range(min(max(1, photos), len(coco.ids))):
        rng = np.random.default_rng([seed, 0, index])
        sides = [PATCH * grid for grid in (24, int(rng.choice([18, 24])), 18)]
        yield f"{PHOTOS}-{index:04}", partial(coco.views, rng, index, sides)
    for number, (kind, (generate, groups)) in enumerate(_GENERATORS.items(), 1):
        for index in range(max(1, round(share * groups))):
            rng = np.random.default_rng([seed, number, index])
            side = PATCH * int(rng.choice(list(_GRIDS), p=list(_GRIDS.values())))
            yield f"{kind}-{index:04}", partial(generate, rng, coco, side, _GROUP_SIZE)


def build_corpus(coco: Coco, encoder: Encoder, folder: Path, *, seed: int, share: float, photos: int) -> None:
    """Encode the first `photos` and `share` of the generated groups into `folder`, but for those already there."""
    missing = {folder / f"{name}.safetensors": draw for name, draw in recipes(coco, seed, share, photos)}
    missing = {path: draw for path, draw in missing.items() if not path.exists()}
    with ThreadPoolExecutor(1) as pool:
        for path, scenes in zip(missing, pool.map(lambda draw: draw(), missing.values()), strict=True):
            arrays: dict[str, Array] = {}
            for number, scene in enumerate(scenes):
                parts = {"rgb": scene.rgb, "labels": scene.labels, "source": np.array([scene.source])}
                parts["tokens"] = encoder(scene.rgb)
                arrays |= {f"{number}.{part}": np.ascontiguousarray(array) for part, array in parts.items()}
            with atomic(path) as temporary:
                save_file(arrays, temporary)


def read_group(path: Path) -> list[Encoded]:
    arrays = load_file(path)
    return [
        Encoded(Scene(arrays[f"{n}.rgb"], arrays[f"{n}.labels"], int(arrays[f"{n}.source"][0])), arrays[f"{n}.tokens"])
        for n in range(sum(key.endswith(".rgb") for key in arrays))
    ]
