"""Silencing a library's warnings, from any thread."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_silence = ExitStack()
_within = 0


@contextmanager
def quietly() -> Iterator[None]:
    """The filters are the whole process's, so the first thread to come sets them and the last to go restores them."""
    global _within
    with _lock:
        if not _within:
            _silence.enter_context(warnings.catch_warnings(action="ignore"))
        _within += 1
    try:
        yield
    finally:
        with _lock:
            _within -= 1
            if not _within:
                _silence.close()
