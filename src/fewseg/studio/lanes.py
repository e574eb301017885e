"""Threads that predict photos side by side.

Once a photo is encoded, what remains is many small operations, which torch spreads poorly over cores. A core for each
photo is a third quicker on two.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch

from fewseg.formats.sources import Source
from fewseg.formats.suffixes import kind_of

_MOST = 4
_LIGHT_BYTES = 10_000_000


class Lanes(ThreadPoolExecutor):
    def __init__(self) -> None:
        cores = torch.get_num_threads()
        self.count = min(cores, _MOST)
        super().__init__(self.count, thread_name_prefix="fewseg-lane")
        together = threading.Barrier(self.count)

        def narrow(_: int) -> None:
            torch.get_num_threads()  # A thread takes the process's setting on its first call, and later keeps its own.
            torch.set_num_threads(1)
            together.wait()

        list(self.map(narrow, range(self.count)))
        torch.set_num_threads(cores)


def is_light(source: Source) -> bool:
    """Whether a picture is likely small enough to be in memory beside others."""
    path = source.paths[0]
    try:
        return kind_of(path) in ("photo", "tiff") and path.stat().st_size < _LIGHT_BYTES
    except OSError:
        return False
