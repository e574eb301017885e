"""The main regions of a mask, and the windows around them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fewseg.ops.resampling import pixel_span
from fewseg.types import Array

_MARGIN_OF_A_SPECK = 0.2
"""A margin is measured by the region's side, but by no less than this share of the picture's."""


@dataclass(frozen=True)
class Box:
    """Edges as shares of a picture's width and height, so that one box fits any grid over the picture."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def side(self) -> float:
        """The side of a square of the same area, as a share of the picture's."""
        return float(np.sqrt((self.right - self.left) * (self.bottom - self.top)))

    def widened(self, margin: float, shape: Sequence[int]) -> "Box":
        """With `margin` times its side all round, on the lines of a grid of square pixels, and within it."""
        size = np.array([shape[1], shape[0]])
        reach = margin * max(self.side, _MARGIN_OF_A_SPECK) * np.sqrt(size.prod())
        start = (np.array([self.left, self.top]) * size - reach).round().clip(0) / size
        stop = (np.array([self.right, self.bottom]) * size + reach).round().clip(0, size) / size
        return Box(*start.tolist(), *stop.tolist())

    def slices(self, shape: Sequence[int]) -> tuple[slice, slice]:
        """Its rows and columns on a grid of this shape: at least one of each."""
        height, width = shape[:2]
        rows = pixel_span(self.top * height, self.bottom * height, height)
        return rows, pixel_span(self.left * width, self.right * width, width)


def main_regions(mask: Array, *, most: int, least_share: float) -> list[tuple[Box, Array]]:
    """The boxes and masks of the largest connected regions, down to `least_share` of the very largest."""
    _, numbers, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    height, width = mask.shape
    areas = statistics[1:, cv2.CC_STAT_AREA]
    regions = []
    for index in np.argsort(-areas, kind="stable")[:most]:
        left, top, across, down, area = statistics[1 + index].tolist()
        if area >= least_share * areas.max():
            box = Box(left / width, top / height, (left + across) / width, (top + down) / height)
            regions.append((box, numbers == 1 + index))
    return regions
