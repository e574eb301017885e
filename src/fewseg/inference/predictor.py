"""Applying a lesson to a photo or a scan."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from fewseg.inference.anatomy import Survey, look
from fewseg.inference.fit import Lesson
from fewseg.inference.framing import scale_for
from fewseg.inference.planes import Cutout, Plane, excerpt
from fewseg.inference.refiner import FINER, Refiner
from fewseg.inference.scale import Scale, Tile
from fewseg.inference.stacks import Stack
from fewseg.inference.tiles import blended_bands
from fewseg.inference.viewer import Viewer
from fewseg.nets.default import DefaultModel, Scores
from fewseg.nets.views import View
from fewseg.types import Array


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
        tiling, detail = plane.tiling(scale), self._detail(scale)
        scored = self._refined([plane], scale, self._scored([plane], scale))
        self.lesson.judge.paint(blended_bands(tiling, detail, scored), tiling.grid[0] * detail, labels, confidence)
        return labels, confidence

    def volume(self, stack: Stack) -> tuple[Array, Array]:
        """Labels and confidence, in the volume's own axis order."""
        judge, anatomy = self.lesson.judge, self.lesson.anatomy
        sample, scale = stack.sample(self.lesson.cut.gap), self.scale_of(stack)
        planes = list(map(stack.plane, sample))
        tiling = planes[0].tiling(scale)
        if anatomy is not None and stack.volume.affine is not None and len(sample) > 2:
            survey = self.survey(stack, scale)
            anatomy.trim(judge, survey)
            first: Iterator[Tensor] = (
                _under(logits, scale.detail, tile) for logits in survey.logits.unbind(1) for tile in tiling.tiles
            )
        else:
            first = self._scored(planes, scale)
        scored = self._refined(planes, scale, first)
        blended = (torch.cat(list(blended_bands(tiling, self._detail(scale), scored)), 1) for _ in sample)
        labels, confidence = judge.blank(stack.volume.shape, order="F" if stack.axis == 2 else "C")

        def paint(job: tuple[Tensor, Array, Array]) -> None:
            logits, *painted = job
            judge.paint([logits], logits.shape[1], *painted)

        slices = _between(blended, sample, len(stack)), stack.upright(labels), stack.upright(confidence)
        deque(self.viewer.each(paint, zip(*slices, strict=True)), maxlen=0)
        return labels, confidence

    def survey(self, stack: Stack, scale: Scale) -> Survey:
        sample = stack.sample(self.lesson.cut.gap)
        logits, looks = [], []
        seen: list[Tensor] = []
        scored = self._scored(map(stack.plane, sample), scale, seen)
        for plane in map(stack.plane, sample):
            seen.clear()
            logits.append(torch.cat(list(blended_bands(plane.tiling(scale), scale.detail, scored)), 1).half())
            looks.append(torch.stack(seen).mean(0))
        greys = stack.greys(sample, logits[0].shape[1:])
        return Survey(torch.stack(logits, 1), greys, torch.stack(looks), stack.centre(), sample.step * stack.spacing[0])

    def scale_of(self, stack: Stack) -> Scale:
        return scale_for(self.viewer, self.lesson, stack.plane(len(stack) // 2))

    def _detail(self, scale: Scale) -> int:
        """Final logits along a patch's side."""
        return scale.detail * (FINER if self.refiner else 1)

    def _scored(self, planes: Iterable[Plane], scale: Scale, looks: list[Tensor] | None = None) -> Iterator[Tensor]:
        """The first look at each tile of each plane. `looks` gains what each shows, as its logits are taken."""

        def score(view: View) -> tuple[Scores, list[Tensor]]:
            return self.model(self.lesson.guide, view), [] if looks is None else [look(view)]

        for scores, seen in self.viewer.see(
            score, (Cutout.of(plane, scale, at) for plane, at in _tiles(planes, scale))
        ):
            self.presence.append(scores.presence)
            if looks is not None:
                looks += seen
            yield scores.pixels + (self.lesson.shift + self.shift)

    def _refined(self, planes: Iterable[Plane], scale: Scale, first: Iterator[Tensor]) -> Iterator[Tensor]:
        """Each tile's final logits, from the first look at it."""
        if not (refine := self.refiner):
            return first
        jobs = zip((excerpt(plane, scale, tile) for plane, tile in _tiles(planes, scale)), first, strict=True)
        return self.viewer.each(lambda job: refine(self.lesson, *job, self.lesson.shift + self.shift), jobs)


def _tiles(planes: Iterable[Plane], scale: Scale) -> Iterator[tuple[Plane, Tile]]:
    return ((plane, tile) for plane in planes for tile in plane.tiling(scale).tiles)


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
