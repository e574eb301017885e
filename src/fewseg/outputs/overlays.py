"""Small pictures of labels drawn over their image or scan."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from fewseg.formats.palette import class_colour
from fewseg.ops.display import Window, thin, to_rgb, value_range
from fewseg.ops.slices import slice_axis, upright, upright_order
from fewseg.types import UNLABELLED, Array, Image, Picture, Volume

SIDE = 640

_TINT = 0.3
_DIMMED = 0.55
_JPEG_QUALITY = 82
_SLICES = 6
_SLICE_SIDE = 320


def draw_overlay(picture: Picture, labels: Array, classes: Iterable[int], *, side: int = SIDE) -> Array:
    """(H, W, 3) `uint8`: classes tinted and outlined, unlabelled pixels dimmed.

    An image is scaled to `side` pixels along its longer edge. A volume becomes a sheet of up to six slices.
    """
    if isinstance(picture, Image):
        return _draw(picture.pixels, labels, classes, side=side, spacing=picture.spacing)
    return _draw_slices(picture, labels, list(classes))


def encode_jpeg(rgb: Array) -> bytes:
    """A JPEG with no metadata."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def _draw(
    pixels: Array,
    labels: Array,
    classes: Iterable[int],
    *,
    side: int,
    spacing: tuple[float, ...] | None,
    window: Window | None = None,
) -> Array:
    extent = np.multiply(labels.shape, spacing or 1)
    height, width = (max(1, round(length * side / extent.max())) for length in extent)
    sample = np.s_[:: max(1, len(labels) // (2 * height)), :: max(1, labels.shape[1] // (2 * width))]
    rgb, labels = to_rgb(pixels[sample], window), labels[sample]
    shrinks_much = labels.size > 2 * height * width
    canvas = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA if shrinks_much else cv2.INTER_LINEAR)
    for class_id in (UNLABELLED, *classes):
        mask = labels == class_id
        if not mask.any():
            continue
        mask = cv2.resize(mask.view(np.uint8) * np.uint8(255), (width, height), interpolation=cv2.INTER_LINEAR)
        mask = (mask > 127).view(np.uint8)
        if class_id == UNLABELLED:
            _tint(canvas, mask, (0, 0, 0), _DIMMED)
        else:
            colour = class_colour(class_id)
            _tint(canvas, mask, colour, _TINT)
            outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.polylines(canvas, outlines, isClosed=True, color=colour, thickness=max(1, side // _SLICE_SIDE))
    return canvas


def _tint(canvas: Array, mask: Array, colour: tuple[int, int, int], strength: float) -> None:
    blend = np.column_stack([np.eye(3) * (1 - strength), np.multiply(colour, strength)])
    cv2.copyTo(cv2.transform(canvas, blend), mask, canvas)


def _draw_slices(volume: Volume, labels: Array, classes: list[int]) -> Array:
    """Slices spread evenly over those that hold a class, or over the whole volume if none does."""
    axis = slice_axis(volume)
    voxels, labels = upright(volume.voxels, volume, axis), upright(labels, volume, axis)
    size = volume.voxel_size
    spacing = size and tuple(size[each] for each in upright_order(volume, axis)[1:])
    window = None if voxels.dtype == np.uint8 else value_range(thin(voxels, 3), clipped_percent=1)
    marked = np.flatnonzero(labels.max(axis=(1, 2)) > 0).tolist() or list(range(len(labels)))
    chosen = [int(part[len(part) // 2]) for part in np.array_split(marked, min(_SLICES, len(marked)))]
    tiles = [_draw(voxels[at], labels[at], classes, side=_SLICE_SIDE, spacing=spacing, window=window) for at in chosen]
    columns = math.ceil(math.sqrt(len(tiles)))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])
