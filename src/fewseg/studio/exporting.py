"""An export: a run of `fewseg segment` with the studio's examples, in which the user's labels win."""

import threading
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from fewseg.errors import InputError
from fewseg.inference.batch import Correction
from fewseg.inference.digests import digest
from fewseg.inference.folder import OutFolder
from fewseg.inference.runner import Selection, segment
from fewseg.studio.labelling import Labelling, signed
from fewseg.studio.project import Item, Project
from fewseg.studio.slices import Slices
from fewseg.studio.store import UNTOUCHED
from fewseg.studio.worker import CLOSING_SECONDS, Worker, describe_error
from fewseg.types import Array, Picture, Prediction


@dataclass
class _Progress:
    """`outdated` says that a label or a class has changed since the export began."""

    phase: Literal["none", "running", "done", "stopped", "failed"] = "none"
    done: int = 0
    total: int = 0
    problems: list[str] = field(default_factory=list)
    outdated: bool = False


class _StoppedError(Exception):
    """The user stopped the export. The next one goes on from there."""


class Exporter:
    """Runs one export at a time, beside the server."""

    def __init__(self, project: Project, labelling: Labelling, worker: Worker) -> None:
        self._project, self._labelling, self._worker = project, labelling, worker
        self._progress = _Progress()
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def progress(self) -> dict[str, object]:
        return asdict(self._progress)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.stop()
            if self._thread:
                self._thread.join(CLOSING_SECONDS)

    def start(self, formats: Sequence[str], *, overwrite: bool) -> None:
        self._project.require_examples()
        with self._lock:
            if self._progress.phase == "running":
                raise InputError("An export is already running. Wait for it, or stop it.")
            self._progress = _Progress("running", total=len(self._project.inputs))
        self._stop.clear()
        self._thread = threading.Thread(target=self._run, args=(formats, overwrite), name="fewseg-export", daemon=True)
        self._thread.start()

    def labels_changed(self) -> None:
        self._progress.outdated = True

    def stop(self) -> None:
        self._stop.set()

    def write_archive(self, path: Path) -> None:
        """A ZIP file of what fewseg wrote into the output folder, and of nothing else that lies there."""
        folder = OutFolder(self._project.out, overwrite=False)
        names = sorted(file.relative_to(folder.root).as_posix() for file in folder.root.rglob("*"))
        names = [name for name in names if "/." not in f"/{name}"]
        with zipfile.ZipFile(path, "w") as archive:
            for name in filter(folder.is_ours, names):
                archive.write(folder.root / name, name.encode(errors="replace").decode())

    def _run(self, formats: Sequence[str], overwrite: bool) -> None:
        project, options, progress = self._project, self._project.options, self._progress
        try:
            if any(map(self._labelling.drafted, project.items)):  # The editor's fit completes them.
                self._worker.wait_for_fit()
            with self._worker.turns.held():
                summary = segment(
                    Selection(project.inputs, dict(self._corrections())),
                    examples=project.store.root,
                    out=project.out,
                    formats=formats,
                    overwrite=overwrite,
                    quality=options.quality,
                    channels=options.channels,
                    device=options.device,
                    cache=options.cache,
                    progress=self._advance,
                )
        except _StoppedError:
            progress.phase = "stopped"
        except Exception as error:
            progress.problems, progress.phase = [describe_error(error)], "failed"
        else:
            kept = [f"{name}: Its mask was edited in the output folder, and is kept." for name in summary.edited]
            progress.done, progress.problems = len(summary.done), [*summary.failed.values(), *kept]
            progress.phase = "done"

    def _advance(self, finished: int, _reused: int, _total: int) -> None:
        self._progress.done = finished
        if self._stop.is_set():
            raise _StoppedError

    def _corrections(self) -> Iterator[tuple[str, Correction]]:
        for item in self._project.items:
            if files := self._project.store.files(item.source.name, item.example):
                yield (
                    item.source.name,
                    Correction(digest([(file.name, file) for file in files]), partial(self._apply, item)),
                )

    def _apply(self, item: Item, picture: Picture, prediction: Prediction) -> Prediction:
        """What the editor shows: accepted labels over the prediction, and each draft completed."""
        self._labelling.check_unchanged(item, picture)
        opened = self._labelling.peek(item, picture)
        slices, given = opened.slices, opened.accepted != UNTOUCHED
        labels = np.where(given, opened.accepted, prediction.labels)
        for index in self._labelling.drafted(item):
            strokes = self._labelling.layers(item, opened, index).labels
            slices.upright(labels)[index] = self._completed(slices, index, strokes, prediction)
            slices.upright(given)[index] = strokes != UNTOUCHED
        presence = dict(prediction.presence)
        for key, name in self._project.store.classes.items():
            if (shown := bool((labels[given] == key).any())) or given.all():
                presence[name] = float(shown)
        return Prediction(labels, np.where(given, np.float16(1), prediction.confidence), presence)

    def _completed(self, slices: Slices, index: int, strokes: Array, prediction: Prediction) -> Array:
        completed = self._worker.ask(lambda model: model.propose(slices, index, signed(strokes), prediction)).result()
        return slices.upright(prediction.labels)[index] if completed is None else completed
