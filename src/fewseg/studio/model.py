"""The engine as the studio uses it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from fewseg.formats.sources import Source
from fewseg.inference.choosing import look_of, middle_of, representatives
from fewseg.inference.engine import Engine
from fewseg.inference.fit import Fit
from fewseg.inference.inputs import loaders
from fewseg.inference.planes import Plane
from fewseg.inference.scale import USUAL
from fewseg.inference.segmenter import fit_task
from fewseg.inference.stacks import Stack
from fewseg.inference.strokes import Guess, complete, whole_view
from fewseg.inference.task import Task
from fewseg.nets.views import View
from fewseg.ops.display import to_rgb
from fewseg.studio.project import Options
from fewseg.studio.slices import Slices
from fewseg.types import UNLABELLED, Array, ExampleSet, Image, Picture, Prediction, Volume

_PLANES_KEPT = 4


class Model:
    """Holds the latest fit, if there is one.

    Long work calls `pause` between its steps. That may call the model again, or raise to give the work up.

    Attributes:
        side_by_side: How many threads may call `predict` at once. For all else, one at a time may.
    """

    def __init__(self, options: Options, pause: Callable[[], None]) -> None:
        self._options = options
        self._engine = Engine(quality=options.quality, device=options.device, cache=options.cache, pause=pause)
        self._engine.download()
        # A first picture compiles the encoder. What goes wrong in that is then no fault of one of the user's.
        viewer = self._engine.viewer
        viewer.view(middle_of(Image(np.zeros((1, 1), np.uint8))))
        self.side_by_side = viewer.lanes.count if viewer.lanes else 1
        self.fit: Fit | None = None
        self._looks: dict[str, Tensor] = {}
        self._view = lru_cache(_PLANES_KEPT)(self._new_view)
        self._guess = lru_cache(_PLANES_KEPT)(self._new_guess)

    def encode(self, name: str, picture: Picture) -> None:
        self._looks[name] = look_of(self._engine.viewer.view(middle_of(picture)))

    def suggest(self, count: int) -> list[str]:
        """The names, among those encoded, to label first."""
        names = list(self._looks)
        return [names[at] for at in representatives(torch.stack(list(self._looks.values())), count)] if names else []

    def learn(self, examples: ExampleSet, unlabelled: Sequence[Source]) -> None:
        self.fit = self._engine.fit(examples, loaders(unlabelled, self._options.channels))

    def forget(self) -> None:
        self.fit = None

    def task(self, examples: ExampleSet, unlabelled: Sequence[Source]) -> Task:
        task = Task(examples, self._options.quality, tuple(self._options.channels or ()) or None)
        return fit_task(task, self._engine, unlabelled)

    def predict(self, picture: Picture) -> Prediction:
        assert self.fit is not None
        return self._engine.predict(self.fit, picture)

    def prepare(self, slices: Slices, index: int) -> None:
        """Do ahead what `propose` needs for strokes on a plane."""
        self._view(slices, index, self.fit)

    def propose(self, slices: Slices, index: int, strokes: Array | None, whole: Prediction | None) -> Array | None:
        """A mask for a plane, or None with neither a fit nor strokes to go by.

        Args:
            strokes: Signed labels to complete.
            whole: The picture's prediction. Without it, a scan's slice is predicted on its own.
        """
        guess = None
        if whole:
            labels, confidence = slices.upright(whole.labels)[index], slices.upright(whole.confidence)[index]
            guess = Guess(labels, confidence, self.fit.lesson.judge.ids if self.fit else ())
        elif self.fit:
            guess = self._guess(slices, index, self.fit)
        if strokes is None or strokes.max() == UNLABELLED:
            return guess.labels if guess else None
        if strokes.min() > UNLABELLED:
            return strokes
        return complete(self._engine.model, self._view(slices, index, self.fit), strokes, guess)

    def _new_view(self, slices: Slices, index: int, fit: Fit | None) -> View:
        return whole_view(self._engine.viewer, _plane(slices, index, fit), fit.lesson.scale if fit else USUAL)

    def _new_guess(self, slices: Slices, index: int, fit: Fit) -> Guess:
        picture = slices.picture
        if isinstance(picture, Volume):
            plane = _plane(slices, index, fit)
            picture = Image(to_rgb(plane.pixels, plane.window), (plane.aspect, 1.0))
        prediction = self._engine.predict(fit, picture)
        return Guess(prediction.labels, prediction.confidence, fit.lesson.judge.ids)


def _plane(slices: Slices, index: int, fit: Fit | None) -> Plane:
    """In the greys that the fit sees a scan in."""
    plane = slices.plane(index)
    if fit and isinstance(slices.picture, Volume) and fit.lesson.cut.ct_window:
        return replace(plane, window=Stack.of(slices.picture, fit.lesson.cut).window)
    return plane
