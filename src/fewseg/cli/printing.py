"""Messages and the progress bar. They go to stderr, so that stdout holds only results."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console

_STYLES = {logging.WARNING: "yellow", logging.ERROR: "red"}
_SECONDS_BEHIND_ESTIMATE = 3600
_SHARDS_NAMED = 20

_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str, *, style: str | None = None) -> None:
    _console.print(message, style=style)


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), style=_STYLES.get(record.levelno))


@contextmanager
def messages() -> Iterator[None]:
    """Print what fewseg logs."""
    log, printer = logging.getLogger("fewseg"), _Printer()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(printer)
    try:
        yield
    finally:
        log.removeHandler(printer)
        log.setLevel(level)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, int], None]]:
    """Yield a `progress` function for `fewseg.segment`. Reused inputs are left out, or they would skew the time."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    bar = Progress(
        *("Segmenting", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"),
        console=_console,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=_SECONDS_BEHIND_ESTIMATE,
        disable=not _console.is_terminal,
    )
    task = bar.add_task("")

    def show(finished: int, reused: int, total: int) -> None:
        if not finished:
            bar.reset(task, total=total)
            bar.start()
        bar.update(task, completed=finished - reused, total=total - reused)

    try:
        yield show
    finally:
        bar.stop()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def awaiting(shards: Sequence[int]) -> str:
    named = ", ".join(map(str, shards[:_SHARDS_NAMED])) + (", ..." if len(shards) > _SHARDS_NAMED else "")
    return f"The tables and the report wait for {counted(len(shards), 'more shard')}: {named}"


def expectation(iou: float | None) -> str:
    if iou is None:
        return "Label more examples to get an estimate of the IoU."
    return f"Expect an IoU of about {iou:.0%} on pictures like the examples."
