"""What a run tells its caller."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from fewseg.inference.batch import Outcome

Progress: TypeAlias = Callable[[int, int, int], None]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """What a run did. Inputs go by their names in `results.csv`, and a shard lists only its own.

    Attributes:
        report: The page of overlays. It is there unless shards are `awaited`.
        expected_iou: 0..1, from holding examples out. None if there are too few to tell.
        done: The inputs that have all their outputs.
        failed: Each of the others, with the reason.
        reused: Those of `done` that an earlier run had finished.
        edited: Those of `done` whose mask is the user's own, and was kept.
        awaited: The shards that have yet to finish. The last of them writes the tables and the report.
    """

    report: Path
    expected_iou: float | None
    done: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    reused: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    awaited: list[int] = field(default_factory=list)


def tally(outcomes: Iterable[Outcome], summary: Summary, total: int, progress: Progress) -> Iterator[Outcome]:
    """Pass the outcomes on, noting each in the summary, the log and the progress."""
    progress(0, 0, total)
    for count, outcome in enumerate(outcomes, start=1):
        yield outcome
        result = outcome.result
        if result.message:
            _log.error("%s", result.message)
            summary.failed[result.name] = result.message
        else:
            summary.done.append(result.name)
        if outcome.reused:
            summary.reused.append(result.name)
        if result.status == "edited":
            _log.warning("The mask of %s is your own, so it is kept. --overwrite replaces it.", result.name)
            summary.edited.append(result.name)
        progress(count, len(summary.reused), total)
