"""Threads that work side by side, each on one core.

Beside the encoder, the model is many small operations, which torch spreads poorly over cores. Their rounding also
depends on how they are spread, so a lane gives the same result on any number of cores.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Generic, TypeVar

import torch

Item = TypeVar("Item")
Done = TypeVar("Done")

_MOST = 8
_SPARE_JOBS = 2
"""So many wait beyond one for each lane, and keep the lanes busy while a slow job holds up the results."""


class _Thread(threading.local):
    """`unwanted` has an event for each map that the thread's job is within, which is set once that is given up."""

    is_lane = False
    unwanted: tuple[threading.Event, ...] = ()


_thread = _Thread()
_narrowing = threading.Lock()
"""Held while the setting that new threads take from torch is not the user's."""


def lane_count() -> int:
    """One for each thread that torch may use, up to a bound that memory sets."""
    with _narrowing:
        return min(torch.get_num_threads(), _MOST)


def go_on() -> None:
    """The pause of a caller that needs none."""


def between_steps(pause: Callable[[], None]) -> None:
    """Call `pause`, which may block or raise. A job, which another thread waits for, only ends if it is unwanted."""
    if not _thread.unwanted:
        pause()
    elif any(event.is_set() for event in _thread.unwanted):
        raise CancelledError


class _Job(Generic[Item, Done]):
    def __init__(self, function: Callable[[Item], Done], item: Item, unwanted: tuple[threading.Event, ...]) -> None:
        self._function, self._held, self._unwanted = function, [item], unwanted

    def run(self) -> Done:
        """It lets go of its item, because a job that was cancelled stays in the pool's queue."""
        before, _thread.unwanted = _thread.unwanted, self._unwanted
        try:
            return self._function(self._held.pop())
        finally:
            _thread.unwanted = before


class Lanes(ThreadPoolExecutor):
    def __init__(self, count: int) -> None:
        super().__init__(count, thread_name_prefix="fewseg-lane")
        self.count = count
        self.at_once = count + _SPARE_JOBS
        together = threading.Barrier(count)

        def narrow(_: int) -> None:
            torch.get_num_threads()  # A thread takes the process's setting on its first call, and later keeps its own.
            torch.set_num_threads(1)
            _thread.is_lane = True
            together.wait()

        with _narrowing:
            cores = torch.get_num_threads()
            try:
                list(self.map(narrow, range(count)))
            finally:
                together.abort()
                torch.set_num_threads(cores)

    def each(
        self, function: Callable[[Item], Done], items: Iterable[Item], pause: Callable[[], None] = go_on
    ) -> Generator[Done, None, None]:
        """As `map`, but it holds only `at_once` items, and `function` may call it in turn."""
        unwanted = (*_thread.unwanted, threading.Event())
        jobs: deque[tuple[_Job[Item, Done], Future[Done]]] = deque()

        def next_result() -> Done:
            for place in range(len(jobs) if _thread.is_lane else 0):  # A lane that only waited might wait for itself.
                job, future = jobs[place]
                if not jobs[0][1].done() and future.cancel():
                    jobs[place] = job, Future()
                    jobs[place][1].set_result(job.run())
            return jobs.popleft()[1].result()

        try:
            for item in items:
                between_steps(pause)
                jobs.append((job := _Job(function, item, unwanted), self.submit(job.run)))
                while len(jobs) >= self.at_once or (jobs and jobs[0][1].done()):
                    yield next_result()
            while jobs:
                yield next_result()
        finally:
            unwanted[-1].set()
            for _, future in jobs:
                future.cancel()
