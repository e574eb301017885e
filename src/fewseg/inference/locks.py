"""Who may write to an output folder: one whole run, or any number of different shards.

A whole run holds the folder's lock throughout. A shard holds a lock of its own throughout, and the folder's only
while it starts and ends. The system frees the locks of a process that is killed.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from fewseg.errors import InputError
from fewseg.files import STATE

_FOREVER = -1
_GLANCE_SECONDS = 2
"""How long a starting shard waits for the folder's lock, which a run that is being turned away holds for a moment."""

_log = logging.getLogger(__name__)


class Locks:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._shards = root / STATE / "running"

    @contextmanager
    def whole(self) -> Iterator[None]:
        """Keep all other runs and shards out."""
        with self._folder(0):
            if self.any_shard():
                raise InputError(f"Shards are writing to {self._root}. Wait for them, or use another --out.")
            yield

    @contextmanager
    def turn(self, *, starting: bool) -> Iterator[None]:
        """Wait until no other shard is starting or ending. Only a starting one can find a whole run in its way."""
        path = self._root / STATE / "turn"
        lock = self._take(path, _GLANCE_SECONDS)
        if not lock:
            _log.info("Waiting for another shard, which is fitting or merging.")
        with ExitStack() as stack:
            while not lock:
                lock = self._take(path, _FOREVER)
            stack.callback(lock.release)
            stack.enter_context(self._folder(_GLANCE_SECONDS if starting else _FOREVER))
            yield

    def shard(self, index: int) -> BaseFileLock:
        """Take a shard's own lock, during its turn."""
        if lock := self._take(self._shards / str(index), 0):
            return lock
        raise InputError(f"Shard {index} is already writing to {self._root}. Give each job its own I in --shard I/N.")

    def any_shard(self) -> bool:
        """Whether a shard is running. Ask only while holding the folder's lock."""
        for path in self._shards.glob("[0-9]*"):
            if not (lock := self._take(path, 0)):
                return True
            lock.release()
        return False

    @contextmanager
    def _folder(self, seconds: float) -> Iterator[None]:
        if not (lock := self._take(self._root / STATE / "lock", seconds)):
            raise InputError(f"Another run is writing to {self._root}. Wait for it, or use another --out.")
        try:
            yield
        finally:
            lock.release()

    def _take(self, path: Path, seconds: float) -> BaseFileLock | None:
        return take_lock(path, seconds, out=self._root)


def take_lock(path: Path, seconds: float, *, out: Path) -> BaseFileLock | None:
    """The lock at `path` in the folder `out`, or None if another process holds it for longer than `seconds`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path, timeout=seconds)
        lock.acquire()
    except Timeout:
        return None
    except OSError as error:
        raise InputError(f"Cannot write to {out} ({error.strerror}). Use another --out.") from error
    return lock
