"""Predictions in other tools' formats. Each format's module is imported when it is first asked for."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from fewseg.errors import InputError
from fewseg.formats.exports.job import Job
from fewseg.formats.sources import Source
from fewseg.types import Picture, Prediction

FORMATS = ("coco", "yolo", "labelme", "seg-nrrd", "dicom-seg", "confidence")
_WITH_FOLDER_FILE = ("coco", "yolo")


def export(
    format: str, out: Path, source: Source, picture: Picture, prediction: Prediction, classes: Mapping[int, str]
) -> list[Path]:
    """Write one picture's files under `out/format`, each atomically, and return their paths.

    Raises:
        InputError: The format cannot hold this kind of picture.
    """
    written: list[Path] = _module(format).export(Job(out / format, source, picture, prediction, classes))
    return written


def finish(format: str, out: Path, sources: Sequence[Source], classes: Mapping[int, str]) -> None:
    """Write the format's file for the whole folder, if it has one, from what `export` left on disk for `sources`."""
    if format in _WITH_FOLDER_FILE:
        _module(format).finish(out / format, sources, classes)


def _module(format: str) -> ModuleType:
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    return import_module(f"{__name__}.{format.replace('-', '_')}")
