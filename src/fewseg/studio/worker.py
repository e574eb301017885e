"""The background work: fitting, and then predicting the open picture, the visible ones, and the rest."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from itertools import takewhile

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.sources import Source
from fewseg.formats.suffixes import kind_of
from fewseg.lanes import Lanes
from fewseg.studio.board import Board, Card, Outlook, Phase
from fewseg.studio.labelling import Labelling
from fewseg.studio.model import Model
from fewseg.studio.project import Project
from fewseg.studio.sureness import sureness
from fewseg.studio.turns import Answer, Turns
from fewseg.types import Prediction

CLOSING_SECONDS = 10.0

_SUGGESTIONS = 5
_SUGGEST_AFTER = (16, 64, 300)
"""Suggestions are renewed when so many pictures are encoded, and no more often: they would move under the pointer."""
_WHOLES_KEPT = 2
_BYTES_AT_ONCE = 40_000_000
_PHOTOS_A_LANE = 5
"""Between two looks at what the user has scrolled to."""

_log = logging.getLogger(__name__)


class _InterruptedError(Exception):
    """The work in hand is no longer wanted."""


def describe_error(error: Exception) -> str:
    _log.debug("The studio met an error", exc_info=error)
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _is_light(source: Source, lanes: Lanes) -> bool:
    """Whether a picture is likely small enough to be in memory beside others."""
    path = source.paths[0]
    try:
        return kind_of(path) in ("photo", "tiff") and path.stat().st_size < _BYTES_AT_ONCE / max(4, lanes.count)
    except OSError:
        return False


class Worker:
    """Keeps the board's predictions in step with the examples, in a thread of its own.

    Attributes:
        generation: The number of the current fit; 0 while there is none.
        problem: Why there is no model, or no fit of the examples.
    """

    def __init__(self, project: Project, labelling: Labelling, board: Board) -> None:
        self._project, self._labelling, self._board = project, labelling, board
        cards = list(board.cards.values())
        self._cards = [cards[index] for index in np.random.default_rng(0).permutation(len(cards))]
        self._thread = threading.Thread(target=self._run, name="fewseg-model", daemon=True)
        self._model: Model | None = None
        self._wanted: Sequence[Card] = ()
        self._focus: Card | None = None
        self._wholes: deque[tuple[Card, Prediction]] = deque(maxlen=_WHOLES_KEPT)
        self._outdated, self._closing = project.has_examples, False
        self._fits = self._encoded = 0
        self._phase: Phase = "loading"
        self.turns = Turns(self._thread)
        self.generation = 0
        self.problem = ""
        self.suggestions: Sequence[str] = ()
        self.expected_iou: float | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        self._thread.start()
        try:
            yield
        finally:
            with self.turns.telling():
                self._closing = True
            self._thread.join(CLOSING_SECONDS)

    def examples_changed(self) -> None:
        with self.turns.telling():
            self._outdated = True

    def wait_for_fit(self) -> None:
        """Block until the model has been fitted to the examples as they now stand, or never will be."""
        self.turns.wait_for(
            lambda: self._closing or self._phase == "failed" or not (self._outdated or self._phase == "learning")
        )

    def prefer(self, focus: Card | None, visible: Sequence[Card]) -> None:
        """`focus` is being edited."""
        with self.turns.telling():
            self._focus, self._wanted = focus, [focus, *visible] if focus else visible

    def ask(self, question: Callable[[Model], Answer]) -> "Future[Answer]":
        """Put a question to the model ahead of all background work."""

        def answer() -> Answer:
            if self._model is None:
                raise InputError(self.problem)
            return question(self._model)

        return self.turns.ask(answer)

    def whole(self, card: Card) -> Prediction | None:
        """The current prediction of a picture that is being edited, once there is one."""
        return next((prediction for owner, prediction in list(self._wholes) if owner is card), None)

    def progress(self) -> dict[str, object]:
        outdated, phase, generation = self._outdated, self._phase, self.generation
        readable = [card for card in self._cards if not card.error]
        done = sum(card.generation == generation if generation else card.encoded for card in readable)
        if self._model and outdated:
            phase = "learning"
        elif phase == "ready" and done < len(readable):  # The thread is about to wake.
            phase = "predicting" if generation else "encoding"
        return {"phase": phase, "done": done, "total": len(readable), "problem": self.problem}

    def _run(self) -> None:
        with closing(self.turns):
            self._work()

    def _work(self) -> None:
        try:
            self._model = model = Model(self._project.options, self._pause)
        except Exception as error:
            with self.turns.telling():
                self.problem, self._phase = describe_error(error), "failed"
            _log.error("%s", self.problem)
            return self.turns.wait_for(lambda: self._closing)
        with Lanes(model.side_by_side) as lanes:  # Not the engine's own, which a pause must not hold up.
            while not self._closing:
                if self._outdated:
                    self._learn(model)
                    with self.turns.telling():
                        self._phase = "predicting" if self.generation else "encoding"
                elif not (due := self._due()):
                    self._phase = "ready"
                    self.turns.wait_for(lambda: self._closing or self._outdated or self._due())
                elif self.generation:
                    self._predict_some(model, due, lanes)
                else:
                    self._encode(model, due[0])

    def _pause(self) -> None:
        """Between any two steps of the model's background work."""
        if self._model and not self.turns.is_answering:
            self.turns.wait_for(lambda: self._closing or self.turns.is_free())
            if self._closing or (self._outdated and self._phase == "predicting"):
                raise _InterruptedError

    @contextmanager
    def _attempt(self, card: Card) -> Iterator[None]:
        try:
            yield
        except _InterruptedError:
            pass
        except Exception as error:
            self._board.set_error(card, describe_error(error))

    def _due(self) -> list[Card]:
        """What is left to do. After the wanted ones come the oldest predictions, so that none waits for ever."""
        focus = self._focus
        if not self.generation:
            return [card for card in (focus, *self._cards) if card and not (card.encoded or card.error)]
        ordered = dict.fromkeys((*self._wanted, *sorted(self._cards, key=lambda card: card.generation)))
        is_scan = focus and focus.outlook and len(focus.outlook.shares) > 1
        again = focus if focus and is_scan and not self.whole(focus) else None
        return [card for card in ordered if (card.generation != self.generation or card is again) and not card.error]

    def _learn(self, model: Model) -> None:
        """A fit is never given up for a newer one, or a quick user would get none at all."""
        with self.turns.telling():
            self._phase, self._outdated = "learning", False
        project, problem = self._project, ""
        try:
            if project.has_examples:
                model.learn(project.read_examples(), project.inputs)
            else:
                model.forget()
        except Exception as error:
            if self._outdated or self._closing:  # Its files may have changed while they were read.
                return
            model.forget()
            problem = describe_error(error)
        self._fits += 1
        self._wholes.clear()
        self.problem = problem
        self.generation, self.expected_iou = (self._fits, model.fit.expected_iou) if model.fit else (0, None)
        for card in self._cards:
            if card.outlook and not model.fit:
                card.outlook = None
                self._board.changed(card)

    def _encode(self, model: Model, card: Card) -> None:
        self._phase = "encoding"
        with self._attempt(card):
            self._pause()
            model.encode(card.item.id, self._labelling.picture(card.item))
            card.encoded = True
            self._encoded += 1
        if self._encoded in _SUGGEST_AFTER or (self._encoded < _SUGGEST_AFTER[-1] and not self._due()):
            self.suggestions = model.suggest(_SUGGESTIONS)

    def _predict_some(self, model: Model, due: Sequence[Card], lanes: Lanes) -> None:
        self._phase = "predicting"
        light = list(takewhile(lambda card: _is_light(card.item.source, lanes), due[: _PHOTOS_A_LANE * lanes.count]))
        if not (light and lanes.count > 1):
            return self._predict(model, due[0])
        left = set(light)

        def predict(card: Card) -> None:
            self._predict(model, card)
            with self.turns.telling():
                left.remove(card)

        for card in light:
            lanes.submit(predict, card)
        self.turns.wait_for(lambda: not left)

    def _predict(self, model: Model, card: Card) -> None:
        with self._attempt(card):
            self._pause()
            was_focus, picture = card is self._focus, self._labelling.picture(card.item)
            prediction = model.predict(picture)
            slices = self._labelling.peek(card.item, picture).slices
            planes = slices.upright(prediction.labels)
            shares = [np.count_nonzero(plane) / plane.size for plane in planes]
            shown = int(np.argmax(shares)) if any(shares) else len(shares) // 2
            if was_focus or card is self._focus:
                self._wholes.append((card, prediction))
            thumbnail = slices.thumbnail(shown, planes[shown])
            card.outlook = Outlook(self.generation, sureness(prediction), shares, thumbnail)
            self._board.changed(card)
