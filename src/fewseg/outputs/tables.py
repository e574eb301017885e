"""`results.csv` and `objects.csv`."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, TextIO

from fewseg.outputs.measurements import Finding, Result, Scale
from fewseg.outputs.regions import Regions

Row = Sequence[str | int | float | None]

_SIZE = ("pixels", "area_mm2", "volume_ml")
RESULT_COLUMNS = (
    *("file", "status", "class_id", "class", *_SIZE),
    *("percent", "regions", "presence", "confidence", "message"),
)
OBJECT_COLUMNS = (
    *("file", "class_id", "class", "object", *_SIZE),
    *(f"{part}_{axis}" for part in ("centre", "min", "max") for axis in "xyz"),
)


def result_rows(result: Result) -> Iterator[Row]:
    """A row a class, or one row for a failed input."""
    if result.status == "failed":
        yield (result.name, result.status, *[None] * (len(RESULT_COLUMNS) - 3), result.message)
    for each in result.findings:
        sizes = (each.pixels, each.area_mm2, each.volume_ml, 100 * each.share, each.regions)
        verdict = (each.presence, each.confidence, result.message)
        yield (result.name, result.status, each.class_id, each.name, *sizes, *verdict)


def object_rows(name: str, finding: Finding, regions: Regions, *, scale: Scale, axes: Sequence[int]) -> Iterator[Row]:
    """A row a region. `axes` are the array axes of x, y and, in a volume, z."""
    no_z = [None] * (3 - len(axes))
    places = [values[:, axes] for values in (regions.centres, regions.lows, regions.highs)]
    for index, pixels in enumerate(regions.sizes.tolist()):
        size = scale.of(pixels)
        place = [value for values in places for value in values[index].tolist() + no_z]
        yield (name, finding.class_id, finding.name, index + 1, pixels, size.mm2, size.ml, *place)


def open_text(path: Path, mode: Literal["r", "w"]) -> TextIO:
    """A UTF-8 file that takes any file name as text, with the line ends left to the caller."""
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="")


def write_rows(stream: TextIO, rows: Iterable[Row]) -> None:
    """Write CSV in which no text can become a spreadsheet formula."""
    csv.writer(stream).writerows(map(_cell, row) for row in rows)


def _cell(value: str | int | float | None) -> str | int | None:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
