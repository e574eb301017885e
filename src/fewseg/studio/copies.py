"""A labelled picture's copy among the examples: one file, so that it appears whole or not at all."""

import filecmp
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

from fewseg.formats import nifti
from fewseg.formats.photo import write_png
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source
from fewseg.formats.suffixes import DETACHED_HEADERS, suffix_of
from fewseg.types import Array, Image, Picture, Volume


def values_of(picture: Picture) -> Array:
    return picture.pixels if isinstance(picture, Image) else picture.voxels


def copy_suffix(source: Source | None, picture: Picture) -> str:
    """A single file keeps its format. A DICOM series, or a picture with no file of its own, gets a lossless one."""
    if file := _single_file(source):
        return suffix_of(file) or ".dcm"
    if isinstance(picture, Volume) and picture.affine is not None:
        return ".nii.gz"
    return ".png" if isinstance(picture, Image) and picture.pixels.dtype == np.uint8 else ".tif"


def write_copy(path: Path, source: Source | None, picture: Picture) -> None:
    """`path` ends in `copy_suffix`."""
    values = values_of(picture)
    if file := _single_file(source):
        shutil.copyfile(file, path)
    elif isinstance(picture, Volume) and picture.affine is not None:
        nifti.write(path, values, affine=picture.affine)
    elif path.suffix == ".png":
        write_png(path, values, coloured=False)
    else:
        colour = values.ndim > len(picture.shape)
        axes = "ZYX"[-len(picture.shape) :] + "S" * colour
        tifffile.imwrite(path, values, photometric="rgb" if colour else "minisblack", metadata={"axes": axes})


def is_copy(example: Source, source: Source, channels: Sequence[int] | None) -> bool:
    """Whether a source still shows what was labelled."""
    return is_same_file(example, source) or shows(source, read_picture(example, channels=channels), channels)


def shows(source: Source, picture: Picture, channels: Sequence[int] | None) -> bool:
    return same_values(read_picture(source, channels=channels), picture)


def is_same_file(example: Source, source: Source) -> bool:
    file = _single_file(source)
    try:
        return file is not None and filecmp.cmp(file, example.paths[0], shallow=False)
    except OSError:
        return False


def same_values(one: Picture, other: Picture) -> bool:
    return np.array_equal(values_of(one), values_of(other), equal_nan=True)


def _single_file(source: Source | None) -> Path | None:
    if source is None or len(source.paths) > 1 or suffix_of(source.paths[0]) in DETACHED_HEADERS:
        return None
    return source.paths[0]
