"""Connected regions of one class, found a slab at a time so that no full-size array of ids is ever held."""

from dataclasses import dataclass

import cv2
import numpy as np

from fewseg.formats.raster import slab_ranges
from fewseg.types import Array


@dataclass(frozen=True, eq=False)
class Regions:
    """N regions in D dimensions. Pixels that touch, even by a corner, belong together.

    Attributes:
        sizes: (N,) pixel counts.
        centres: (N, D) mean index along each array axis.
        lows: (N, D) first index along each axis.
        highs: (N, D) last index along each axis.
    """

    sizes: Array
    centres: Array
    lows: Array
    highs: Array


def find_regions(labels: Array, class_id: int) -> Regions:
    """The regions in which a 2-D or 3-D label map equals `class_id`, largest first."""
    none = np.zeros((0, labels.ndim), np.int64)
    parts = [Regions(none[:, 0], none, none, none)]
    seams = []
    count = 0
    above = None
    for start, stop in slab_ranges(labels.shape):
        mask = labels[start:stop] == class_id
        if not mask.any():
            above = None
            continue
        ids, part = (_label_plane if labels.ndim == 2 else _label_block)(mask)
        first, last = (np.where(layer > 0, layer + (count - 1), -1) for layer in (ids[0], ids[-1]))
        if above is not None:
            seams.append(_touching(above, first))
        above = last
        offset = np.array([start] + [0] * (labels.ndim - 1))
        parts.append(Regions(part.sizes, part.centres + offset, part.lows + offset, part.highs + offset))
        count += len(part.sizes)
    return _join(parts, _groups(count, np.concatenate(seams, axis=1)) if seams else np.arange(count))


def _label_plane(mask: Array) -> tuple[Array, Regions]:
    _, ids, stats, centres = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    lows = stats[1:, [cv2.CC_STAT_TOP, cv2.CC_STAT_LEFT]]
    extents = stats[1:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]]
    return ids, Regions(stats[1:, cv2.CC_STAT_AREA], centres[1:, ::-1], lows, lows + extents - 1)


def _label_block(mask: Array) -> tuple[Array, Regions]:
    from scipy import ndimage  # Slow to import, and photos do without.

    ids, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    indices = np.nonzero(mask)
    owners = ids[indices] - 1
    sizes = np.bincount(owners)
    centres = np.stack([np.bincount(owners, axis) / sizes for axis in indices], axis=1)
    boxes = np.array([[(side.start, side.stop - 1) for side in box] for box in ndimage.find_objects(ids)])
    return ids, Regions(sizes, centres, boxes[..., 0], boxes[..., 1])


def _touching(above: Array, below: Array) -> Array:
    """(2, M) pairs of ids that touch across two adjacent layers, in which -1 is no region."""
    inside = below >= 0
    shifts = np.lib.stride_tricks.sliding_window_view(np.pad(above, 1, constant_values=-1), below.shape)
    neighbours = shifts[..., inside].reshape(3**below.ndim, -1)
    found = neighbours >= 0
    keys = np.unique((neighbours.astype(np.int64) << 32 | below[inside])[found])
    return np.stack([keys >> 32, keys & 0xFFFFFFFF])


def _groups(count: int, pairs: Array) -> Array:
    from scipy.sparse import coo_array, csgraph  # Slow to import, and photos do without.

    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    groups: Array = csgraph.connected_components(graph, directed=False)[1]
    return groups


def _join(parts: list[Regions], groups: Array) -> Regions:
    """One region for each group of the parts' regions."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))

    def reduce(function: np.ufunc, values: list[Array]) -> Array:
        reduced: Array = function.reduceat(np.concatenate(values)[order], starts)
        return reduced

    sizes = reduce(np.add, [part.sizes for part in parts])
    centres = reduce(np.add, [part.centres * part.sizes[:, None] for part in parts]) / sizes[:, None]
    lows = reduce(np.minimum, [part.lows for part in parts])
    highs = reduce(np.maximum, [part.highs for part in parts])
    rank = np.argsort(-sizes, kind="stable")
    return Regions(sizes[rank], centres[rank], lows[rank], highs[rank])
