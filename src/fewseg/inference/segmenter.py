"""Fit once, predict many."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import IgnoreLabel, read_examples
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source, find_sources
from fewseg.inference.batch import Pace
from fewseg.inference.engines import AnyEngine, model_folder, open_engine
from fewseg.inference.inputs import Examples, Paths, StrPath, as_examples, as_paths, find_inputs, loaders, without_masks
from fewseg.inference.task import Task, load_task, save_task, with_model
from fewseg.types import Array, Example, ExampleSet, Image, Picture, Prediction, Volume

_log = logging.getLogger(__name__)


@runtime_checkable
class _Paced(Protocol):
    def pace(self, fit: Any) -> Pace: ...


class Segmenter:
    """What was learned from a few examples. Get one from `Segmenter.fit` or `Segmenter.load`."""

    def __init__(self, task: Task, engine: AnyEngine) -> None:
        self._task = task
        self._engine = engine
        self._fit = engine.restore(task.fitted, task.examples.classes)

    @classmethod
    def fit(
        cls,
        examples: Examples,
        *,
        unlabelled: Paths | None = None,
        quality: str | None = None,
        model: StrPath | None = None,
        ignore_label: IgnoreLabel = "auto",
        channels: Sequence[int] | None = None,
        device: str = "auto",
        cache: bool = True,
    ) -> Self:
        """Learn from examples.

        Args:
            examples: A folder or annotation file, or `Example(image, labels)` items.
            unlabelled: Files or folders of pictures like those to come. A few are sampled, always the same ones.
            quality: `fast`, the default, or `best`.
            model: The folder of a checkpoint from `fewseg train`, in place of the default model.
            ignore_label: The mask value that means unlabelled, or `none`. By default 255, unless it is the only class.
            channels: One to three channels to use, counted from 0. Needed past three; applies to RGB too.
            device: `auto`, `cpu`, `cuda` or `mps`.
            cache: Whether to keep the encoder's features on disk.

        Raises:
            InputError: The examples or an option cannot be used, or the weights cannot be had.
        """
        folder = model_folder(model, quality)
        given = as_examples(examples)
        labelled = read_and_note(given, ignore_label=ignore_label, channels=channels)
        sources = find_unlabelled(unlabelled, apart=[given] if isinstance(given, Path) else [])
        task = Task(labelled, quality or "fast", tuple(channels) if channels else None, model=folder)
        engine = open_engine(quality=task.quality, model=folder, device=device, cache=cache)
        return cls(fit_task(task, engine, sources), engine)

    @classmethod
    def load(cls, path: StrPath, *, model: StrPath | None = None, device: str = "auto", cache: bool = True) -> Self:
        """Read a `.fewseg` file. One that another model made is fitted again from the examples that it holds.

        `model` is a checkpoint's folder, where that has moved or the task had none.
        """
        task = with_model(load_task(as_paths(path)[0]), quality=None, model=model_folder(model, None))
        engine = open_engine(quality=task.quality, model=task.model, device=device, cache=cache)
        if task.fingerprint != engine.fingerprint:
            _log.warning("%s was fitted by another version of the model, and is fitted again from its examples.", path)
            task = fit_task(task, engine, [])
        return cls(task, engine)

    def save(self, path: StrPath) -> None:
        """Write a `.fewseg` file. It holds the example images themselves: share it only as you would share them."""
        save_task(self._task, as_paths(path)[0])

    @property
    def classes(self) -> Mapping[int, str]:
        """Id to name."""
        return self._task.examples.classes

    @property
    def expected_iou(self) -> float | None:
        """The IoU, 0..1, on examples that were held out in turn. None if there are too few to tell."""
        return self._fit.expected_iou

    def predict(self, image: StrPath | Array | Image | Volume, *, sensitivity: float = 0.5) -> Prediction:
        """Segment one picture.

        Args:
            image: A file, a folder of one DICOM series, an (H, W) or (H, W, 3) array, an `Image` or a `Volume`.
            sensitivity: Between 0 and 1. Raise it if you would rather have a false alarm than a miss.
        """
        check_sensitivity(sensitivity)
        return self._engine.predict(self._fit, self._picture(image), sensitivity=sensitivity)

    def _picture(self, image: StrPath | Array | Image | Volume) -> Picture:
        if isinstance(image, Image | Volume):
            return image
        if not isinstance(image, str | os.PathLike):
            return Image(np.asarray(image))
        sources = find_sources(as_paths(image))
        if len(sources) > 1:
            raise InputError(f"{image} holds {len(sources)} pictures. Pass one of them, or use fewseg.segment.")
        return read_picture(sources[0], channels=self._task.channels)


def pace_of(segmenter: Segmenter) -> Pace:
    engine = segmenter._engine
    return engine.pace(segmenter._fit) if isinstance(engine, _Paced) else Pace()


def read_and_note(
    examples: Path | Sequence[Example], *, ignore_label: IgnoreLabel, channels: Sequence[int] | None
) -> ExampleSet:
    """Read examples, and tell the user what the label rules decided."""
    labelled = read_examples(examples, ignore_label=ignore_label, channels=channels)
    for note in labelled.notes:
        _log.warning("%s", note)
    return labelled


def find_unlabelled(unlabelled: Paths | None, *, apart: Sequence[Path]) -> list[Source]:
    paths = [] if unlabelled is None or unlabelled == "none" else as_paths(unlabelled)
    return find_inputs(paths, apart=apart) if paths else []


def fit_task(task: Task, engine: AnyEngine, unlabelled: Sequence[Source]) -> Task:
    """The task with what `engine` learns from its examples."""
    _log.info("Learning %s from the examples.", ", ".join(task.examples.classes.values()))
    fit = engine.fit(task.examples, loaders(without_masks(unlabelled, task.examples), task.channels))
    return replace(task, fingerprint=engine.fingerprint, fitted=fit.to_arrays())


def check_sensitivity(sensitivity: float) -> None:
    if not 0 < sensitivity < 1:
        raise InputError(f"The sensitivity is {sensitivity}. Give a number between 0 and 1, such as 0.7.")
