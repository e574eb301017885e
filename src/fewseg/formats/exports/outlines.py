"""A 2-D label map as separate objects, each with its pixels and one polygon that covers exactly those."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from fewseg.types import Array


@dataclass(frozen=True, eq=False)
class Outline:
    """Pixels of one class that touch by an edge or a corner.

    Attributes:
        class_id: Their label.
        left: The first column of their bounding box.
        top: Its first row.
        rings: Border pixels in order, as (N, 2) x and y within the box: the outer border, then one for each hole.
    """

    class_id: int
    left: int
    top: int
    rings: list[Array]

    def mask(self) -> Array:
        """The pixels, as booleans of the size of their bounding box."""
        filled = np.zeros(self.rings[0].max(axis=0)[::-1] + 1, np.uint8)
        cv2.fillPoly(filled, self.rings, (1,))
        return filled.view(bool)

    def polygon(self) -> Array:
        """(N, 2) pixel indices x and y, at least 3. Filled with its edge, as YOLO and LabelMe do, it gives `mask`.

        Those formats have no holes, so the line walks into each hole and back along a cut of no width.
        """
        points = self._joined_rings() if len(self.rings) > 1 else self.rings[0]
        steps = np.roll(points, -1, axis=0) - points
        corners = points[(steps != np.roll(steps, 1, axis=0)).any(axis=1)]
        if len(corners) < 3:  # A dot or a straight line.
            corners = np.resize(corners if len(corners) else points, (3, 2))
        shifted: Array = corners + np.array([self.left, self.top])
        return shifted

    def _joined_rings(self) -> Array:
        """One closed walk. Each hole hangs by a vertical cut from the border above it, which is joined before it."""
        points: list[tuple[int, int]] = []
        following: list[int] = []
        index_of: dict[tuple[int, int], int] = {}
        for number, ring in enumerate([self.rings[0], *sorted(self.rings[1:], key=lambda hole: hole[:, 1].min())]):
            walk = [(x, y) for x, y in np.roll(ring, -ring[:, 1].argmin(), axis=0).tolist()]
            start = after = len(points)
            if number:
                x, y = walk[0]
                while (x, y) not in index_of:
                    y -= 1
                walk += [walk[0], (x, y)]
                after, following[index_of[x, y]] = following[index_of[x, y]], start
            points += walk
            following += [*range(start + 1, len(points)), after]
            index_of.update(zip(walk, range(start, len(points)), strict=True))
        order = [0]
        while following[order[-1]]:
            order.append(following[order[-1]])
        joined = np.array(points)[order]
        return np.compress((joined != np.roll(joined, 1, axis=0)).any(axis=1), joined, axis=0)


def outlines_of(labels: Array, class_ids: Iterable[int]) -> Iterator[Outline]:
    """Each region of each class."""
    for class_id in class_ids:
        mask = np.equal(labels, class_id, order="C").view(np.uint8)
        contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
        del mask
        if not contours:
            continue
        parents = hierarchy[0, :, 3].tolist()
        regions = {index: [contours[index]] for index, parent in enumerate(parents) if parent < 0}
        for contour, parent in zip(contours, parents, strict=True):
            if parent >= 0:
                regions[parent].append(contour)
        for borders in reversed(regions.values()):
            left, top, _, _ = cv2.boundingRect(borders[0])
            rings = [border.reshape(-1, 2) - np.array([left, top], np.int32) for border in borders]
            yield Outline(class_id, left, top, rings)
