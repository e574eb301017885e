"""`--shard I/N`: separate processes that each take every Nth input, and meet only in the output folder.

The first to start leaves a plan, which the others must match. Each leaves a record of its outcomes when it ends, and
the one that completes the set merges them. Records outlast the merge, so that one shard can be run again alone.
"""

import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fewseg.errors import InputError
from fewseg.files import STATE, atomic
from fewseg.formats.sources import Source
from fewseg.inference.batch import Batch, Outcome
from fewseg.inference.digests import digest
from fewseg.inference.folder import OutFolder
from fewseg.inference.gathering import gathered_files, gathered_formats
from fewseg.inference.ledger import result_from
from fewseg.inference.locks import Locks
from fewseg.outputs.measurements import Result

_FOLDER = f"{STATE}/shards"

_log = logging.getLogger(__name__)


def parse_shard(shard: str | tuple[int, int]) -> tuple[int, int]:
    """I and N."""
    text = "/".join(map(str, shard)) if isinstance(shard, tuple | list) else str(shard)
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(
            f"--shard is {text!r}. Give I/N, with I counted from 0: four shards are 0/4, 1/4, 2/4 and 3/4."
        )
    return int(match[1]), int(match[2])


def forget_shards(folder: OutFolder) -> None:
    """Drop the plan and the records. The ledger still knows what is finished."""
    with suppress(FileNotFoundError):
        shutil.rmtree(folder.root / _FOLDER)


@dataclass(frozen=True)
class _Plan:
    """`terms` are what all shards must share, and `formats` those whose folder-wide file the merge owes."""

    terms: dict[str, str]
    formats: list[str]
    merged: bool = False


class Shard:
    """One shard's part in a run over `sources`. It starts with `starting`, and its lock is freed by `stack`."""

    def __init__(self, index: int, count: int, folder: OutFolder, sources: Sequence[Source], stack: ExitStack) -> None:
        self.sources = sources[index::count]
        self._index = index
        self._count = count
        self._folder = folder
        self._all = sources
        self._stack = stack
        self._locks = Locks(folder.root)
        self._state = folder.root / _FOLDER

    @property
    def formats(self) -> list[str]:
        """Those whose folder-wide file the merge writes."""
        return self._plan.formats

    @contextmanager
    def starting(self, terms: Mapping[str, str], formats: Sequence[str]) -> Iterator[None]:
        """Hold the folder for the fit, if this shard belongs with those there. Then take away any merged files."""
        terms = {
            "another N": str(self._count),
            "other inputs": digest([(source.name, source.stem) for source in self._all]),
            **terms,
        }
        with self._locks.turn(starting=True):
            earlier = self._read_plan()
            fresh = not earlier or earlier.terms != terms
            if fresh:
                self._check_free(earlier, terms)
            self._own = self._locks.shard(self._index)
            self._stack.callback(self._own.release)
            yield
            if fresh:
                forget_shards(self._folder)
            owed = earlier.formats if earlier and not earlier.merged else []
            self._write_plan(_Plan(terms, gathered_formats(self._folder, [*formats, *owed])))
            self._record(self._index).unlink(missing_ok=True)
            for name in gathered_files(self.formats):
                self._folder.withdraw(name)

    @contextmanager
    def ending(self, batch: Batch, outcomes: Iterable[Outcome]) -> Iterator[list[int]]:
        """Record the outcomes, and yield the shards that are still awaited. With none, the caller is to merge."""
        draft = self._record(self._index).with_suffix(".running")
        with draft.open("w", encoding="ascii") as stream:
            for outcome in outcomes:
                print(json.dumps([_glance(batch, outcome.source), asdict(outcome.result)]), file=stream)
        with self._locks.turn(starting=False):
            draft.replace(self._record(self._index))
            self._own.release()
            recorded = {path.name for path in self._state.iterdir()}
            awaited = [index for index in range(self._count) if self._record(index).name not in recorded]
            awaited = awaited or [index for index in range(self._count) if not self._stands(batch, index)]
            yield awaited
            if not awaited:
                self._write_plan(replace(self._plan, merged=True))
                self._folder.sweep()

    def merged(self, batch: Batch) -> Iterator[Outcome]:
        """The outcomes of all shards, in the order of a single run. A mask edited since is measured again."""
        careful = replace(batch, folder=OutFolder(self._folder.root, overwrite=False))
        places = [0] * self._count  # One file is open at a time, as there may be more shards than file handles.
        for position, source in enumerate(self._all):
            index = position % self._count
            with self._record(index).open("rb") as stream:
                stream.seek(places[index])
                glance, result = _parse(stream.readline())
                places[index] = stream.tell()
            if glance != _glance(batch, source) and _is_edited(batch, source):
                yield from careful.run([source])
            else:
                yield Outcome(source, result)

    def _check_free(self, earlier: _Plan | None, terms: Mapping[str, str]) -> None:
        """Refuse to start a new set of shards over one that is under way."""
        if earlier and not earlier.merged:
            differences = "; ".join(name for name, value in terms.items() if earlier.terms.get(name) != value)
            raise InputError(
                f"The shards in {self._folder.root} are not all finished, and were started with {differences}. "
                "Give every shard the same arguments, or use another --out. "
                f"To give those shards up, stop them and delete {self._state}."
            )
        if self._locks.any_shard():
            raise InputError(f"Other shards are writing to {self._folder.root}. Wait for them, or use another --out.")

    def _stands(self, batch: Batch, index: int) -> bool:
        """Whether a shard's record still describes its inputs and their outputs."""
        try:
            with self._record(index).open("rb") as stream:
                for source, line in zip(self._all[index :: self._count], stream, strict=True):
                    glance, result = _parse(line)
                    if glance == _glance(batch, source) or _is_edited(batch, source):
                        continue
                    if batch.recall(source) != result:
                        _log.warning(
                            "%s or its outputs changed after shard %d ended: run it again.", source.name, index
                        )
                        return False
        except (ValueError, KeyError, TypeError):
            _log.warning("The record of shard %d is damaged: run it again.", index)
            return False
        return True

    def _record(self, index: int) -> Path:
        return self._state / f"{index}.jsonl"

    def _read_plan(self) -> _Plan | None:
        try:
            return _Plan(**json.loads((self._state / "plan.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def _write_plan(self, plan: _Plan) -> None:
        self._plan = plan
        with atomic(self._state / "plan.json") as partial:
            partial.write_text(json.dumps(asdict(plan)), "ascii")


def _parse(line: bytes) -> tuple[str, Result]:
    glance, fields = json.loads(line)
    return glance, result_from(fields)


def _glance(batch: Batch, source: Source) -> str:
    """A hash of the sizes and dates of an input and its outputs, which spares the merge from reading them all."""
    entry = batch.ledger.get(source)
    marks: list[tuple[int, int]] = []
    for path in (*source.paths, *(batch.folder.root / name for name in (entry.files if entry else ()))):
        with suppress(OSError):
            status = path.stat()
            marks.append((status.st_size, status.st_mtime_ns))
    return digest(batch.stamp, marks)


def _is_edited(batch: Batch, source: Source) -> bool:
    entry = batch.ledger.get(source)
    return entry is not None and (batch.folder.root / entry.mask).is_file() and not batch.folder.is_ours(entry.mask)
