"""Putting a mask on the grid of its picture."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels.marks import BLANK, Marks, code_type, present, size_text
from fewseg.formats.pictures import place_in_world
from fewseg.formats.sources import Source
from fewseg.formats.suffixes import kind_of
from fewseg.types import Array, Picture, Volume

_SAME = 0.45  # Voxels by which the corners of two grids may differ; less than would move a label.


@dataclass(frozen=True, eq=False)
class Grid:
    """Where a picture's pixels lie. A DICOM image has two axes, and the affine of its (column, row, 1) voxels."""

    name: str
    shape: tuple[int, ...]
    affine: Array | None = None


def grid_of(picture: Picture, name: str, source: Source | None) -> Grid:
    """The grid of a picture, and of the file that it came from."""
    if isinstance(picture, Volume):
        return Grid(name, picture.shape, picture.affine)
    if source and kind_of(source.paths[0]) == "dicom":
        return Grid(name, picture.shape, place_in_world(np.empty((0, 0)), source, picture)[1])
    return Grid(name, picture.shape)


def place(marks: Marks, grid: Grid) -> Marks:
    """A mask file's marks on `grid`: by their affines where both have one, else pixel for pixel."""
    flat = len(grid.shape) == 2
    if marks.affine is not None and grid.affine is not None:
        shape = (*grid.shape[::-1], 1) if flat else grid.shape
        marks = _by_affine(marks, marks.affine, replace(grid, shape=shape), grid.affine)
    codes = marks.codes
    # Scan formats hold (column, row, slice), stacks (slice, row, column).
    if codes.ndim == 3 and (marks.affine is not None) != (grid.affine is not None and not flat):
        codes = codes.T
    if flat and codes.shape[:-2] == (1,):
        codes = codes[0]
    elif codes.ndim == 2 and grid.shape[2:] == (1,):
        codes = codes.T[..., None]
    check_shape(codes.shape, grid)
    return replace(marks, codes=codes, affine=grid.affine)


def check_shape(shape: tuple[int, ...], grid: Grid) -> None:
    """Refuse labels of another size than their picture."""
    if shape == grid.shape:
        return
    fix = "Save the labels at the picture's own size."
    if shape == grid.shape[::-1]:
        fix = "Turn the labels to match the picture as a viewer shows it."
    raise InputError(f"Its labels are {size_text(shape)}, but {grid.name} is {size_text(grid.shape)}. {fix}")


def _by_affine(marks: Marks, own: Array, grid: Grid, target: Array) -> Marks:
    shape = marks.codes.shape
    onto = np.linalg.inv(target) @ own
    corners = np.array(list(itertools.product(*((0, size - 1) for size in shape))))
    moved = _moved(corners, onto)
    if shape == grid.shape and np.abs(moved - corners).max() < _SAME:
        return marks
    same_box = np.abs([moved.min(axis=0), moved.max(axis=0) + 1 - grid.shape]).max() < _SAME
    if shape == grid.shape and not same_box:
        if np.allclose(np.abs(own), np.eye(4)):
            return marks.noting("It has no position of its own, and is laid on its scan voxel for voxel.")
        raise InputError(
            f"It has the size of {grid.name}, but its header puts it up to "
            f"{np.abs(moved - corners).max():.1f} voxels away. Check that it belongs to that scan, "
            "and save it with the scan's position and spacing."
        )

    blank = next((code for code, ink in marks.inks.items() if ink.id == 0), max(marks.inks) + 1)
    labelled = np.flatnonzero(marks.codes != blank)
    sample = np.unravel_index(labelled[:: max(1, len(labelled) // 100_000)], shape)
    landed = np.rint(_moved(np.stack(sample, axis=1), onto))
    if len(landed) and (outside := ((landed < 0) | (landed >= grid.shape)).any(axis=1).mean()) > 0.01:
        raise InputError(
            f"It is {size_text(shape)}, and {outside:.0%} of its labels lie outside {grid.name}, which is "
            f"{size_text(grid.shape)}. Check that it belongs to that scan, and that the scan is complete."
        )

    from scipy import ndimage

    stored: Array = marks.codes.astype(code_type(max(blank, *marks.inks)), copy=False)
    codes = ndimage.affine_transform(
        stored, np.linalg.inv(onto), output_shape=grid.shape, order=0, mode="grid-constant", cval=blank
    )
    marks = replace(marks, codes=codes, inks={code: marks.inks.get(code, BLANK) for code in present(codes)})
    return marks.noting("It is stored on another grid than its scan, and is placed by its position in space.")


def _moved(points: Array, affine: Array) -> Array:
    moved: Array = points @ affine[:3, :3].T + affine[:3, 3]
    return moved
