"""What every format's reader returns, and the steps that the readers share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fewseg.errors import InputError
from fewseg.quiet import quietly
from fewseg.types import Array

MAX_PIXELS = 600_000_000
MAX_BYTES = 3_000_000_000

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Turns an affine into DICOM's and ITK's world into one into NIfTI's world, and back."""


@dataclass(frozen=True, eq=False)
class RawMask:
    """A file's values, turned as a viewer shows them but not interpreted.

    Attributes:
        values: Two or three spatial axes, ordered as in `Image` and `Volume`, then perhaps a channel axis.
        channels: Whether the last axis holds channels, alpha included.
        palette: (N, 3) `uint8` colours, where `values` are indices into them.
        affine: (4, 4), from voxel indices to RAS+ millimetres, for a scan.
        lossy: Whether compression may have changed the values.
    """

    values: Array
    channels: bool = False
    palette: Array | None = None
    affine: Array | None = None
    lossy: bool = False


@dataclass(frozen=True, eq=False)
class Raster(RawMask):
    """A `RawMask` with what else it takes to make a picture of it.

    Attributes:
        spacing: Millimetres along each spatial axis, where known and there is no affine.
        alpha: Whether the last channel is opacity.
        white: In a file where 0 is white, the number from which to subtract each value to make 0 black.
        unnamed_pages: Whether the file leaves open if its first axis holds slices or channels.
    """

    spacing: tuple[float, ...] | None = None
    alpha: bool = False
    white: float | None = None
    unnamed_pages: bool = False


@contextmanager
def decoding(name: object) -> Iterator[None]:
    """Turn whatever goes wrong in reading the file `name` into an `InputError` that starts with that name."""
    try:
        # The decoders warn of flaws in metadata that do not touch the pixels, and may quote patients' tags.
        with quietly():
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{name}: There is not enough memory to read it. Crop it or scale it down.") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{name}: It cannot be opened ({error.strerror}). Check that you can read it.") from error
    except Exception as error:  # Each decoder has its own errors for a damaged file.
        raise InputError(
            f"{name}: It is damaged, cut short, or not of the format that its extension says. Copy or export it again."
        ) from error


def check_size(shape: Sequence[int], *, bytes_each: int) -> None:
    """Refuse, before it is decoded, a grid of this spatial `shape` if it is past the limits."""
    count = math.prod(shape)
    if count > MAX_PIXELS or count * bytes_each > MAX_BYTES:
        raise too_large(f"At {' x '.join(map(str, shape))} it")


def too_large(subject: str) -> InputError:
    """The refusal of a picture past the limits."""
    return InputError(
        f"{subject} is past the limit of {MAX_PIXELS // 10**6} million pixels or voxels and {MAX_BYTES // 10**9} GB "
        "decoded. Split it into parts or scale it down."
    )


def rescale(values: Array, *, slope: float, intercept: float) -> Array:
    """Physical units from stored values: `int16` where that is exact, as for most CT, else `float32`."""
    if slope == 1 and intercept == 0:
        return values
    if slope == 1 and intercept == int(intercept) and values.dtype.kind in "ui":
        limits = np.iinfo(np.int16)
        if limits.min <= int(values.min()) + intercept and int(values.max()) + intercept <= limits.max:
            return np.add(values, int(intercept), out=np.empty_like(values, np.int16), dtype=np.int64, casting="unsafe")
    scaled = values.astype(np.float32)
    scaled *= slope
    scaled += intercept
    return scaled


def join_slabs(slabs: Iterator[Array], *, length: int) -> Array:
    """Concatenate along the first axis, to `length` in all, holding one slab at a time besides the result."""
    first = next(slabs)
    if len(first) == length and first.flags.writeable:
        return first
    joined = np.empty((length, *first.shape[1:]), first.dtype.newbyteorder("="))
    done = len(first)
    joined[:done] = first
    for slab in slabs:
        joined = joined.astype(np.promote_types(joined.dtype, slab.dtype), copy=False)
        joined[done : done + len(slab)] = slab
        done += len(slab)
    if done != length:
        raise EOFError(f"{done} of {length} rows")
    return joined


def slab_ranges(shape: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Starts and stops along the first axis that cut `shape` into slabs of a few million values."""
    step = max(1, 2**22 // math.prod(shape[1:]))
    return ((start, min(start + step, shape[0])) for start in range(0, shape[0], step))


def upright(values: Array, *, orientation: object, row_axis: int = 0) -> Array:
    """Turn stored rows and columns as an EXIF or TIFF orientation (1 to 8) tells a viewer to."""
    if orientation not in range(2, 9):
        return values
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(row_axis, row_axis + 1)
    if orientation in (2, 3, 6, 7):
        values = np.flip(values, row_axis + 1)
    if orientation in (3, 4, 7, 8):
        values = np.flip(values, row_axis)
    return values.copy()
