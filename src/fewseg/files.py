"""Writing files so that a kill or a full disk never leaves half of one."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".partial-"
STATE = ".fewseg"
"""A folder that holds one of this name is fewseg's own, and no search of the folder around it enters it."""


def own_folders(folder: Path) -> list[Path]:
    """The folders of results or of studio labels in `folder`, itself included."""
    return [state.parent for state in folder.rglob(STATE)]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, with the extensions of `path`, and move it onto `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL_PREFIX + secrets.token_hex(6) + "".join(path.suffixes[-2:])[-32:])
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
