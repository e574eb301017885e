"""What the words in a file's path say: whether it is a mask, and which picture it goes with."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Self

from fewseg.formats.sources import Source, stem_of

MASK_FOLDERS = ("masks", "SegmentationClass")
"""Folders that hold the labels, whatever else lies beside them."""

_MASK = r"masks?|labels?|labelmaps?|segs?|segm|segmentations?|gts?|ground|groundtruth|truth|anns?|annot|annotations?"
_IMAGE = r"images?|imgs?|photos?|pictures?|scans?|volumes?|vol|ct|mri?|dicom|raw|orig|originals?|inputs?|data|jpeg"


def fold(text: str) -> str:
    """Text without the differences that disks and people do not keep: letter case, and composition of accents."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def words(text: str) -> tuple[str, ...]:
    """`Case07_liverMask` is case, 7, liver, mask."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    return tuple(str(int(word)) if word.isdecimal() else word for word in re.findall(r"\d+|[^\W\d_]+", fold(spaced)))


def is_mask_word(word: str) -> bool:
    """Whether one of `words` marks a file or folder as labels."""
    return bool(re.fullmatch(_MASK, word))


def says_mask(text: str) -> bool:
    """Whether a name has a word such as `mask`."""
    return any(map(is_mask_word, words(text)))


def says_image(text: str) -> bool:
    """Whether a name has a word such as `images`."""
    return any(re.fullmatch(_IMAGE, word) for word in words(text))


def core(text: str) -> tuple[str, ...]:
    """The words that a picture and its mask share. nnU-Net ends an image's name with its channel, `_0000`."""
    plain = text.removesuffix("_0000").replace("SegmentationClass", "")
    return tuple(word for word in words(plain) if not re.fullmatch(f"{_MASK}|{_IMAGE}", word))


@dataclass(frozen=True)
class Name:
    """A path below the examples' folder, in parts."""

    folders: tuple[str, ...]
    leaf: str
    stem: str

    @classmethod
    def of(cls, source: Source) -> Self:
        """The name of a picture. That of a DICOM series is its folder's."""
        path = PurePosixPath(source.name)
        return cls(path.parent.parts, path.name, path.name if len(source.paths) > 1 else stem_of(source.paths[0]))

    @cached_property
    def place(self) -> tuple[str, ...]:
        """The words of its folders, without those that tell images from masks."""
        return tuple(word for folder in self.folders for word in core(folder))


def closeness(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[bool, int]:
    """A sort key for how alike two places are: the same, else by the words that they start and end with."""
    return one == other, _common_start(one, other) + _common_start(one[::-1], other[::-1])


def best_of(ranks: Mapping[Source, tuple[bool, int]]) -> list[Source]:
    """The pictures of the highest `closeness`."""
    top = max(ranks.values(), default=None)
    return [source for source, rank in ranks.items() if rank == top]


def _common_start(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
