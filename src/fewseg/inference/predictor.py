"""Applying a lesson to a photo or a scan."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from fewseg.inference.anatomy import Survey, look
from fewseg.inference.fit import Lesson
from fewseg.inference.planes import Plane, Viewer, excerpt
from fewseg.inference.refiner import FINER, Refiner
from fewseg.inference.scale import Scale, Tile
from fewseg.inference.stacks import Stack
from fewseg.inference.tiles import blended_bands
from fewseg.nets.default import DefaultModel
from fewseg.nets.views import View
from fewseg.types import Array

_SIMILAR_SIZE = 2.0
_TRIAL_TILES = 3

Scorer: TypeAlias = Callable[[Tile], Tensor]


@dataclass
class Predictor:
    """Segments one picture. `presence` gathers the logits of each tile that it has scored."""

    viewer: Viewer
    model: DefaultModel
    lesson: Lesson
    shift: float
    refiner: Refiner | None = None
    presence: list[Tensor] = field(default_factory=list)

    def flat(self, plane: Plane) -> tuple[Array, Array]:
        """Labels and confidence."""
        scale = scale_for(self.viewer, self.lesson, plane)
        labels, confidence = self.lesson.judge.blank(plane.pixels.shape[:2])
        height = plane.tiling(scale).grid[0] * scale.detail * (FINER if self.refiner else 1)
        bands = self._refined(plane, scale, self._scorer([plane], scale))
        self.lesson.judge.paint(bands, height, labels, confidence)
        return labels, confidence

    def volume(self, stack: Stack) -> tuple[Array, Array]:
        """Labels and confidence, in the volume's own axis order."""
        judge, anatomy = self.lesson.judge, self.lesson.anatomy
        sample = stack.sample(self.lesson.cut.gap)
        scale = self.scale_of(stack)
        scorers: list[Scorer]
        if anatomy is not None and stack.volume.affine is not None and len(sample) > 2:
            survey = self.survey(stack, scale)
            anatomy.trim(judge, survey)
            scorers = [partial(_under, each, scale.detail) for each in survey.logits.unbind(1)]
        else:
            scorers = [self._scorer(map(stack.plane, sample), scale)] * len(sample)
        planes = (
            torch.cat(list(self._refined(stack.plane(index), scale, score)), 1)
            for index, score in zip(sample, scorers, strict=True)
        )
        labels, confidence = judge.blank(stack.volume.shape, order="F" if stack.axis == 2 else "C")
        for index, logits in enumerate(_between(planes, sample, len(stack))):
            judge.paint([logits], logits.shape[1], stack.upright(labels)[index], stack.upright(confidence)[index])
        return labels, confidence

    def survey(self, stack: Stack, scale: Scale) -> Survey:
        sample = stack.sample(self.lesson.cut.gap)
        logits, looks = [], []
        seen: list[Tensor] = []
        score = self._scorer(map(stack.plane, sample), scale, seen)
        for plane in map(stack.plane, sample):
            seen.clear()
            bands = blended_bands(plane.tiling(scale), scale.detail, score)
            logits.append(torch.cat(list(bands), 1).half())
            looks.append(torch.stack(seen).mean(0))
        greys = stack.greys(sample, logits[0].shape[1:])
        return Survey(torch.stack(logits, 1), greys, torch.stack(looks), stack.centre(), sample.step * stack.spacing[0])

    def scale_of(self, stack: Stack) -> Scale:
        return scale_for(self.viewer, self.lesson, stack.plane(len(stack) // 2))

    def _scorer(self, planes: Iterable[Plane], scale: Scale, looks: list[Tensor] | None = None) -> Scorer:
        """To be called for each tile of each plane in turn, which lets the encoder work ahead."""
        views = self.viewer.views((plane, scale, tile) for plane in planes for tile in plane.tiling(scale).tiles)
        return lambda _: self._score(next(views), looks)

    def _score(self, view: View, looks: list[Tensor] | None) -> Tensor:
        scores = self.model(self.lesson.guide, view)
        self.presence.append(scores.presence)
        if looks is not None:
            looks.append(look(view))
        pixels: Tensor = scores.pixels + (self.lesson.shift + self.shift)
        return pixels

    def _refined(self, plane: Plane, scale: Scale, score: Scorer) -> Iterator[Tensor]:
        """Bands of the plane's final logits, from the first look at each tile."""
        if not (refine := self.refiner):
            return blended_bands(plane.tiling(scale), scale.detail, score)
        return blended_bands(
            plane.tiling(scale),
            FINER * scale.detail,
            lambda tile: refine(self.lesson, excerpt(plane, scale, tile), score(tile), self.lesson.shift + self.shift),
        )


def scale_for(viewer: Viewer, lesson: Lesson, plane: Plane) -> Scale:
    """A plane far larger than the examples shows either the same in more pixels, or more at the same size.

    Whichever reading makes it look more like the examples wins. The same holds for a far smaller one.
    """
    ratio = plane.side / lesson.side
    if 1 / _SIMILAR_SIZE < ratio < _SIMILAR_SIZE:
        return lesson.scale

    def likeness(scale: Scale) -> float:
        tiles = plane.tiling(scale).tiles
        trial = np.random.default_rng(0).permutation(len(tiles))[:_TRIAL_TILES]
        summaries = torch.stack([view.summary for view in viewer.views((plane, scale, tiles[n]) for n in trial)])
        return float((summaries @ lesson.guide.summaries.T).amax(1).mean())

    return max(lesson.scale, replace(lesson.scale, patches=lesson.scale.patches * ratio), key=likeness)


def _under(logits: Tensor, detail: int, tile: Tile) -> Tensor:
    rows, columns = (slice(span.start * detail, span.stop * detail) for span in tile)
    return logits[:, rows, columns].float()


def _between(planes: Iterable[Tensor], sample: range, count: int) -> Iterator[Tensor]:
    """Logits for each of `count` slices, interpolated from those of the sampled ones."""
    done, before = 0, None
    for index, after in zip(sample, planes, strict=True):
        for each in range(done, count if index == sample[-1] else index + 1):
            yield after if before is None else after.lerp(before, max(index - each, 0) / sample.step)
        done, before = index + 1, after
