"""`fewseg.segment`: from examples and a folder of inputs to a folder of results."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from fewseg.errors import InputError
from fewseg.formats.labels import IgnoreLabel
from fewseg.formats.sources import Source
from fewseg.inference.batch import Correction, Outcome
from fewseg.inference.digests import digest
from fewseg.inference.engines import AnyEngine, model_folder, open_engine
from fewseg.inference.folder import TASK, OutFolder
from fewseg.inference.gathering import REPORT, gather, gathered_files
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
from fewseg.inference.recipe import Recipe, check_options
from fewseg.inference.segmenter import Segmenter, find_unlabelled, read_and_note
from fewseg.inference.shards import Shard, forget_shards, parse_shard
from fewseg.inference.summary import Progress, Summary, tally
from fewseg.inference.task import Task, load_task, with_model

__all__ = ["Selection", "Summary", "segment"]

_CLASSES = "classes.json"

_log = logging.getLogger(__name__)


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
    model: StrPath | None = None,
    formats: str | Iterable[str] = (),
    overwrite: bool = False,
    sensitivity: float = 0.5,
    pixel_size: float | None = None,
    unlabelled: Paths | None = "inputs",
    ignore_label: IgnoreLabel = "auto",
    channels: Sequence[int] | None = None,
    device: str = "auto",
    cache: bool = True,
    shard: str | tuple[int, int] | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Write a mask for each input, with measurements and a report. Run again, it does only what is left or changed.

    Args:
        inputs: Files and folders of images or scans.
        out: The folder for the results.
        examples: A folder or annotation file, or `Example(image, labels)` items.
        task: A `.fewseg` file, in place of `examples`.
        quality: `fast` or `best`. By default the task's own, or `fast`.
        model: The folder of a checkpoint from `fewseg train`, in place of the default model.
        formats: Exports to write beside the masks, such as `coco`.
        overwrite: Replace files in `out` that were edited or that fewseg did not write.
        sensitivity: Between 0 and 1. Raise it if you would rather have a false alarm than a miss.
        pixel_size: Millimetres across a pixel, for areas.
        unlabelled: Where the fit samples unlabelled pictures: `inputs`, `none`, or files and folders.
        ignore_label: As in `Segmenter.fit`, like `channels`, `device` and `cache`.
        shard: `"I/N"` or `(I, N)`, with I counted from 0: do every Nth input. The last shard to end merges them all.
        ray: Work on a Ray cluster: its head's `HOST:PORT`, `auto` for this machine's, or `local` to start one.
        progress: Called with the number of inputs finished, how many of those were reused, and the total.

    Raises:
        InputError: Nothing could start. A bad input raises nothing, and is listed in the summary.
    """
    formats = sorted({formats} if isinstance(formats, str) else set(formats))
    check_options(formats=formats, sensitivity=sensitivity, pixel_size=pixel_size)
    if (examples is None) == (task is None):
        raise InputError("Give either --examples, a folder of labelled images, or --task, a file from `fewseg fit`.")
    if task is not None and ignore_label != "auto":
        raise InputError("A task's labels are already read. Give --ignore-label to `fewseg fit` instead.")
    if shard is not None and ray is not None:
        raise InputError("Give either --shard, for one job of an array, or --ray, which shares out all the inputs.")
    checkpoint = model_folder(model, quality)
    part = None if shard is None else parse_shard(shard)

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
    wanted = with_model(wanted, quality=quality, model=checkpoint)
    wanted = replace(wanted, channels=tuple(channels or ()) or wanted.channels)
    if unlabelled != "inputs":
        places = [] if unlabelled is None or not others else [str(path.resolve()) for path in as_paths(unlabelled)]
        wanted = replace(wanted, unlabelled=digest(places), fingerprint="")
    recipe = Recipe(
        task=wanted, formats=formats, sensitivity=sensitivity, pixel_size=pixel_size, corrections=selection.corrections
    )
    keeps_task = task is None or as_paths(task)[0].resolve() != (folder.root / TASK).resolve()
    run = _Run(folder, recipe, sources, others, keeps_task, device, cache, progress or (lambda *_: None))
    return run.whole(ray) if part is None else run.shard(*part)


@dataclass(frozen=True)
class _Run:
    """A run whose arguments are checked. `keeps_task` is false where the folder's `task.fewseg` is the one given."""

    folder: OutFolder
    recipe: Recipe
    sources: Sequence[Source]
    unlabelled: Sequence[Source]
    keeps_task: bool
    device: str
    cache: bool
    progress: Progress

    def whole(self, ray: str | None) -> Summary:
        """Do all the inputs, in this process or on Ray."""
        self._require_files()
        with ExitStack() as claim, ExitStack() as stack:  # Ray's workers are gone before the drafts are swept.
            if ray is not None:
                from fewseg.inference.cluster import connected

                stack.enter_context(connected(ray))
            engine = self._open_engine()
            claim.enter_context(self.folder.claimed())
            forget_shards(self.folder)
            recipe = self._fit(engine)
            segmenter = Segmenter(recipe.task, engine)
            if ray is None:
                outcomes = recipe.batch(segmenter, self.folder).run(self.sources)
            else:
                from fewseg.inference.workers import run_on_ray

                outcomes = run_on_ray(recipe, self.folder, self.sources, device=self.device, cache=self.cache)
            summary = Summary(self.folder.root / REPORT, segmenter.expected_iou)
            tallied = tally(stack.enter_context(closing(outcomes)), summary, len(self.sources), self.progress)
            self._gather(recipe, tallied, recipe.formats, engine, summary)
        return summary

    def shard(self, index: int, count: int) -> Summary:
        """Do one share of the inputs, and gather all shares if it is the last to end."""
        engine = self._open_engine()
        with ExitStack() as stack:
            shard = Shard(index, count, self.folder, self.sources, stack)
            with shard.starting(self.recipe.terms(engine), self.recipe.formats):
                self._require_files()  # Not sooner, as another shard may be replacing them.
                recipe = self._fit(engine)
            segmenter = Segmenter(recipe.task, engine)
            batch = recipe.batch(segmenter, self.folder)
            summary = Summary(self.folder.root / REPORT, segmenter.expected_iou)
            outcomes = stack.enter_context(closing(batch.run(shard.sources)))
            with shard.ending(batch, tally(outcomes, summary, len(shard.sources), self.progress)) as awaited:
                summary.awaited.extend(awaited)
                if not awaited:
                    failed = self._gather(recipe, shard.merged(batch), shard.formats, engine, summary)
                    _log.info("All shards are merged: %d done, %d failed.", len(self.sources) - failed, failed)
        return summary

    def _require_files(self) -> None:
        for name in (_CLASSES, *gathered_files(self.recipe.formats), *([TASK] if self.keeps_task else [])):
            self.folder.require(name)

    def _open_engine(self) -> AnyEngine:
        task = self.recipe.task
        return open_engine(quality=task.quality, model=task.model, device=self.device, cache=self.cache)

    def _fit(self, engine: AnyEngine) -> Recipe:
        recipe = self.recipe.fitted(engine, self.unlabelled, self.folder if self.keeps_task else None)
        self.folder.write_json(_CLASSES, dict(recipe.task.examples.classes))
        return recipe

    def _gather(
        self, recipe: Recipe, outcomes: Iterable[Outcome], formats: Sequence[str], engine: AnyEngine, summary: Summary
    ) -> int:
        """Returns the number of inputs that failed."""
        iou, model = summary.expected_iou, engine.describe()
        return gather(
            self.folder, recipe, self.sources, outcomes, formats=formats, expected_iou=iou, model=model
        ).failed
