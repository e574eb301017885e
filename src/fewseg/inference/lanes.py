"""Threads that work side by side, each on one core.

Beside the encoder, the model is many small operations, which torch spreads poorly over cores. Their rounding also
depends on how they are spread, so a lane gives the same result on any number of cores.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch

Item = TypeVar("Item")
Done = TypeVar("Done")

_SPARE_JOBS = 2
"""So many wait beyond one for each lane, and keep the lanes busy while a slow job holds up the results."""


class _Thread(threading.local):
    """`unwanted` has an event for each map that the thread's job is within, which is set once that is given up."""

    is_lane = False
    unwanted: tuple[threading.Event, ...] = ()


_thread = _Thread()


class Lanes(ThreadPoolExecutor):
    def __init__(self, count: int) -> None:
        super().__init__(count, thread_name_prefix="fewseg-lane")
        self.count = count
        cores, together = torch.get_num_threads(), threading.Barrier(count)

        def narrow(_: int) -> None:
            torch.get_num_threads()  # A thread takes the process's setting on its first call, and later keeps its own.
            torch.set_num_threads(1)
            _thread.is_lane = True
            together.wait()

        list(self.map(narrow, range(count)))
        torch.set_num_threads(cores)

    def each(
        self, function: Callable[[Item], Done], items: Iterable[Item], pause: Callable[[], None] = lambda: None
    ) -> Generator[Done, None, None]:
        """As `map`, but it draws only a few items ahead, and `function` may call it in turn.

        `pause` is called before each item, and may block or raise. No job calls it, so waiting for one is safe.
        """
        outer, unwanted = _thread.unwanted, threading.Event()
        jobs: deque[_Job[Item, Done]] = deque()

        def run(item: Item) -> Done:
            before, _thread.unwanted = _thread.unwanted, (*outer, unwanted)
            try:
                return function(item)
            finally:
                _thread.unwanted = before

        def next_result() -> Done:
            for job in jobs if _thread.is_lane else ():  # A lane that only waited might wait for itself.
                if not jobs[0].future.done() and job.future.cancel():
                    job.future = Future()
                    job.future.set_result(run(job.item))
            return jobs.popleft().future.result()

        try:
            for item in items:
                if not outer:
                    pause()
                elif any(event.is_set() for event in outer):
                    raise CancelledError
                jobs.append(_Job(item, self.submit(run, item)))
                if len(jobs) >= self.count + _SPARE_JOBS:
                    yield next_result()
            while jobs:
                yield next_result()
        finally:
            unwanted.set()
            for job in jobs:
                job.future.cancel()


@dataclass
class _Job(Generic[Item, Done]):
    item: Item
    future: "Future[Done]"
