"""Taking each input from its file to its outputs, with the disk's work beside the model's."""

import errno
import json
import logging
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.exports import export
from fewseg.formats.labels import read_edited
from fewseg.formats.pictures import mask_suffix, read_mask, read_picture, write_mask
from fewseg.formats.raster import decoding
from fewseg.formats.sources import Source
from fewseg.formats.suffixes import DETACHED_HEADERS, suffix_of
from fewseg.inference.digests import digest
from fewseg.inference.folder import MASKS, OVERLAYS, OutFolder, draft_name
from fewseg.inference.ledger import Entry, Ledger
from fewseg.outputs.measurements import Result, Status, measure, scale_of, xyz_axes
from fewseg.outputs.overlays import draw_overlay, encode_jpeg
from fewseg.outputs.tables import object_rows
from fewseg.types import Image, Picture, Prediction

LARGE_PIXELS = 30_000_000
"""Two pictures above this size are never in memory together."""

_PIXELS_AT_ONCE = 130_000_000
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """What became of an input, and whether an earlier run had already seen to it."""

    source: Source
    result: Result
    reused: bool = False


@dataclass(frozen=True)
class Correction:
    """Labels that the user gave an input. `apply` lays them over its prediction, and `stamp` changes when they do."""

    stamp: str
    apply: Callable[[Picture, Prediction], Prediction]


