"""`fewseg.segment`: from examples and a folder of inputs to a folder of results."""

import json
import logging
import math
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from fewseg.errors import InputError
from fewseg.formats.exports import FOLDER_FILES, check_format, finish
from fewseg.formats.labels import IgnoreLabel
from fewseg.formats.sources import Source
from fewseg.inference.batch import Batch, Correction
from fewseg.inference.digests import digest
from fewseg.inference.folder import OutFolder
from fewseg.inference.inputs import (
    Examples,
    Paths,
    StrPath,
    as_examples,
    as_paths,
    check_apart,
    find_inputs,
    without_masks,
)
from fewseg.inference.ledger import Ledger
from fewseg.inference.segmenter import (
    Segmenter,
    check_sensitivity,
    find_unlabelled,
    fit_task,
    open_engine,
    read_and_note,
)
from fewseg.inference.task import Task, examples_digest, load_task, save_task
from fewseg.outputs.report import Report
from fewseg.outputs.tables import OBJECT_COLUMNS, RESULT_COLUMNS, open_text, result_rows, write_rows

if TYPE_CHECKING:
    from fewseg.inference.engine import Engine

_TASK = "task.fewseg"
_CLASSES = "classes.json"
_RESULTS = "results.csv"
_OBJECTS = "objects.csv"
_RUN = "run.json"
_REPORT = "report.html"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """What a run did. Inputs go by their names in `results.csv`.

    Attributes:
        report: The page of overlays.
        expected_iou: 0..1, from holding examples out. None if there are too few to tell.
        done: The inputs that have all their outputs.
        failed: Each of the others, with the reason.
        reused: Those of `done` that an earlier run had finished.
        edited: Those of `done` whose mask is the user's own, and was kept.
    """

    report: Path
    expected_iou: float | None
    done: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    reused: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Selection:
    """Inputs that are already found, as the studio's are, and the user's corrections to some, by name."""

    sources: Sequence[Source]
    corrections: Mapping[str, Correction] = field(default_factory=dict)


def segment(
    inputs: Paths | Selection,
    *,
    out: StrPath,
    examples: Examples | None = None,
    task: StrPath | None = None,
    quality: str | None = None,
    formats: str | Iterable[str] = (),
    overwrite: bool = False,
    sensitivity: float = 0.5,
    pixel_size: float | None = None,
    unlabelled: Paths | None = "inputs",
    ignore_label: IgnoreLabel = "auto",
    channels: Sequence[int] | None = None,
    device: str = "auto",
    cache: bool = True,
    progress: Callable[[int, int, int], None] | None = None,
) -> Summary:
    """Write a mask for each input, with measurements and a report. Run again, it does only what is left or changed.

    Args:
        inputs: Files and folders of images or scans.
        out: The folder for the results.
        examples: A folder or annotation file, or `Example(image, labels)` items.
        task: A `.fewseg` file, in place of `examples`.
        quality: `fast` or `best`. By default the task's own, or `fast`.
        formats: Exports to write beside the masks, such as `coco`.
        overwrite: Replace files in `out` that were edited or that fewseg did not write.
        sensitivity: Between 0 and 1. Raise it if you would rather have a false alarm than a miss.
        pixel_size: Millimetres across a pixel, for areas.
        unlabelled: Where the fit samples unlabelled pictures: `inputs`, `none`, or files and folders.
        ignore_label: As in `Segmenter.fit`, like `channels`, `device` and `cache`.
        progress: Called with the number of inputs finished, how many of those were reused, and the total.

    Raises:
        InputError: Nothing could start. A bad input raises nothing, and is listed in the summary.
    """
    formats = sorted({formats} if isinstance(formats, str) else set(formats))
    _check_options(formats=formats, sensitivity=sensitivity, pixel_size=pixel_size)
    if (examples is None) == (task is None):
        raise InputError("Give either --examples, a folder of labelled images, or --task, a file from `fewseg fit`.")
    if task is not None and ignore_label != "auto":
        raise InputError("A task's labels are already read. Give --ignore-label to `fewseg fit` instead.")

    folder = OutFolder(as_paths(out)[0], overwrite=overwrite)
    given = [] if examples is None else as_examples(examples)
    apart = [folder.root, *([given] if isinstance(given, Path) else [])]
    selection = inputs if isinstance(inputs, Selection) else Selection(find_inputs(as_paths(inputs), apart=apart))
    sources = selection.sources
    check_apart(folder.root, sources=sources, examples=given)
    others = sources if unlabelled == "inputs" else find_unlabelled(unlabelled, apart=apart)

    if task is None:
        wanted = Task(read_and_note(given, ignore_label=ignore_label, channels=channels), "fast", None)
    else:
        wanted = load_task(as_paths(task)[0])
    sources = without_masks(sources, wanted.examples)
    wanted = replace(wanted, quality=quality or wanted.quality, channels=tuple(channels or ()) or wanted.channels)
    if unlabelled != "inputs":
        places = [] if unlabelled is None or not others else [str(path.resolve()) for path in as_paths(unlabelled)]
        wanted = replace(wanted, unlabelled=digest(places), fingerprint="")
    keeps_task = task is None or as_paths(task)[0].resolve() != (folder.root / _TASK).resolve()
    gathered = [name for format, name in FOLDER_FILES.items() if format in formats]
    for name in (_CLASSES, _RESULTS, _OBJECTS, _RUN, _REPORT, *gathered, *([_TASK] if keeps_task else [])):
        folder.require(name)

    engine = open_engine(quality=wanted.quality, device=device, cache=cache)
    with folder.claimed():
        fitted = _fit(wanted, engine, others, folder if keeps_task else None)
        segmenter = Segmenter(fitted, engine)
        _write_json(folder, _CLASSES, dict(segmenter.classes))
        settings = {"sensitivity": sensitivity, "pixel_size": pixel_size, "channels": fitted.channels}
        batch = Batch(
            predict=partial(segmenter.predict, sensitivity=sensitivity),
            classes=segmenter.classes,
            folder=folder,
            ledger=Ledger(folder.root),
            stamp=digest(version("fewseg"), engine.fingerprint, dict(segmenter.classes), dict(fitted.fitted), settings),
            formats=formats,
            channels=fitted.channels,
            pixel_size=pixel_size,
            corrections=selection.corrections,
        )
        summary, report = Summary(folder.root / _REPORT, segmenter.expected_iou), Report()
        _run(batch, sources, summary, report, progress or (lambda *_: None))
        _gather_exports(batch, sources)

        facts = {"fewseg": version("fewseg"), "quality": fitted.quality, **engine.describe()}
        _write_json(folder, _RUN, _run_record(facts, {**settings, "formats": formats}, fitted, summary))
        with folder.writing(_REPORT) as draft:
            report.write(
                draft, folder=folder.root, examples=fitted.examples, expected_iou=summary.expected_iou, facts=facts
            )
    return summary


