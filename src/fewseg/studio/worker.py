"""The one thread that runs the model: what the user waits for first, then the visible pictures, then the rest."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from fewseg.errors import InputError
from fewseg.studio.board import Board, Card, Outlook, Phase
from fewseg.studio.labelling import Labelling
from fewseg.studio.model import Model
from fewseg.studio.project import Project
from fewseg.studio.sureness import sureness
from fewseg.types import Prediction

Answer = TypeVar("Answer")

_SUGGESTIONS = 5
_SUGGEST_AFTER = (16, 64, 300)
"""Suggestions are renewed when so many pictures are encoded, and no more often: they would move under the pointer."""
_WHOLES_KEPT = 2
_REST_SECONDS = 2.0
_CLOSING_SECONDS = 10.0

_log = logging.getLogger(__name__)


class _InterruptedError(Exception):
    """The work in hand is no longer wanted."""


def describe_error(error: Exception) -> str:
    _log.debug("The studio met an error", exc_info=error)
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


class Worker:
    """Keeps the board's predictions in step with the examples.

    Attributes:
        generation: The number of the current fit; 0 while there is none.
        problem: Why there is no model, or no fit of the examples.
    """

    def __init__(self, project: Project, labelling: Labelling, board: Board) -> None:
        self._project, self._labelling, self._board = project, labelling, board
        cards = list(board.cards.values())
        self._cards = [cards[index] for index in np.random.default_rng(0).permutation(len(cards))]
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="fewseg-model", daemon=True)
        self._urgent: deque[Callable[[], None]] = deque()
        self._model: Model | None = None
        self._wanted: Sequence[Card] = ()
        self._focus: Card | None = None
        self._wholes: deque[tuple[Card, Prediction]] = deque(maxlen=_WHOLES_KEPT)
        self._outdated, self._closing, self._answering, self._holds = True, False, False, 0
        self._quiet_until = 0.0
        self._fits = self._encoded = 0
        self._phase: Phase = "loading"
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
            with self._telling():
                self._closing = True
            self._thread.join(_CLOSING_SECONDS)

    @contextmanager
    def _telling(self) -> Iterator[None]:
        with self._changed:
            yield
            self._changed.notify()

    def examples_changed(self) -> None:
        with self._telling():
            self._outdated = True

    def prefer(self, focus: Card | None, visible: Sequence[Card]) -> None:
        """`focus` is being edited."""
        with self._telling():
            self._focus, self._wanted = focus, [focus, *visible] if focus else visible

    def rest(self) -> None:
        """Start no background work for a moment, or until the next question."""
        self._quiet_until = time.monotonic() + _REST_SECONDS

    @contextmanager
    def held(self) -> Iterator[None]:
        """Leave the cores to other work. Questions are still answered."""
        with self._telling():
            self._holds += 1
        try:
            yield
        finally:
            with self._telling():
                self._holds -= 1

    def ask(self, question: Callable[[Model], Answer]) -> "Future[Answer]":
        """Put a question to the model ahead of all background work."""
        future: Future[Answer] = Future()

        def answer() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    if self._model is None:
                        raise InputError(self.problem)
                    future.set_result(question(self._model))
                except Exception as error:
                    future.set_exception(error)

        with self._telling():
            self._urgent.append(answer)
        return future

    def whole(self, card: Card) -> Prediction | None:
        """The current prediction of a picture that is being edited, once there is one."""
        return next((prediction for owner, prediction in self._wholes if owner is card), None)

    def progress(self) -> dict[str, object]:
        readable = [card for card in self._cards if not card.error]
        done = sum(card.generation == self.generation if self.generation else card.encoded for card in readable)
        phase = self._phase
        if self._model and self._outdated and self._project.has_examples:
            phase = "learning"
        elif phase == "ready" and done < len(readable):  # The thread is about to wake.
            phase = "predicting" if self.generation else "encoding"
        return {"phase": phase, "done": done, "total": len(readable), "problem": self.problem}

    def _run(self) -> None:
        try:
            self._model = Model(self._project.options, self._pause)
        except Exception as error:
            self._phase, self.problem = "failed", describe_error(error)
            _log.error("%s", self.problem)
        while not self._closing:
            try:
                self._pause()
                self._step()
            except _InterruptedError:
                continue

    def _pause(self) -> None:
        """Between any two steps of the model's work: answer questions, and wait while the cores are wanted."""
        while not self._answering:
            with self._changed:
                if self._closing:
                    raise _InterruptedError
                if not self._urgent:
                    if not self._holds and time.monotonic() >= self._quiet_until:
                        break
                    self._changed.wait(None if self._holds else self._quiet_until - time.monotonic())
                    continue
            self._answering, self._quiet_until = True, 0.0
            self._urgent.popleft()()
            self._answering = False
        if self._outdated and self._phase == "predicting" and not self._answering:
            self._phase = "learning"
            raise _InterruptedError

    def _step(self) -> None:
        with self._changed:
            card = self._next() if self._model else None
            if self._model is None or not (card or self._outdated):
                self._phase = "ready" if self._model else "failed"
                self._changed.wait_for(lambda: self._urgent or self._closing or self._has_work())
                return
        if self._outdated or card is None:
            return self._learn(self._model)
        try:
            (self._predict if self.generation else self._encode)(self._model, card)
        except _InterruptedError:
            raise
        except Exception as error:
            self._board.set_error(card, describe_error(error))
        if not self.generation:
            self._suggest(self._model)

    def _has_work(self) -> bool:
        return self._model is not None and (self._outdated or self._next() is not None)

    def _next(self) -> Card | None:
        """After the wanted ones, that with the oldest prediction, so that none waits for ever."""
        focus = self._focus
        if not self.generation:
            return next((card for card in (focus, *self._cards) if card and not (card.encoded or card.error)), None)
        if focus and not focus.error and focus.outlook and len(focus.outlook.shares) > 1 and not self.whole(focus):
            return focus
        due = [card for card in (*self._wanted, *self._cards) if card.generation != self.generation and not card.error]
        return due[0] if due and due[0] in self._wanted else min(due, key=lambda card: card.generation, default=None)

    def _learn(self, model: Model) -> None:
        """A fit is never given up for a newer one, or a quick user would get none at all."""
        self._phase, self._outdated = "learning", False
        project, problem = self._project, ""
        try:
            if project.has_examples:
                model.learn(project.read_examples(), project.inputs)
            else:
                model.forget()
        except _InterruptedError:
            raise
        except Exception as error:
            if self._outdated:  # Its files changed while they were read.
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
        model.encode(card.item.id, self._labelling.picture(card.item))
        card.encoded = True
        self._encoded += 1

    def _suggest(self, model: Model) -> None:
        if self._encoded in _SUGGEST_AFTER or (self._encoded < _SUGGEST_AFTER[-1] and self._next() is None):
            self.suggestions = model.suggest(_SUGGESTIONS)

    def _predict(self, model: Model, card: Card) -> None:
        self._phase, was_focus = "predicting", card is self._focus
        picture = self._labelling.picture(card.item)
        prediction = model.predict(picture)
        slices = self._labelling.peek(card.item, picture).slices
        planes = slices.upright(prediction.labels)
        shares = [np.count_nonzero(plane) / plane.size for plane in planes]
        shown = int(np.argmax(shares)) if any(shares) else len(shares) // 2
        card.outlook = Outlook(self.generation, sureness(prediction), shares, slices.thumbnail(shown, planes[shown]))
        if was_focus or card is self._focus:
            self._wholes.append((card, prediction))
        self._board.changed(card)
