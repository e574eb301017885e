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
FOLDER_FILES = {"coco": "coco/annotations.json", "yolo": "yolo/data.yaml"}
"""The formats that have a file for all pictures together, and its place in the output folder."""


def export(
    format: str, out: Path, source: Source, picture: Picture, prediction: Prediction, classes: Mapping[int, str]
) -> list[Path]:
    """Write one picture's files under `out/format`, each atomically, and return their paths.

    Raises:
        InputError: The format cannot hold this kind of picture.
    """
    written: list[Path] = _module(format).export(Job(out / format, source, picture, prediction, classes))
    return written


def finish(format: str, path: Path, sources: Sequence[Source], classes: Mapping[int, str]) -> None:
    """Write one of the `FOLDER_FILES` to `path`, in the format's folder, from what `export` left for `sources`."""
    _module(format).finish(path, sources, classes)


def check_format(format: str) -> None:
    """Refuse a name that is not among `FORMATS`."""
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")


def _module(format: str) -> ModuleType:
    check_format(format)
    return import_module(f"{__name__}.{format.replace('-', '_')}")
