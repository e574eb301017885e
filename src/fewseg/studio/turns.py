"""Sharing the cores between background work and the questions that a user is waiting on."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

Answer = TypeVar("Answer")

_REST_SECONDS = 2.0


class Turns:
    """Questions are answered by one thread, the owner, between the steps of its own work or while it waits.

    Threads that help the owner finish the step that they are in, and then stand still.
    """

    def __init__(self, owner: threading.Thread) -> None:
        self._owner = owner
        self._changed = threading.Condition()
        self._questions: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._answering = False
        self._holds = 0
        self._closed = False
        self._resting_until = 0.0

    @contextmanager
    def telling(self) -> Iterator[None]:
        """Around any change that a waiting thread may care about."""
        with self._changed:
            yield
            self._changed.notify_all()

    @property
    def is_answering(self) -> bool:
        """Whether the calling thread is within a question."""
        return self._answering and threading.current_thread() is self._owner

    def ask(self, question: Callable[[], Answer]) -> "Future[Answer]":
        future: Future[Answer] = Future()
        with self.telling():
            if self._closed:
                future.cancel()
            else:
                self._questions.append((question, future))
        return future

    def close(self) -> None:
        """For the owner to call as it ends. Questions are cancelled from then on, so that nobody waits for ever."""
        with self.telling():
            self._closed = True
            while self._questions:
                self._questions.pop()[1].cancel()

    def rest(self) -> None:
        """Keep background work back for a moment, or until the next question."""
        self._resting_until = time.monotonic() + _REST_SECONDS

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep background work back. Questions are still answered."""
        with self.telling():
            self._holds += 1
        try:
            yield
        finally:
            with self.telling():
                self._holds -= 1

    def is_free(self) -> bool:
        """Whether background work may go on."""
        return not (self._questions or self._answering or self._holds) and time.monotonic() >= self._resting_until

    def wait_for(self, condition: Callable[[], object]) -> None:
        """Block until the condition holds. The owner answers questions first, and meanwhile."""
        is_owner = threading.current_thread() is self._owner
        while True:
            with self._changed:
                if not (is_owner and self._questions):
                    rest = self._resting_until - time.monotonic()
                    if condition():
                        return
                    self._changed.wait(rest if rest > 0 else None)
                    continue
                self._answering, self._resting_until = True, 0.0
            question, future = self._questions.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(question())
                except Exception as error:
                    future.set_exception(error)
            with self.telling():
                self._answering = False
