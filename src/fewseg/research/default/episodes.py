"""Few-shot episodes drawn from the corpus: one to four examples, one or more classes, present or absent."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from fewseg.nets.encoder import PATCH
from fewseg.nets.views import DETAIL, Shot, View
from fewseg.ops.resampling import label_cover, resample
from fewseg.research.default.corpus import PHOTOS, Encoded, read_group
from fewseg.research.default.scenes.drawing import Random
from fewseg.types import UNLABELLED

_PHOTO_SHARE = 0.42
_ABSENT_SHARE = 0.22
_SHOTS = (1, 1, 1, 2, 3, 4, 4)
_QUERIES = 4


@dataclass(frozen=True)
class Episode:
    """Examples, and queries with their truth and their numbers in the corpus."""

    shots: list[Shot]
    queries: list[Shot]
    numbers: list[int]


class Episodes:
    def __init__(self, folder: Path) -> None:
        self.scenes: list[Encoded] = []
        self._photos: list[int] = []
        self._groups: list[list[int]] = []
        for path in sorted(folder.glob("[!.]*.safetensors")):
            group = read_group(path)
            numbers = list(range(len(self.scenes), len(self.scenes) + len(group)))
            self.scenes += group
            if path.name.startswith(PHOTOS):
                self._photos += numbers
            else:
                self._groups.append(numbers)
        self._shares = [
            np.bincount(each.scene.labels.clip(0).ravel(), minlength=256) / each.scene.labels.size
            for each in self.scenes
        ]
        self._showing = {
            label: numbers
            for label in range(1, 255)
            if len(self._sources(numbers := [n for n in self._photos if self._shares[n][label] > 0.012])) >= 2
        }

    def draw(self, rng: Random, *, details: tuple[int, ...] = (DETAIL,)) -> Iterator[Episode]:
        """Endless episodes, at one of `details` working pixels a patch."""
        while True:
            from_photos = self._showing and rng.random() < _PHOTO_SHARE
            classes, examples, queries = self._from_photos(rng) if from_photos else self._from_group(rng)
            if classes and queries:
                detail = int(rng.choice(details))
                shots = [self._shot(number, classes, detail) for number in examples]
                if all(sum(shot.cover[label].sum() for shot in shots) > 0 for label in range(1, len(classes) + 1)):
                    yield Episode(shots, [self._shot(number, classes, detail) for number in queries], queries)

    def _sources(self, numbers: list[int]) -> set[int]:
        return {self.scenes[number].scene.source for number in numbers}

    def _from_photos(self, rng: Random) -> tuple[list[int], list[int], list[int]]:
        odds = np.sqrt([len(numbers) for numbers in self._showing.values()])
        label = int(rng.choice(list(self._showing), p=odds / odds.sum()))
        by_source = {self.scenes[number].scene.source: number for number in rng.permutation(self._showing[label])}
        showing = rng.permutation(list(by_source.values())).tolist()
        count = min(rng.choice(_SHOTS), len(showing) - 1)
        examples, queries = showing[:count], showing[count : count + _QUERIES]
        for _ in range(rng.binomial(len(queries) + 1, _ABSENT_SHARE)):
            other = int(rng.choice(self._photos))
            if not self._shares[other][label] and not self._sources([other]) & self._sources(examples):
                queries.append(other)
        return [label], examples, queries

    def _from_group(self, rng: Random) -> tuple[list[int], list[int], list[int]]:
        group = rng.permutation(self._groups[rng.integers(len(self._groups))]).tolist()
        count = rng.choice(_SHOTS)
        shown = np.flatnonzero(np.max([self._shares[number] for number in group[:count]], 0)[1:] > 5e-4) + 1
        classes = rng.permutation(shown)[: rng.choice([1, 1, 2, 3, 5])].tolist()
        return classes, group[:count], group[count : count + 3]

    def _shot(self, number: int, classes: list[int], detail: int) -> Shot:
        scene = self.scenes[number].scene
        side = len(scene.rgb) // PATCH
        size = (side * detail,) * 2
        labels = np.where(np.isin(scene.labels, [*classes, UNLABELLED]), scene.labels, 0)
        view = View(self.scenes[number].tokens, resample(scene.rgb, size), (side, side))
        return Shot(view, torch.from_numpy(label_cover(labels, [0, *classes], size)))
