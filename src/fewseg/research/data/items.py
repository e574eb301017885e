"""A data set as pictures, and its division into what training sees and what is scored."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source
from fewseg.inference.digests import digest
from fewseg.ops.display import to_rgb
from fewseg.types import Array, Image

_HASHED = 300


class Labelled(NamedTuple):
    """(H, W, 3) `uint8` pixels, and (H, W) `int16` labels: 0, a class id or `UNLABELLED`."""

    rgb: Array
    labels: Array


@dataclass(frozen=True, eq=False)
class Item:
    """A photo, or a slice of a scan.

    Attributes:
        name: Unique in its data set.
        group: The patient, lesion or scene. No group is on both sides of a split, or of an episode.
        classes: The picture's image-level labels.
    """

    name: str
    group: str
    classes: frozenset[int]
    load: Callable[[], Labelled]


@dataclass(frozen=True, eq=False)
class Pool:
    """One side of a split: its classes, the pictures whose masks may be read, and those whose masks may not."""

    classes: tuple[int, ...]
    annotated: Sequence[Item]
    auxiliary: Sequence[Item] = ()

    @cached_property
    def showing(self) -> Mapping[int, Sequence[Item]]:
        """The annotated pictures of each class."""
        return {each: [item for item in self.annotated if each in item.classes] for each in self.classes}

    @cached_property
    def groups(self) -> frozenset[str]:
        """Short hashes of the groups' names, which may identify patients."""
        return frozenset(digest(item.group)[:10] for item in (*self.annotated, *self.auxiliary))

    def fingerprint(self) -> str:
        """A hash of the annotated pictures' names and classes, and of the content of up to a few hundred."""
        contents = []
        for item in self.annotated[:: 1 + len(self.annotated) // _HASHED]:
            with suppress(InputError):
                contents.append(digest(*item.load()))
        return digest([(item.name, sorted(item.classes)) for item in self.annotated], contents)

    @cached_property
    def tagged(self) -> Mapping[int, Sequence[Item]]:
        """The auxiliary pictures of each class."""
        return {each: [item for item in self.auxiliary if each in item.classes] for each in self.classes}


@dataclass(frozen=True, eq=False)
class Split:
    """A fold. Where `scans` is set, the test pool's annotated pictures are all the slices of its scans, in order."""

    names: Mapping[int, str]
    train: Pool
    test: Pool
    scans: bool = False


@dataclass(frozen=True, eq=False)
class Photos:
    """Labelled photos, divided by their publisher or by group."""

    names: Mapping[int, str]
    train: Sequence[Item]
    test: Sequence[Item]


def shuffled(names: Iterable[str]) -> list[str]:
    """An order that looks random, and depends on nothing but the names."""
    return sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="backslashreplace")).digest())


def large_classes(labels: Array, least_area: int) -> frozenset[int]:
    areas = np.bincount(labels.clip(0).ravel())
    return frozenset(np.flatnonzero(areas >= least_area).tolist()) - {0}


def source_of(path: Path) -> Source:
    return Source((path,), str(path), path.stem)


def labelled_photo(image: Source, read_labels: Callable[[], Array]) -> Labelled:
    picture, labels = read_picture(image), read_labels()
    if not isinstance(picture, Image):
        raise InputError(f"{image.name} is a scan, and this config is for flat pictures. Use a config for scans.")
    if picture.shape != labels.shape:
        raise InputError(f"{image.name} has the shape {picture.shape}, and its mask {labels.shape}. Make them equal.")
    return Labelled(to_rgb(picture.pixels), labels.astype(np.int16))


def levels(root: Path, pattern: str) -> Iterator[list[Path]]:
    """The matches in `root`, then one, two and three folders down: wherever the archives were unpacked or linked."""
    for depth in range(4):
        yield sorted(path for path in root.glob("*/" * depth + pattern) if "__MACOSX" not in path.parts)


def find(root: Path, pattern: str) -> list[Path]:
    """The nearest matches."""
    return next(filter(None, levels(root, pattern)), [])
