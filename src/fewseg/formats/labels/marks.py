"""Labels that are decoded but not yet numbered: what every reader of labels returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from fewseg.types import UNLABELLED, Array, Picture

Colour: TypeAlias = tuple[int, int, int]

BLACK: Colour = (0, 0, 0)
WHITE: Colour = (255, 255, 255)


@dataclass(frozen=True)
class Ink:
    """What a file says of a group of pixels. An entry of a palette has both an id and a colour.

    Attributes:
        painted: It was recovered from a soft, lossy or transparent picture. Its value may be slightly off, and
            255 cannot mean unlabelled.
    """

    id: int | None = None
    colour: Colour | None = None
    name: str | None = None
    painted: bool = False


BLANK = Ink(id=0)
UNKNOWN = Ink(id=UNLABELLED)


@dataclass(frozen=True, eq=False)
class Marks:
    """One picture's labels.

    Attributes:
        codes: Small unsigned integers.
        inks: The meaning of each code that occurs.
        affine: From the indices of `codes` to RAS+ millimetres, if the file has a place in space.
        declared: Class names, in the order in which the labelling tool lists them.
        notes: What was decided in reading this file, without its name.
    """

    codes: Array
    inks: Mapping[int, Ink]
    affine: Array | None = None
    declared: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def noting(self, *notes: str) -> Self:
        """These marks with further notes."""
        return replace(self, notes=(*self.notes, *notes))

    def translate(self, numbers: Mapping[Ink, int], *, dtype: type) -> Array:
        """The number of each pixel's ink."""
        table: Array = np.zeros(max(self.inks) + 1, dtype)
        table[list(self.inks)] = [numbers[ink] for ink in self.inks.values()]
        translated: Array = table[self.codes]
        return translated


@dataclass(frozen=True, eq=False)
class Draft:
    """An example before the label rules are applied. `name` is the picture's, `origin` that of its label file."""

    name: str
    origin: str
    picture: Picture
    marks: Marks


def present(codes: Array) -> list[int]:
    """The distinct values among small non-negative integers, without sorting or copying a whole scan."""
    seen = np.zeros(int(codes.max()) + 1, bool)
    seen[codes] = True
    return np.flatnonzero(seen).tolist()


def code_type(count: int) -> type:
    """The narrowest type that holds the codes 0 to `count`."""
    return np.min_scalar_type(count).type


def few(items: Iterable[object], *, limit: int = 3) -> str:
    """The first items of what may be a long list, for a message."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def size_text(shape: Sequence[int]) -> str:
    """Width by height for an image, the axes in order for a scan."""
    return " x ".join(map(str, shape[::-1] if len(shape) == 2 else shape))
