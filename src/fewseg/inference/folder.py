"""The output folder, in which fewseg replaces only what it wrote itself.

A file is written as a hidden draft beside its place, and then renamed. Before that, an empty receipt is left, named
by the hash of the file's place and content. So whenever a run is killed, each file of fewseg's has a receipt, and a
file without one was made or edited by someone else.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewseg.errors import InputError
from fewseg.files import PARTIAL_PREFIX, STATE
from fewseg.formats.exports import FORMATS
from fewseg.inference.digests import digest
from fewseg.inference.locks import Locks
from fewseg.outputs.tables import open_text

TASK = "task.fewseg"
MASKS = "masks"
OVERLAYS = "overlays"
SUBFOLDERS = (MASKS, OVERLAYS, *FORMATS)


def draft_name(name: str) -> str:
    """The hidden name under which to write what `OutFolder.publish` will call `name`."""
    folders, slash, leaf = name.rpartition("/")
    return f"{folders}{slash}{PARTIAL_PREFIX}{leaf}"


class OutFolder:
    """An output folder. Names are POSIX paths relative to `root`."""

    def __init__(self, root: Path, *, overwrite: bool) -> None:
        self.root = root
        self.overwrite = overwrite
        self._receipts = root / STATE / "receipts"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, keep other runs out of it, and clear away the drafts of this run and of killed ones."""
        with Locks(self.root).whole():
            try:
                yield
            finally:
                self.sweep()

    def is_ours(self, name: str) -> bool:
        """Whether the file is there, just as fewseg wrote it."""
        return (self.root / name).is_file() and self._receipt(name, self.root / name).exists()

    def may_write(self, name: str) -> bool:
        return self.overwrite or not (self.root / name).exists() or self.is_ours(name)

    def require(self, name: str) -> None:
        """Raise an `InputError` if writing the file would destroy someone's work."""
        if not self.may_write(name):
            raise InputError(
                f"{self.root / name} was edited, or was not written by fewseg. "
                "Move it, use another --out, or replace it with --overwrite."
            )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a draft to write, and publish it on success."""
        draft = self.root / draft_name(name)
        draft.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        self.publish(draft)

    def write_json(self, name: str, content: object) -> None:
        with self.writing(name) as draft, open_text(draft, "w") as stream:
            stream.write(json.dumps(content, indent=2, ensure_ascii=False) + "\n")

    def publish(self, draft: Path) -> str:
        """Give a draft its real name, which is returned, unless someone's work is in the way."""
        target = draft.with_name(draft.name.removeprefix(PARTIAL_PREFIX))
        name = target.relative_to(self.root).as_posix()
        self.require(name)
        receipt = self._receipt(name, draft)
        outdated = self._receipt(name, target) if target.is_file() else receipt
        self._receipts.mkdir(parents=True, exist_ok=True)
        receipt.touch()
        draft.replace(target)
        if outdated != receipt:
            outdated.unlink(missing_ok=True)
        return name

    def withdraw(self, name: str) -> None:
        """Delete the file, unless it has been edited."""
        if self.is_ours(name):
            receipt = self._receipt(name, self.root / name)
            (self.root / name).unlink()
            receipt.unlink()

    def _receipt(self, name: str, content: Path) -> Path:
        return self._receipts / digest(name, content)

    def sweep(self) -> None:
        """Delete all drafts, so only while nothing else writes to the folder."""
        for folder in ("", *(f"{name}/**/" for name in (STATE, *SUBFOLDERS))):
            for draft in list(self.root.glob(f"{folder}{PARTIAL_PREFIX}*")):
                draft.unlink()
