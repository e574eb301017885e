"""The `.fewseg` file: a ZIP archive of `task.json` and `.npy` arrays, which runs no code when loaded."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.inference.digests import digest
from fewseg.types import Array, ExampleSet, Image, LabelMap, Volume

SUFFIX = ".fewseg"
VERSION = 1

_HEADER = "task.json"


@dataclass(frozen=True, eq=False)
class Task:
    """Examples, and what one engine learned from them.

    Attributes:
        channels: Those to read from each picture that has channels.
        unlabelled: A hash of where the unlabelled images came from.
        fingerprint: That of the engine which made `fitted`. Any other must fit the examples again.
        model: The folder of the checkpoint that stands in for the default model.
    """

    examples: ExampleSet
    quality: str
    channels: tuple[int, ...] | None
    unlabelled: str = ""
    fingerprint: str = ""
    fitted: Mapping[str, Array] = field(default_factory=dict)
    model: Path | None = None


def with_model(task: Task, *, quality: str | None, model: Path | None) -> Task:
    """The task for this quality or checkpoint if either is given, and else for its own."""
    if quality or model:
        return replace(task, quality=quality or "fast", model=model)
    if task.model and not task.model.is_dir():
        raise InputError(
            f"The task was fitted with the model in {task.model}, which is not there. "
            "Give its folder as --model, or --quality fast for the default model."
        )
    return task


def examples_digest(examples: ExampleSet) -> str:
    """A hash of all that a fit depends on in the examples, which their file names are not."""
    return digest(dict(examples.classes), [(_geometry(item), _pixels(item), item.labels) for item in examples.items])


def save_task(task: Task, path: Path) -> None:
    """Write the file. It replaces an older task, and no other kind of file."""
    if path.is_dir() or (path.exists() and path.suffix != SUFFIX):
        raise InputError(f"{path} exists and is not a task. Give a file name that ends in {SUFFIX}.")
    items = task.examples.items
    header = {
        "version": VERSION,
        "classes": dict(task.examples.classes),
        "examples": [{"name": item.name, **_geometry(item)} for item in items],
        "quality": task.quality,
        "model": task.model and str(task.model),
        "channels": task.channels,
        "fingerprint": task.fingerprint,
        "unlabelled": task.unlabelled,
        "fitted": list(task.fitted),
    }
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_HEADER, json.dumps(header, indent=1))
        for index, item in enumerate(items):
            _write(archive, f"examples/{index}/pixels", _pixels(item))
            _write(archive, f"examples/{index}/labels", item.labels)
        archive.compression = zipfile.ZIP_STORED  # Fitted floats deflate slowly and hardly at all.
        for name, array in task.fitted.items():
            _write(archive, f"fitted/{name}", array)


def load_task(path: Path) -> Task:
    """Read the file, or say in an `InputError` why it cannot be."""
    if not path.is_file():
        raise InputError(f"There is no task file {path}. Make one with `fewseg fit`.")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["version"] > VERSION:
                raise InputError(f"{path} has format version {header['version']}. Upgrade fewseg to read it.")
            items = tuple(_read_example(archive, index, entry) for index, entry in enumerate(header["examples"]))
            return Task(
                ExampleSet(items, {int(key): name for key, name in header["classes"].items()}),
                header["quality"],
                header["channels"] and tuple(header["channels"]),
                header["unlabelled"],
                header["fingerprint"],
                {name: _read(archive, f"fitted/{name}") for name in header["fitted"]},
                Path(header["model"]) if header.get("model") else None,
            )
    except (InputError, PermissionError):
        raise
    except Exception as error:  # Damage shows as any of the errors of zipfile, zlib, json and numpy.
        raise InputError(f"{path} is damaged or is not a task ({error}). Make it again with `fewseg fit`.") from error


def _pixels(item: LabelMap) -> Array:
    return item.picture.pixels if isinstance(item.picture, Image) else item.picture.voxels


def _geometry(item: LabelMap) -> dict[str, object]:
    picture = item.picture
    spacing = None if picture.spacing is None else [float(each) for each in picture.spacing]
    if isinstance(picture, Image):
        return {"kind": "image", "spacing": spacing}
    return {"kind": "volume", "spacing": spacing, "affine": None if picture.affine is None else picture.affine.tolist()}


def _read_example(archive: zipfile.ZipFile, index: int, entry: dict[str, Any]) -> LabelMap:
    pixels = _read(archive, f"examples/{index}/pixels")
    spacing = entry["spacing"] and tuple(entry["spacing"])
    picture = (
        Image(pixels, spacing)
        if entry["kind"] == "image"
        else Volume(pixels, entry["affine"] and np.array(entry["affine"]), spacing)
    )
    return LabelMap(entry["name"], picture, _read(archive, f"examples/{index}/labels"))


def _write(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
        np.lib.format.write_array(stream, array, allow_pickle=False)


def _read(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(f"{name}.npy") as stream:
        return np.lib.format.read_array(stream, allow_pickle=False)