def _in_turn(function: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
    yield from map(function, items)


@dataclass(frozen=True)
class Pace:
    """How a model is quickest on many pictures.

    Attributes:
        group, foresee: It is shown up to so many together before it predicts each.
        each, at_once: A `map` that predicts photos side by side, and how many of them it holds.
    """

    group: int = 1
    foresee: Callable[[Sequence[Picture]], None] = lambda _: None
    each: Callable[[Callable[[Any], Any], Iterable[Any]], Generator[Any, None, None]] = _in_turn
    at_once: int = 1


@dataclass(eq=False)
class _Work:
    """An input on its way. `edited` says that the mask on disk is the user's, and so stays."""

    source: Source
    stamp: str
    picture: Picture
    mask: str
    edited: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Batch:
    """What all the inputs of a run share. `stamp` is a hash of all that decides a result, but for the input."""

    predict: Callable[[Picture], Prediction]
    classes: Mapping[int, str]
    folder: OutFolder
    ledger: Ledger
    stamp: str
    formats: Sequence[str]
    channels: Sequence[int] | None
    pixel_size: float | None
    corrections: Mapping[str, Correction] = field(default_factory=dict)
    pace: Pace = field(default_factory=Pace)

    def run(self, sources: Sequence[Source]) -> Generator[Outcome, None, None]:
        """Yield each source's outcome, in order. Only a full disk or an interrupt stops it early.

        While the model works, one thread writes the picture before and reads the one after, or the next group. It takes
        its jobs in order, so the model is never further ahead of the disk than by the photos that `pace` holds.
        """
        with ThreadPoolExecutor(1, thread_name_prefix="fewseg-files") as files:
            writing: Future[Outcome] | None = None
            for light, works in groupby(self._read_ahead(sources, files), self._is_light):
                with closing((self.pace.each if light else _in_turn)(self._predict, works)) as predictions:
                    for predicted in predictions:
                        previous, writing = writing, files.submit(self._finish, predicted)
                        del predicted  # A large one must be gone before the next is read.
                        if previous:
                            yield previous.result()
            if writing:
                yield writing.result()

    def recall(self, source: Source) -> Result | None:
        """The result that `run` would reuse for the source, if any."""
        entry = self.ledger.get(source)
        with suppress(InputError, OSError):
            if entry and entry.stamp == self._stamp(source) and self._stands(entry):
                return entry.result
        return None

    def fail(self, source: Source, reason: str) -> Outcome:
        """Give the source up, as `run` does one that cannot be read."""
        return self._finish(_failure(source, InputError(f"{source.name}: {reason}")))

    def _stamp(self, source: Source) -> str:
        stamp = digest(self.stamp, source.name, _content_digest(source))
        correction = self.corrections.get(source.name)
        return digest(stamp, correction.stamp) if correction else stamp

    def _read_ahead(self, sources: Sequence[Source], files: Executor) -> Iterator[_Work | Outcome]:
        unread = deque(sources)
        reading: Future[deque[_Work | Outcome]] | None = None
        while reading or unread:
            group = (reading or files.submit(self._read_group, unread)).result()
            reading = files.submit(self._read_group, unread) if unread and not _is_large(group) else None
            self._foresee(group)
            while group:
                yield group.popleft()

    def _is_light(self, work: _Work | Outcome) -> bool:
        """Whether to predict it beside others. A scan's slices or a large picture's tiles fill the cores anyway."""
        most = min(LARGE_PIXELS, _PIXELS_AT_ONCE // self.pace.at_once)
        return isinstance(work, Outcome) or (isinstance(work.picture, Image) and math.prod(work.picture.shape) <= most)

    def _read_group(self, unread: deque[Source]) -> deque[_Work | Outcome]:
        group: deque[_Work | Outcome] = deque()
        while unread and len(group) < self.pace.group and not _is_large(group):
            group.append(self._read(unread.popleft()))
        return group

    def _foresee(self, group: Iterable[_Work | Outcome]) -> None:
        pictures = [work.picture for work in group if isinstance(work, _Work) and not work.edited]
        if len(pictures) > 1:
            with suppress(Exception):  # It comes again when the picture at fault is predicted, and fails that alone.
                self.pace.foresee(pictures)

    def _read(self, source: Source) -> _Work | Outcome:
        try:
            stamp = self._stamp(source)
            entry = self.ledger.get(source)
            if entry and entry.stamp == stamp and self._stands(entry):
                return Outcome(source, entry.result, reused=True)
            if entry and entry.result.name != source.name and not self.folder.overwrite:
                self._check_vacated(entry, source)
            picture = read_picture(source, channels=self.channels)
            mask = f"{MASKS}/{source.stem}{mask_suffix(source, picture)}"
            edited = not self.folder.may_write(mask)
            if edited and entry:
                self._check_ids(entry)
            return _Work(source, stamp, picture, mask, edited)
        except Exception as error:
            return _failure(source, error)

    def _stands(self, entry: Entry) -> bool:
        """Whether the entry still describes the folder, and covers what this run asks for."""
        return (
            set(self.formats) <= set(entry.formats)
            and all((self.folder.root / name).is_file() for name in entry.files)
            and digest(self.folder.root / entry.mask) == entry.mask_digest
            and entry.result.status == ("done" if self.folder.may_write(entry.mask) else "edited")
        )

    def _check_vacated(self, entry: Entry, source: Source) -> None:
        """Refuse to take the place of another input of the same stem, which an earlier run was given."""
        if (mask := self.folder.root / entry.mask).exists():
            raise InputError(
                f"{source.name}: Its results would replace those of {entry.result.name}, such as {mask}. "
                "Give both inputs in one run, use another --out, or pass --overwrite."
            )

    def _check_ids(self, entry: Entry) -> None:
        """Refuse an edited mask whose ids have passed to other classes, as when a class is added before them."""
        before = {finding.class_id: finding.name for finding in entry.result.findings}
        if any(name in before.values() and before.get(key) != name for key, name in self.classes.items()):
            raise InputError(
                f"{self.folder.root / entry.mask} was edited while the classes had other ids, and is kept. To go on "
                f"using it, give the examples a classes.json with {json.dumps(before, ensure_ascii=False)}. "
                "Delete it, or pass --overwrite, to get a new mask."
            )

    def _predict(self, work: _Work | Outcome) -> tuple[_Work, Prediction] | Outcome:
        if isinstance(work, Outcome):
            return work
        try:
            if work.edited:
                return work, self._users_mask(work)
            prediction, correction = self.predict(work.picture), self.corrections.get(work.source.name)
            return work, correction.apply(work.picture, prediction) if correction else prediction
        except Exception as error:
            return _failure(work.source, error)

    def _users_mask(self, work: _Work) -> Prediction:
        """The mask on disk, so that the tables and exports describe it."""
        try:
            labels = read_edited(self.folder.root / work.mask, work.source, work.picture, self.classes)
        except InputError as error:
            raise InputError(
                f"{error} It was edited, so it is kept. Delete it, or pass --overwrite, to get a new mask."
            ) from error
        return Prediction(labels, np.broadcast_to(np.float16(1), labels.shape), {})

    def _finish(self, predicted: tuple[_Work, Prediction] | Outcome) -> Outcome:
        if isinstance(predicted, Outcome):
            outcome = predicted
        else:
            try:
                outcome = self._write(*predicted)
            except Exception as error:
                outcome = _failure(predicted[0].source, error)
        entry = self.ledger.get(outcome.source) if outcome.result.status == "failed" else None
        if entry and entry.result.name == outcome.source.name:
            self._withdraw(entry, keep=())
        return outcome

    def _write(self, work: _Work, prediction: Prediction) -> Outcome:
        source = work.source
        overlay = f"{OVERLAYS}/{source.stem}.jpg"
        with self.folder.writing(overlay) as draft:
            draft.write_bytes(encode_jpeg(draw_overlay(work.picture, prediction.labels, self.classes)))
        picture = work.picture = _without_values(work.picture)
        if not work.edited:
            with self.folder.writing(work.mask) as draft:
                write_mask(draft, prediction.labels, source, picture)
        exported, message = self._export(work, prediction)
        files = [work.mask, overlay, *exported]
        if earlier := self.ledger.get(source):
            self._withdraw(earlier, keep=files)

        scale, axes = scale_of(picture, pixel_size=self.pixel_size), xyz_axes(picture)
        measured = measure(prediction, self.classes, scale)
        status: Status = "incomplete" if message else "edited" if work.edited else "done"
        result = Result(source.name, status, tuple(finding for finding, _ in measured), overlay, message)
        entry = Entry(work.stamp, work.mask, digest(self.folder.root / work.mask), files, list(self.formats), result)
        objects = (row for pair in measured for row in object_rows(source.name, *pair, scale=scale, axes=axes))
        self.ledger.put(source, entry, objects)
        return Outcome(source, result)

    def _export(self, work: _Work, prediction: Prediction) -> tuple[list[str], str]:
        """The names of the exported files, and what stood in the way of any others."""
        drafted = replace(work.source, stem=draft_name(work.source.stem))
        names, problems = [], []
        for format in self.formats:
            try:
                for draft in export(format, self.folder.root, drafted, work.picture, prediction, self.classes):
                    names.append(self.folder.publish(draft))
            except InputError as error:
                problems.append(str(error))
        return names, " ".join(problems)

    def _withdraw(self, entry: Entry, *, keep: Sequence[str]) -> None:
        """Delete what an earlier run wrote for the input, so that nothing outdated passes for a result."""
        for name in set(entry.files) - set(keep):
            self.folder.withdraw(name)


def _is_large(group: Iterable[_Work | Outcome]) -> bool:
    return sum(math.prod(work.picture.shape) for work in group if isinstance(work, _Work)) > LARGE_PIXELS


def _without_values(picture: Picture) -> Picture:
    """The picture's grid, in no memory. Masks and exports need no more of it, and a large one's need the room."""
    blank = np.broadcast_to(np.uint8(0), picture.shape)
    return replace(picture, pixels=blank) if isinstance(picture, Image) else replace(picture, voxels=blank)


def _content_digest(source: Source) -> str:
    """A hash of the input's files. A detached header may name any others for its voxels, so those are read."""
    voxels = read_mask(source).values.T if suffix_of(source.paths[0]) in DETACHED_HEADERS else None
    with decoding(source.name):
        return digest(source.paths, voxels)


def _failure(source: Source, error: Exception) -> Outcome:
    """One input's failure. A full disk is no fault of the input, and is raised again."""
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        raise error
    _log.debug("%s failed", source.name, exc_info=error)
    message = str(error) if isinstance(error, InputError) else f"{source.name}: {type(error).__name__}: {error}"
    return Outcome(source, Result(source.name, "failed", message=message))
