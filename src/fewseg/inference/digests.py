"""Telling by content whether something has changed."""

import hashlib
import json
from pathlib import Path

import numpy as np

from fewseg.types import Array


def digest(*parts: object) -> str:
    """A hash of plain data, in which arrays and files (as paths) count by their content."""
    return hashlib.sha256(json.dumps(parts, default=_content).encode()).hexdigest()


def _content(value: Array | Path) -> object:
    if isinstance(value, Path):
        with value.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    return value.dtype.str, value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
