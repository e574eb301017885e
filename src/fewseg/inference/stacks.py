"""A volume as planes: across which axis it is cut, and how its values become greys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewseg.inference.planes import Plane
from fewseg.ops.display import Window, thin, to_rgb, value_range
from fewseg.ops.resampling import resample
from fewseg.ops.slices import slice_axis, upright, upright_order, world_axes
from fewseg.types import Array, Volume

_AIR_BELOW = -800
_NARROWEST_CT_WINDOW = 400
_SOFT_TISSUE = (-160.0, 240.0)
_DARKEST_BODY = 25


@dataclass(frozen=True)
class Cut:
    """What the example scans fix for all others. Without example scans, each volume is cut as it was acquired.

    Attributes:
        direction: The world axis to cut across.
        ct_window: The values to show of a CT, chosen around the labelled tissue.
        gap: Millimetres between the slices worth encoding, judged by the labelled objects' size.
    """

    direction: int | None = None
    ct_window: Window | None = None
    gap: float = 0.0

    @classmethod
    def of(cls, scans: Sequence[tuple[Volume, Array]]) -> "Cut":
        """From example scans and their labels."""
        tissue = [thin(volume.voxels[labels > 0], 1) for volume, labels in scans if is_ct(volume)]
        window = None
        if sum(each.size for each in tissue):
            low, high = value_range(np.concatenate(tissue), clipped_percent=5)
            reach = max(_NARROWEST_CT_WINDOW / 2, high - low)
            window = ((low + high) / 2 - 1.1 * reach, (low + high) / 2 + 0.9 * reach)
        placed = [(volume, labels) for volume, labels in scans if volume.affine is not None]
        return cls(world_axes(placed[0][0])[_labelled_axis(*placed[0])] if placed else None, window)

    def axis(self, volume: Volume, labels: Array | None = None) -> int:
        """An example is cut where it was labelled, and every other scan as the first example is."""
        if labels is not None:
            return _labelled_axis(volume, labels)
        if self.direction is None or volume.affine is None or 1 in volume.shape:
            return slice_axis(volume)
        return world_axes(volume).index(self.direction)


def is_ct(volume: Volume) -> bool:
    """Whether the values are Hounsfield units: much is air, near -1000, and much is water-like, near 0."""
    values = thin(volume.voxels, 3)
    return bool(
        np.mean(values < _AIR_BELOW) > 0.01 and np.mean(np.abs(values) < 200) > 0.02 and np.mean(values > 800) < 0.1
    )


def _labelled_axis(volume: Volume, labels: Array) -> int:
    """The axis across which the user labelled a few slices. A scan that is labelled throughout keeps its own."""
    known = labels >= 0
    touched = [known.any(tuple({0, 1, 2} - {axis})) for axis in range(3)]
    own = slice_axis(volume)
    # Strokes on thick slices may cross a smaller share of the rows than of the slices, but not fewer of them.
    fewer = [axis for axis in range(3) if touched[axis].sum() < touched[own].sum()]
    best = min(fewer, key=lambda axis: touched[axis].mean(), default=own)
    return best if 1.5 * touched[best].mean() < touched[own].mean() and volume.affine is not None else own


@dataclass(frozen=True, eq=False)
class Stack:
    """A volume cut across `axis`."""

    volume: Volume
    axis: int
    window: Window

    @classmethod
    def of(cls, volume: Volume, cut: Cut, labels: Array | None = None) -> "Stack":
        axis = cut.axis(volume, labels)
        window = cut.ct_window or _SOFT_TISSUE
        if not is_ct(volume):
            window = value_range(thin(upright(volume.voxels, volume, axis), 3), clipped_percent=0.3)
        return cls(volume, axis, window)

    @cached_property
    def spacing(self) -> tuple[float, ...]:
        """A voxel's size along slices, rows and columns."""
        size = self.volume.voxel_size or (1.0, 1.0, 1.0)
        return tuple(size[each] for each in upright_order(self.volume, self.axis))

    def __len__(self) -> int:
        return self.volume.shape[self.axis]

    def upright(self, array: Array) -> Array:
        """A view, as (slice, row, column), of an array on the volume's grid."""
        return upright(array, self.volume, self.axis)

    def plane(self, index: int) -> Plane:
        return Plane(self.upright(self.volume.voxels)[index], self.window, self.spacing[1] / self.spacing[2])

    def greys(self, indices: Iterable[int], shape: Sequence[int]) -> Array:
        """(slices, *shape) `uint8`: these slices as the model sees them, without colour."""
        planes = (to_rgb(thin(self.plane(index).pixels, 2), self.window)[..., 1] for index in indices)
        return np.stack([resample(plane, shape) for plane in planes])

    def centre(self) -> tuple[float, float]:
        """The row and column of the body's middle, as shares of a slice. Patients lie differently on the table."""
        body = self.greys(range(0, len(self), -(-len(self) // 32)), (64, 64)) > _DARKEST_BODY
        row, column = np.argwhere(body).mean(0)[1:] / 64 if body.any() else (0.5, 0.5)
        return float(row), float(column)

    def sample(self, gap: float) -> range:
        """Slices about `gap` millimetres apart; all of them in a stack with no place in the world."""
        step = max(1, round(gap / self.spacing[0])) if self.volume.affine is not None else 1
        return range((len(self) - 1) % step // 2, len(self), step)
