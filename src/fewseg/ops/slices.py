"""Volumes as stacks of upright slices, whatever their files' axis order."""

import itertools

import numpy as np

from fewseg.types import Array, Volume

AXIAL = 2
"""Of the world's axes: 0 runs to the patient's right, 1 forwards and 2 to the head."""

_THICK = 1.5


def world_axes(volume: Volume) -> tuple[int, ...]:
    """For each array axis, the world axis nearest to it. A stack with no affine counts as axial."""
    if volume.affine is None:
        return (2, 1, 0)
    cosines = np.abs(volume.affine[:3, :3]) / np.asarray(volume.voxel_size)
    return max(itertools.permutations(range(3)), key=lambda order: cosines[order, range(3)].sum())


def slice_axis(volume: Volume) -> int:
    """The array axis across which the volume was acquired: the one with thick slices, or else the axial one."""
    if volume.affine is None:
        return 0
    if 1 in volume.shape:
        return volume.shape.index(1)
    size = np.asarray(volume.voxel_size)
    return int(size.argmax()) if size.max() > _THICK * np.median(size) else world_axes(volume).index(AXIAL)


def upright_order(volume: Volume, axis: int) -> tuple[int, int, int]:
    """The array axes that become slices, rows and columns when the volume is cut across `axis`."""
    world = world_axes(volume)
    rows, columns = sorted((other for other in range(3) if other != axis), key=lambda other: -world[other])
    return axis, rows, columns


def upright(array: Array, volume: Volume, axis: int) -> Array:
    """A writable view of voxels or labels as (slice, row, column), as radiologists view them.

    Rows run towards the feet or the back, columns towards the patient's left or back, and slices the other way
    along their world axis: axial ones from the feet to the head.
    """
    order = upright_order(volume, axis)
    if volume.affine is not None:
        world = world_axes(volume)
        ascending = [volume.affine[world[each], each] > 0 for each in range(3)]
        array = np.flip(array, tuple(each for each in range(3) if ascending[each] != (each == axis)))
    return array.transpose(*order, *range(3, array.ndim))
