"""A volume as planes: across which axis it is cut, and how its values become greys."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewseg.inference.planes import Plane
from fewseg.ops.display import Window, thin, value_range
from fewseg.ops.slices import slice_axis, upright, upright_order, world_axes
from fewseg.types import Array, Volume

_AIR_BELOW = -800
_NARROWEST_CT_WINDOW = 400


@dataclass(frozen=True)
class Cut:
    """What the example scans fix for all others: the world axis to cut across and, for CT, the window."""

    direction: int
    ct_window: Window | None

    @classmethod
    def of(cls, scans: Sequence[tuple[Volume, Array]]) -> "Cut":
        """From example scans and their labels."""
        first, labels = scans[0]
        tissue = [volume.voxels[labels > 0] for volume, labels in scans if is_ct(volume)]
        window = None
        if sum(each.size for each in tissue):
            low, high = value_range(np.concatenate([thin(each, 1) for each in tissue]), clipped_percent=5)
            reach = max(_NARROWEST_CT_WINDOW / 2, high - low)
            window = ((low + high) / 2 - 1.1 * reach, (low + high) / 2 + 0.9 * reach)
        return cls(world_axes(first)[_labelled_axis(first, labels)], window)

    def axis(self, volume: Volume) -> int:
        """A volume that was acquired in thick slices the other way is still cut as the examples are."""
        return volume.shape.index(1) if 1 in volume.shape else world_axes(volume).index(self.direction)


def is_ct(volume: Volume) -> bool:
    """Whether the values are Hounsfield units: much is air, near -1000, and much is water-like, near 0."""
    values = thin(volume.voxels, 3)
    return bool(
        np.mean(values < _AIR_BELOW) > 0.01 and np.mean(np.abs(values) < 200) > 0.02 and np.mean(values > 800) < 0.1
    )


def _labelled_axis(volume: Volume, labels: Array) -> int:
    """The axis across which the user labelled a few slices. A scan that is labelled throughout keeps its own."""
    known = labels >= 0
    fill = [known.sum() / known.any(tuple({0, 1, 2} - {axis})).mean() for axis in range(3)]
    own = slice_axis(volume)
    return int(np.argmax(fill)) if max(fill) > 1.5 * fill[own] and volume.affine is not None else own


@dataclass(frozen=True, eq=False)
class Stack:
    """(slice, row, column) voxels, and the size of a voxel along those axes."""

    voxels: Array
    window: Window
    spacing: tuple[float, ...]

    @classmethod
    def of(cls, volume: Volume, cut: Cut) -> "Stack":
        axis = cut.axis(volume)
        size = volume.voxel_size or (1.0, 1.0, 1.0)
        voxels = upright(volume.voxels, volume, axis)
        window = cut.ct_window if cut.ct_window and is_ct(volume) else value_range(thin(voxels, 3), clipped_percent=0.3)
        return cls(voxels, window, tuple(size[each] for each in upright_order(volume, axis)))

    def __len__(self) -> int:
        return len(self.voxels)

    def plane(self, index: int) -> Plane:
        return Plane(self.voxels[index], self.window, self.spacing[1] / self.spacing[2])
