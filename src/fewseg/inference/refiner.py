"""What `--quality best` adds to the first look at a tile: close-ups of its regions, then SAM's outlines."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from fewseg.inference.closeups import Excerpt, fit_closeups, look_closely
from fewseg.inference.fit import Lesson
from fewseg.inference.outlines import follow_outlines
from fewseg.inference.planes import Plane
from fewseg.inference.viewer import Viewer
from fewseg.nets.csff import resize
from fewseg.nets.default import DefaultModel
from fewseg.nets.guide import Guide
from fewseg.nets.sam import Sam

FINER = 2
"""Refined logits have this many times the rows and columns of the first look's."""


@dataclass(frozen=True)
class Refiner:
    viewer: Viewer
    model: DefaultModel
    sam: Sam

    def learn(self, lesson: Lesson, given: Sequence[Excerpt], guessed: Sequence[Excerpt]) -> tuple[Guide | None, ...]:
        """Each class's guide for close-ups, from the examples and from pictures that the model has labelled."""
        excerpts = [*given, *guessed]
        return tuple(fit_closeups(self.viewer, excerpts, label, varied=len(given)) for label in lesson.judge.ids)

    def __call__(self, lesson: Lesson, plane: Plane, first: Tensor, shift: float) -> Tensor:
        """From a tile's excerpt, and its (classes, H, W) logits, to which `shift` has been added."""
        logits = resize(first[None], [FINER * length for length in first.shape[1:]])[0]
        winners = lesson.judge.choose(logits)[0]
        for index, guide in enumerate(lesson.closeups):
            if guide is not None:
                mask = (winners == index + 1).numpy()
                close, weight = look_closely(self.viewer, self.model, guide, plane, mask, first.shape[1:])
                logits[index].lerp_(close + shift, weight)
        follow_outlines(self.viewer, self.sam, plane, logits, lesson.judge.choose(logits)[0])
        return logits
