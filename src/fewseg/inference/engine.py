"""The one engine behind the command line and the Python API."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch

from fewseg.errors import InputError
from fewseg.inference.cache import FeatureCache, cache_folder
from fewseg.inference.decide import Judge, sensitivity_shift
from fewseg.inference.fit import Fit, Lesson
from fewseg.inference.planes import Plane, Viewer
from fewseg.inference.scale import choose_scale
from fewseg.inference.tiles import blended_bands
from fewseg.nets.default import WEIGHTS, DefaultModel
from fewseg.nets.encoder import SMALL, Encoder
from fewseg.nets.guide import fit_guide
from fewseg.types import ExampleSet, Picture, Prediction

_LOGIC = 1


class Engine:
    def __init__(self, *, quality: str = "fast", device: str = "auto", cache: bool = True) -> None:
        if quality != "fast":
            raise InputError(f"There is no quality {quality!r}. Choose from: fast.")
        self._encoder = Encoder(SMALL, device=device, folder=cache_folder() / "compiled")
        self._viewer = Viewer(self._encoder, FeatureCache() if cache else None)

    @cached_property
    def _model(self) -> DefaultModel:
        return DefaultModel.load()

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{_LOGIC}{self._encoder.digest}".encode() + WEIGHTS.read_bytes()).hexdigest()

    def describe(self) -> dict[str, str]:
        runtime = self._encoder.runtime
        return {"weights": f"timm/{self._encoder.name}", "runtime": runtime.name, "precision": runtime.precision}

    def download(self) -> None:
        _ = self._encoder.weights

    def fit(self, examples: ExampleSet, unlabelled: Sequence[Callable[[], Picture]] = ()) -> Fit:
        ids = tuple(each for each in examples.classes if any((item.labels == each).any() for item in examples.items))
        scale = choose_scale([item.labels for item in examples.items], ids)
        shots = []
        for item in examples.items:
            plane = Plane.of(item.picture)
            shots += [self._viewer.shot(plane, scale, tile, item.labels, ids) for tile in plane.tiling(scale).tiles]
        judge = Judge(ids, any((item.labels == 0).any() for item in examples.items))
        return Fit(examples.classes, Lesson(judge, scale, fit_guide(shots), None, None))

    def predict(self, fit: Fit, picture: Picture, *, sensitivity: float = 0.5) -> Prediction:
        lesson, plane, shift = fit.lesson, Plane.of(picture), sensitivity_shift(sensitivity)
        presence = []

        def score(tile: tuple[slice, slice]) -> torch.Tensor:
            scores = self._model(lesson.guide, self._viewer.view(plane, lesson.scale, tile))
            presence.append(scores.presence)
            return scores.pixels + shift

        labels, confidence = lesson.judge.blank(picture.shape)
        tiling = plane.tiling(lesson.scale)
        bands = blended_bands(tiling, lesson.scale.detail, score)
        lesson.judge.paint(bands, tiling.grid[0] * lesson.scale.detail, labels, confidence)
        chances = dict(zip(lesson.judge.ids, torch.stack(presence).amax(0).sigmoid().tolist(), strict=True))
        return Prediction(labels, confidence, {name: chances.get(each, 0.0) for each, name in fit.classes.items()})
