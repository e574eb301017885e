"""What has been done in an output folder: a small file an input, so that memory stays flat and runs resume."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TextIO

from fewseg.files import STATE, atomic
from fewseg.formats.sources import Source
from fewseg.inference.digests import digest
from fewseg.outputs.measurements import Finding, Result
from fewseg.outputs.tables import Row, open_text, write_rows


@dataclass(frozen=True)
class Entry:
    """One finished input.

    Attributes:
        stamp: A hash of the input, the task and the settings.
        mask: The mask's name in the output folder.
        mask_digest: A hash of the mask that `result` describes.
        files: The names of all that was written for the input.
    """

    stamp: str
    mask: str
    mask_digest: str
    files: list[str]
    formats: list[str]
    result: Result


def result_from(fields: dict[str, Any]) -> Result:
    """The reverse of `asdict`."""
    return Result(**{**fields, "findings": tuple(Finding(**each) for each in fields["findings"])})


class Ledger:
    """Each file is a line of JSON, the entry, and then the input's rows of `objects.csv`."""

    def __init__(self, out: Path) -> None:
        self._folder = out / STATE / "ledger"

    def put(self, source: Source, entry: Entry, objects: Iterable[Row]) -> None:
        with atomic(self._path(source)) as partial, open_text(partial, "w") as stream:
            stream.write(json.dumps(asdict(entry)) + "\n")
            write_rows(stream, objects)

    def get(self, source: Source) -> Entry | None:
        """The input's entry, or None if it is missing or damaged."""
        try:
            with open_text(self._path(source), "r") as stream:
                fields = json.loads(stream.readline())
            return Entry(**{**fields, "result": result_from(fields["result"])})
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def copy_objects(self, source: Source, target: TextIO) -> None:
        with open_text(self._path(source), "r") as stream:
            stream.readline()
            shutil.copyfileobj(stream, target)

    def _path(self, source: Source) -> Path:
        return self._folder / digest(source.stem)