def _check_options(*, formats: Sequence[str], sensitivity: float, pixel_size: float | None) -> None:
    check_sensitivity(sensitivity)
    for format in formats:
        check_format(format)
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise InputError(f"The pixel size is {pixel_size}. Give the millimetres across one pixel, such as 0.25.")


def _fit(wanted: Task, engine: "Engine", unlabelled: Sequence[Source], folder: OutFolder | None) -> Task:
    """The task, fitted by this engine. The folder's own is reused if nothing has changed, and else replaced."""

    def recipe(task: Task) -> object:
        return examples_digest(task.examples), task.channels, task.unlabelled

    fitted = wanted if wanted.fingerprint == engine.fingerprint else None
    if not fitted and folder and folder.is_ours(_TASK):
        with suppress(InputError):  # A later version of fewseg wrote it.
            kept = load_task(folder.root / _TASK)
            if kept.fingerprint == engine.fingerprint and recipe(kept) == recipe(wanted):
                return replace(kept, examples=wanted.examples)
    fitted = fitted or fit_task(wanted, engine, unlabelled)
    if folder:
        with folder.writing(_TASK) as draft:
            save_task(fitted, draft)
    return fitted


def _run(
    batch: Batch, sources: Sequence[Source], summary: Summary, report: Report, progress: Callable[[int, int, int], None]
) -> None:
    """Run the batch, and pass each outcome on to the tables, the summary and the report."""
    with (
        batch.folder.writing(_RESULTS) as results_draft,
        batch.folder.writing(_OBJECTS) as objects_draft,
        open_text(results_draft, "w") as results,
        open_text(objects_draft, "w") as objects,
        closing(batch.run(sources)) as outcomes,
    ):
        write_rows(results, [RESULT_COLUMNS])
        write_rows(objects, [OBJECT_COLUMNS])
        progress(0, 0, len(sources))
        for count, outcome in enumerate(outcomes, start=1):
            result = outcome.result
            report.add(result)
            write_rows(results, result_rows(result))
            if result.status != "failed":
                batch.ledger.copy_objects(outcome.source, objects)
            if result.message:
                _log.error("%s", result.message)
                summary.failed[result.name] = result.message
            else:
                summary.done.append(result.name)
            if outcome.reused:
                summary.reused.append(result.name)
            if result.status == "edited":
                _log.warning("The mask of %s is your own, so it is kept. --overwrite replaces it.", result.name)
                summary.edited.append(result.name)
            progress(count, len(summary.reused), len(sources))


def _gather_exports(batch: Batch, sources: Sequence[Source]) -> None:
    """Write the files for the whole folder: also those of an earlier run, or they would keep its outdated masks."""
    for format, name in FOLDER_FILES.items():
        if format in batch.formats or batch.folder.is_ours(name):
            with batch.folder.writing(name) as draft:
                finish(format, draft, sources, batch.classes)


def _run_record(
    facts: Mapping[str, str], settings: Mapping[str, object], task: Task, summary: Summary
) -> dict[str, object]:
    """What it takes to repeat a run. Nothing in it comes from a file's header."""
    return {
        **facts,
        "fingerprint": task.fingerprint,
        "versions": {"python": platform.python_version(), "torch": version("torch"), "numpy": version("numpy")},
        "settings": settings,
        "examples": [item.name for item in task.examples.items],
        "classes": dict(task.examples.classes),
        "expected_iou": summary.expected_iou,
        "done": len(summary.done),
        "failed": len(summary.failed),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _write_json(folder: OutFolder, name: str, content: object) -> None:
    with folder.writing(name) as draft, open_text(draft, "w") as stream:
        stream.write(json.dumps(content, indent=2, ensure_ascii=False) + "\n")
