"""The values that pass between the layers. Geometry travels with the pixels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewseg.errors import InputError

Array: TypeAlias = NDArray[Any]

UNLABELLED = -1
"""Marks, in a `LabelMap`, the pixels about which the user said nothing."""


def _check_numbers(values: Array, what: str) -> None:
    if values.dtype.kind not in "buif" or values.size == 0:
        raise InputError(f"{what} must hold real numbers, but has type {values.dtype} and shape {values.shape}.")


@dataclass(frozen=True, eq=False)
class Image:
    """A picture as a viewer shows it.

    Attributes:
        pixels: (H, W) grey or (H, W, 3) colour. `uint8` is taken as ready for display; any other type holds raw
            values, NaN included, and the model scales them.
        spacing: Millimetres between rows and between columns, where known.
    """

    pixels: Array
    spacing: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        _check_numbers(self.pixels, "An image")
        if self.pixels.ndim < 2 or self.pixels.shape[2:] not in ((), (3,)):
            raise InputError(f"An image must have shape (H, W) or (H, W, 3), not {self.pixels.shape}.")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of this image's label maps."""
        return self.pixels.shape[:2]


@dataclass(frozen=True, eq=False)
class Volume:
    """A scan or a stack of slices, in its file's own axis order.

    Attributes:
        voxels: (I, J, K) grey or (I, J, K, 3) colour, in physical units where the file has them.
        affine: (4, 4), from voxel indices to RAS+ millimetres, as in NIfTI. None for a stack with no place in the
            world, whose axes are then (slice, row, column).
        spacing: Millimetres along each axis of a stack without an affine, where known.
    """

    voxels: Array
    affine: Array | None = None
    spacing: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        _check_numbers(self.voxels, "A volume")
        if self.voxels.ndim < 3 or self.voxels.shape[3:] not in ((), (3,)):
            raise InputError(f"A volume must have shape (I, J, K) or (I, J, K, 3), not {self.voxels.shape}.")
        if self.affine is not None and (
            self.affine.shape != (4, 4)
            or not np.isfinite(self.affine).all()
            or np.linalg.matrix_rank(self.affine[:3, :3]) < 3
        ):
            raise InputError(f"A volume's affine must be an invertible 4 x 4 matrix, not {self.affine.tolist()}.")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of this volume's label maps."""
        return self.voxels.shape[:3]

    @property
    def voxel_size(self) -> tuple[float, ...] | None:
        """Millimetres along each axis, where known."""
        if self.affine is None:
            return self.spacing
        return tuple(np.linalg.norm(self.affine[:3, :3], axis=0).tolist())


Picture: TypeAlias = Image | Volume


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled image as a user passes it: paths, or arrays that follow the same label rules as mask files."""

    image: str | Path | Array | Image | Volume
    labels: str | Path | Array


@dataclass(frozen=True, eq=False)
class LabelMap:
    """An example once it is read and the label rules are applied.

    Attributes:
        name: The file's name, for messages.
        picture: What was labelled.
        labels: Signed integers of `picture.shape`: 0 for background, a class id, or `UNLABELLED`.
    """

    name: str
    picture: Picture
    labels: Array


@dataclass(frozen=True, eq=False)
class ExampleSet:
    """All the examples of a task.

    Attributes:
        items: At least one. At least one pixel among them belongs to a class.
        classes: Id (1 to 65535) to distinct name, in order of id. A named class may have no labelled pixel.
        notes: Each decision that the label rules took, as a sentence to print.
        mask_files: The pictures on disk that were read as labels, and so are no inputs.
    """

    items: tuple[LabelMap, ...]
    classes: Mapping[int, str]
    notes: tuple[str, ...] = ()
    mask_files: frozenset[Path] = frozenset()


@dataclass(frozen=True, eq=False)
class Prediction:
    """The result for one picture, on its own grid.

    Attributes:
        labels: 0 for background or a class id; `uint8`, or `uint16` if an id exceeds 255.
        confidence: `float16` in 0..1: the probability of the chosen label.
        presence: Class name to the probability that the picture shows that class.
    """

    labels: Array
    confidence: Array
    presence: Mapping[str, float]
