"""All that decides a run's results, but for the inputs. Any process that has it makes the same masks."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version

from fewseg.errors import InputError
from fewseg.formats.exports import check_format
from fewseg.formats.sources import Source
from fewseg.inference.batch import Batch, Correction
from fewseg.inference.digests import digest
from fewseg.inference.engines import AnyEngine
from fewseg.inference.folder import TASK, OutFolder
from fewseg.inference.ledger import Ledger
from fewseg.inference.segmenter import Segmenter, check_sensitivity, fit_task, pace_of
from fewseg.inference.task import Task, examples_digest, load_task, save_task


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    task: Task
    formats: Sequence[str]
    sensitivity: float
    pixel_size: float | None
    corrections: Mapping[str, Correction] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, object]:
        return {"sensitivity": self.sensitivity, "pixel_size": self.pixel_size, "channels": self.task.channels}

    def terms(self, engine: AnyEngine) -> dict[str, str]:
        """Hashes that two runs share if they are after the same results, by what to call a difference."""
        return {
            "other examples, --task, --channels or --unlabelled": digest(_material(self.task), dict(self.task.fitted)),
            "another --quality, --model or version of fewseg": digest(version("fewseg"), engine.fingerprint),
            "another --sensitivity, --pixel-size or --format": digest(self.sensitivity, self.pixel_size, self.formats),
        }

    def fitted(self, engine: AnyEngine, unlabelled: Sequence[Source], folder: OutFolder | None) -> "Recipe":
        """With the task fitted by this engine. The folder's own is reused if nothing has changed, and else replaced."""
        wanted = self.task
        fitted = wanted if wanted.fingerprint == engine.fingerprint else None
        if not fitted and folder and folder.is_ours(TASK):
            with suppress(InputError):  # A later version of fewseg wrote it.
                kept = load_task(folder.root / TASK)
                if kept.fingerprint == engine.fingerprint and _material(kept) == _material(wanted):
                    return replace(self, task=replace(kept, examples=wanted.examples, model=wanted.model))
        fitted = fitted or fit_task(wanted, engine, unlabelled)
        if folder:
            with folder.writing(TASK) as draft:
                save_task(fitted, draft)
        return replace(self, task=fitted)

    def batch(self, segmenter: Segmenter, folder: OutFolder) -> Batch:
        """`segmenter` is that of the fitted task."""
        task = self.task
        return Batch(
            predict=partial(segmenter.predict, sensitivity=self.sensitivity),
            pace=pace_of(segmenter),
            classes=segmenter.classes,
            folder=folder,
            ledger=Ledger(folder.root),
            stamp=digest(
                version("fewseg"), task.fingerprint, dict(segmenter.classes), dict(task.fitted), self.settings
            ),
            formats=self.formats,
            channels=task.channels,
            pixel_size=self.pixel_size,
            corrections=self.corrections,
        )


def check_options(*, formats: Sequence[str], sensitivity: float, pixel_size: float | None) -> None:
    check_sensitivity(sensitivity)
    for format in formats:
        check_format(format)
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise InputError(f"The pixel size is {pixel_size}. Give the millimetres across one pixel, such as 0.25.")


def _material(task: Task) -> object:
    """What a fit is made from."""
    return examples_digest(task.examples), task.channels, task.unlabelled
