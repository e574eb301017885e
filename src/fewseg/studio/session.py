"""All that a page can ask of an open folder, apart from HTTP."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.exports import FORMATS
from fewseg.formats.palette import class_colour
from fewseg.inference.task import Task
from fewseg.studio.board import Board, Card
from fewseg.studio.exporting import Exporter
from fewseg.studio.labelling import Labelling, Layers, Opened, signed
from fewseg.studio.model import Model
from fewseg.studio.project import Project
from fewseg.studio.runs import from_runs, to_runs
from fewseg.studio.store import UNTOUCHED
from fewseg.studio.worker import Worker
from fewseg.types import Array

_THUMBNAILS_AT_ONCE = 2


class NotFoundError(InputError):
    """The page asked for a picture or a slice that the folder does not have."""


class Session:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.labelling = Labelling(project)
        self.board = Board([Card(item, bool(self.labelling.drafted(item))) for item in project.items])
        self.worker = Worker(project, self.labelling, self.board)
        self.exporter = Exporter(project, self.labelling, self.worker)
        self._decoding = threading.Semaphore(_THUMBNAILS_AT_ONCE)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.worker.running(), self.exporter.running():
            yield

    def card(self, key: str) -> Card:
        if key not in self.board.cards:
            raise NotFoundError("That image has been changed, or is no longer in the folder.")
        return self.board.cards[key]

    def sync(self, *, session: str, revision: int, focus: str | None, visible: Sequence[str]) -> dict[str, object]:
        """Hear what a page shows, and tell it what has changed."""
        project, worker, cards = self.project, self.worker, self.board.cards
        worker.prefer(cards.get(focus or ""), [cards[key] for key in visible if key in cards])
        return {
            "folder": project.folder.name,
            "labels": str(project.store.root),
            "out": str(project.out),
            "notes": project.notes,
            "formats": FORMATS,
            "classes": [
                {"id": key, "name": name, "colour": class_colour(key)} for key, name in project.store.classes.items()
            ],
            "progress": worker.progress(),
            "generation": worker.generation,
            "expectedIou": worker.expected_iou,
            "suggestions": worker.suggestions,
            "export": self.exporter.progress(),
            **self.board.since(session, revision),
        }

    def open(self, card: Card, index: int = 0) -> Opened:
        """A file that was unreadable is tried again."""
        try:
            opened = self.labelling.open(card.item)
        except InputError as error:
            self.board.set_error(card, str(error))
            raise
        if not 0 <= index < len(opened.slices):
            raise NotFoundError(f"{card.item.source.name} has no slice {index + 1}. Reload the page.")
        return opened

    def describe(self, card: Card) -> dict[str, object]:
        opened = self.open(card)
        self.board.set_error(card, "")
        return {
            **opened.slices.describe(),
            "accepted": _labelled(opened),
            "drafted": self.labelling.drafted(card.item),
            "shares": card.outlook.shares if card.outlook else [],
        }

    def thumbnail(self, card: Card) -> bytes:
        """The user's labels if there are any, else the prediction, else the bare picture."""
        item, outlook, revision = card.item, card.outlook, card.revision
        if outlook and not (item.example or card.drafted):
            return outlook.thumbnail
        if thumbnail := card.thumbnail:
            return thumbnail
        try:
            with self._decoding:
                opened = self.labelling.peek(item, self.labelling.picture(item))
        except InputError as error:
            self.board.set_error(card, str(error))
            raise
        if slices := self.labelling.drafted(item) or _labelled(opened):
            index = slices[len(slices) // 2]
            thumbnail = opened.slices.thumbnail(index, signed(self.labelling.layers(item, opened, index).labels))
        else:
            thumbnail = opened.slices.thumbnail(len(opened.slices) // 2)
        if card.revision == revision:
            card.thumbnail = thumbnail
        return thumbnail

    def layers(self, card: Card, index: int) -> dict[str, object]:
        layers = self.labelling.layers(card.item, self.open(card, index), index)
        return {"labels": to_runs(layers.labels), "accepted": to_runs(layers.accepted), "version": layers.version}

    def save(self, card: Card, index: int, *, labels: Sequence[int], accepted: Sequence[int], replaces: str) -> str:
        """Returns the plane's new version."""
        opened = self.open(card, index)
        layers = Layers(self._decode(labels, opened), self._decode(accepted, opened))
        if self.labelling.save(card.item, index, layers, replaces=replaces):
            self.worker.examples_changed()
        self._relabelled(card)
        return layers.version

    def propose(self, card: Card, index: int, strokes: Sequence[int] | None) -> "Future[list[int] | None]":
        """The model's mask for a plane, completed from `strokes` if there are any."""
        opened = self.open(card, index)
        given = None if strokes is None else signed(self._decode(strokes, opened))

        def question(model: Model) -> list[int] | None:
            labels = model.propose(opened.slices, index, given, self.worker.whole(card))
            known = np.isin(np.arange(UNTOUCHED + 1), list(self.project.store.classes))  # The fit may be a step behind.
            return None if labels is None else to_runs(labels * known[labels])

        return self.worker.ask(question)

    def expect_stroke(self, card: Card, index: int) -> None:
        """Use the time that a stroke takes to draw: encode its plane, and then leave the cores free."""
        slices = self.open(card, index).slices

        def prepare(model: Model) -> None:
            model.prepare(slices, index)
            self.worker.turns.rest()

        self.worker.ask(prepare)

    def task(self) -> Task:
        """The examples as they now stand, and their fit."""
        examples = self.project.read_examples()
        return self.worker.ask(lambda model: model.task(examples, self.project.inputs)).result()

    def add_class(self, name: str) -> int:
        key = self.labelling.add_class(name)
        self.exporter.labels_changed()
        return key

    def rename_class(self, key: int, name: str, *, was: str) -> None:
        self.labelling.rename_class(key, name, was=was)
        self.exporter.labels_changed()

    def delete_class(self, key: int, *, was: str) -> None:
        labelled = [card for card in self.board.cards.values() if card.item.example or card.drafted]
        try:
            self.labelling.delete_class(key, was=was)
        finally:
            self.worker.examples_changed()
            for card in labelled:
                self._relabelled(card)

    def _relabelled(self, card: Card) -> None:
        card.drafted, card.thumbnail = bool(self.labelling.drafted(card.item)), None
        self.board.changed(card)
        self.exporter.labels_changed()

    def _decode(self, runs: Sequence[int], opened: Opened) -> Array:
        return from_runs(runs, opened.slices.shape, {0, UNTOUCHED, *self.project.store.classes})


def _labelled(opened: Opened) -> list[int]:
    """The slices that have accepted labels."""
    return [index for index, plane in enumerate(opened.slices.upright(opened.accepted)) if plane.min() != UNTOUCHED]
