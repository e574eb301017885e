"""A 20,000 x 20,000 RGB TIFF and a 512 x 512 x 800 CT, each with one small labelled example.

The objects are large, so that few tiles and slices are encoded and the full-size arrays set the peak of memory.
"""

from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import tifffile
from nibabel.openers import ImageOpener

from fewseg.types import Array

SIDE = 20_000
TILE = 1_000
CT_SHAPE = (512, 512, 800)
CT_SPACING = 0.7
DISCS = ((0.3, 0.3, 0.2), (0.7, 0.65, 0.24))
"""Row, column and radius, as shares of the picture's side."""


def _with_examples(place: str) -> Path:
    for name in ("images", "masks"):
        Path(place, "examples", name).mkdir(parents=True)
    return Path(place)


def discs(rows: range, columns: range, side: int) -> tuple[Array, Array]:
    """The pixels and labels of a part of a picture of red discs on green."""
    y, x = np.array(rows)[:, None] / side, np.array(columns) / side
    labels = np.any([(y - row) ** 2 + (x - column) ** 2 < radius**2 for row, column, radius in DISCS], axis=0)
    return np.array([(60, 130, 70), (200, 60, 50)], np.uint8)[labels.view(np.uint8)], labels.view(np.uint8)


def write_tiff_case(place: str) -> None:
    folder = _with_examples(place)
    for name, values in zip(("images", "masks"), discs(range(TILE), range(TILE), TILE), strict=True):
        tifffile.imwrite(folder / "examples" / name / "small.tif", values)
    spans = [range(start, start + 1024) for start in range(0, SIDE, 1024)]
    tiles = (discs(rows, columns, SIDE)[0] for rows in spans for columns in spans)
    path = folder / "large.tif"
    tifffile.imwrite(path, tiles, shape=(SIDE, SIDE, 3), dtype=np.uint8, tile=(1024, 1024), compression="zlib")


def body(shape: tuple[int, ...]) -> Iterator[tuple[Array, Array]]:
    """Hounsfield units and labels, slice by slice, of a trunk of fat with one large organ."""
    x, y = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    trunk = np.where((x / 0.9) ** 2 + (y / 0.7) ** 2 < 1, -90, -1000)
    for z in np.linspace(-1, 1, shape[2]):
        organ = ((x - 0.2) / 0.55) ** 2 + (y / 0.5) ** 2 + (z / 0.6) ** 2 < 1
        yield np.where(organ, 110, trunk).astype(np.int16), organ.view(np.uint8)


def write_ct_case(place: str) -> None:
    folder = _with_examples(place)
    coarser = (4, 4, 16)
    affine = np.diag([*np.multiply(CT_SPACING, coarser), 1])
    small = zip(*body(tuple(np.floor_divide(CT_SHAPE, coarser))), strict=True)
    for name, slices in zip(("images", "masks"), small, strict=True):
        nibabel.Nifti1Image(np.stack(slices, -1), affine).to_filename(folder / "examples" / name / "small.nii.gz")
    header = nibabel.Nifti1Image(np.broadcast_to(np.int16(0), CT_SHAPE), np.diag([*[CT_SPACING] * 3, 1])).header
    path = folder / "large.nii.gz"
    with ImageOpener(str(path), "wb") as file:
        header.write_to(file)
        for voxels, _ in body(CT_SHAPE):
            file.write(voxels.tobytes("F"))
