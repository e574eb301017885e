"""The default model, behind the command line, the Python API and the studio."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import torch

from fewseg.errors import InputError
from fewseg.inference.batch import Pace
from fewseg.inference.cache import FeatureCache, cache_folder
from fewseg.inference.choosing import choose_pictures
from fewseg.inference.decide import sensitivity_shift
from fewseg.inference.fit import Fit
from fewseg.inference.learning import learn
from fewseg.inference.planes import Cutout, Plane
from fewseg.inference.predictor import Predictor
from fewseg.inference.refiner import Refiner
from fewseg.inference.stacks import Stack
from fewseg.inference.viewer import Viewer
from fewseg.lanes import go_on
from fewseg.nets.default import WEIGHTS, DefaultModel
from fewseg.nets.encoder import Encoder
from fewseg.nets.sam import Sam
from fewseg.types import Array, ExampleSet, Image, Picture, Prediction

_QUALITIES = ("fast", "best")
_LOGIC = 5
"""Raise this with any change to what a fit holds or to the masks that it gives. Saved tasks are then fitted again."""


class Engine:
    """Cheap to construct: weights are loaded when first needed."""

    def __init__(
        self,
        *,
        quality: str = "fast",
        weights: Path | None = None,
        device: str = "auto",
        cache: bool = True,
        pause: Callable[[], None] = go_on,
    ) -> None:
        """`weights` stand in for the shipped ones of the two small networks. `pause` is the `Viewer`'s."""
        if quality not in _QUALITIES:
            raise InputError(f"There is no quality {quality!r}. Choose from {', '.join(_QUALITIES)}.")
        self._own_weights = weights or WEIGHTS
        self._encoder = Encoder(device=device, folder=cache_folder() / "compiled")
        self._sam = Sam(device=device) if quality == "best" else None
        self._weights = [network.weights for network in (self._encoder, self._sam) if network]
        self.viewer = Viewer(self._encoder, FeatureCache() if cache else None, pause)

    @cached_property
    def model(self) -> DefaultModel:
        model, device = DefaultModel.load(self._own_weights), self._encoder.device
        return model.to(device) if device.type == "cuda" else model

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the weights or the logic do."""
        digests = [weights.digest for weights in self._weights]
        return hashlib.sha256(f"{_LOGIC}{digests}".encode() + self._own_weights.read_bytes()).hexdigest()

    def describe(self) -> dict[str, str]:
        weights = ", ".join(each.repository for each in self._weights)
        runtime = self._encoder.runtime
        return {"weights": weights, "runtime": runtime.name, "precision": runtime.precision}

    def download(self) -> None:
        """Fetch whichever weights are not on this machine yet."""
        for weights in self._weights:
            _ = weights.path

    def fit(self, examples: ExampleSet, unlabelled: Sequence[Callable[[], Picture]] = ()) -> Fit:
        """`unlabelled` loads each unlabelled picture; a seeded few of them are read."""
        return Fit(examples.classes, learn(self.viewer, self.model, examples, unlabelled, self._refiner()))

    def restore(self, arrays: Mapping[str, Array], classes: Mapping[int, str]) -> Fit:
        return Fit.from_arrays(arrays, classes)

    def predict(self, fit: Fit, picture: Picture, *, sensitivity: float = 0.5) -> Prediction:
        predictor = Predictor(self.viewer, self.model, fit.lesson, sensitivity_shift(sensitivity), self._refiner())
        if isinstance(picture, Image):
            labels, confidence = predictor.flat(Plane.of(picture))
        else:
            labels, confidence = predictor.volume(Stack.of(picture, fit.lesson.cut))
        return Prediction(labels, confidence, fit.lesson.judge.presence(torch.stack(predictor.presence), fit.classes))

    def pace(self, fit: Fit) -> Pace:
        """On a CPU, photos are predicted side by side. On a GPU they are encoded together first."""
        scale = fit.lesson.scale

        def foresee(pictures: Sequence[Picture]) -> None:
            planes = [Plane.of(picture) for picture in pictures if isinstance(picture, Image)]
            tiled = [(plane, plane.tiling(scale).tiles) for plane in planes]  # Tiles make batches of their own.
            self.viewer.foresee([Cutout.of(plane, scale, tiles[0]) for plane, tiles in tiled if len(tiles) == 1])

        lanes = self.viewer.lanes
        return Pace(each=lanes.each, at_once=lanes.at_once) if lanes else Pace(self._encoder.runtime.batch, foresee)

    def suggest(self, pictures: Sequence[Callable[[], Picture]], n: int) -> list[int]:
        """Indices of the `n` pictures to label first."""
        return choose_pictures(self.viewer, pictures, n)

    def _refiner(self) -> Refiner | None:
        return Refiner(self.viewer, self.model, self._sam) if self._sam else None
