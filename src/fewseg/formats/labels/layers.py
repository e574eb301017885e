"""Named shapes and segments, which may overlap, painted into one set of marks."""

import base64
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fewseg.formats.labels.marks import BLANK, UNKNOWN, Ink, Marks, code_type, present
from fewseg.types import Array

_FAR_AWAY = 1e7  # Pixels.


@dataclass(frozen=True, eq=False)
class Layer:
    """The pixels of one shape or segment, as booleans. Without a name they are unlabelled."""

    name: str | None
    mask: Array


def paint(layers: Iterable[Layer], shape: Sequence[int], *, declared: Iterable[str] = ()) -> Marks:
    """Paint the layers so that the smaller wins where they overlap. Only each one's box is held in memory."""
    cropped = []
    for layer in layers:
        if area := np.count_nonzero(layer.mask):
            box = tuple(_extent(layer.mask, axis) for axis in range(layer.mask.ndim))
            ink = UNKNOWN if layer.name is None else Ink(name=layer.name)
            cropped.append((area, ink, box, layer.mask[box].copy()))
    inks = list(dict.fromkeys([BLANK, *(ink for _, ink, _, _ in cropped)]))
    codes: Array = np.zeros(shape, code_type(len(inks)))
    for _, ink, box, mask in sorted(cropped, key=lambda item: -item[0]):
        codes[box][mask] = inks.index(ink)
    return Marks(codes, {code: inks[code] for code in present(codes)}, declared=tuple(declared))


def _extent(mask: Array, axis: int) -> slice:
    filled = np.flatnonzero(mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis)))
    return slice(filled[0], filled[-1] + 1)


def polygon(points: object, shape: Sequence[int]) -> Array:
    """The pixels whose centres lie inside the (x, y) `points`, with (0, 0) the image's corner, by the even-odd rule."""
    start = _points(points)
    height, width = shape
    crossings = np.zeros((height, width + 1), np.uint8)
    for (x0, y0), (x1, y1) in zip(start.tolist(), np.roll(start, -1, axis=0).tolist(), strict=True):
        rows = np.arange(max(math.ceil(min(y0, y1) - 0.5), 0), min(math.ceil(max(y0, y1) - 0.5), height))
        if len(rows):
            columns = np.ceil(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5)
            crossings[rows, columns.clip(0, width).astype(int)] ^= 1
    touched = crossings.any(axis=1)
    crossings[touched] = np.bitwise_xor.accumulate(crossings[touched], axis=1)
    return crossings[:, :-1].view(bool)


def rectangle(left: float, top: float, right: float, bottom: float) -> Array:
    """The corners of a rectangle, as `polygon` takes them."""
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def ellipse(x: float, y: float, radius_x: float, radius_y: float) -> Array:
    """Points around an ellipse, as `polygon` takes them."""
    angles = np.linspace(0, 2 * math.pi, 360, endpoint=False)
    return np.stack([x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)], axis=1)


def turned(points: Array, *, degrees: float, about: Array) -> Array:
    """`points` turned clockwise, as seen on a screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    result: Array = (points - about) @ np.array([[cos, sin], [-sin, cos]]) + about
    return result


def pasted(patch: Array, shape: Sequence[int], *, left: int, top: int) -> Array:
    """A blank image with the boolean `patch` on it, cut off at the image's edges."""
    mask = np.zeros(shape, bool)
    patch = patch[max(-top, 0) :, max(-left, 0) :]
    window = mask[max(top, 0) :, max(left, 0) :][: patch.shape[0], : patch.shape[1]]
    window[...] = patch[: window.shape[0], : window.shape[1]]
    return mask


def outlined(points: Array, shape: Sequence[int]) -> Array:
    """The pixels inside and on a line through these (x, y) pixels, which is how LabelMe and YOLO fill a polygon."""
    import cv2

    mask = np.zeros(shape, np.uint8)
    # The nudge keeps a whole number whole that was written with few decimals.
    cv2.fillPoly(mask, [np.floor(_points(points) + 0.01).astype(np.int32)], (1,))
    return mask.view(bool)


def runs(lengths: Sequence[int], shape: Sequence[int]) -> Array:
    """Booleans, row by row, from the lengths of runs that are false and true by turns."""
    if sum(lengths) != math.prod(shape):
        raise ValueError(f"a mask's runs cover {sum(lengths)} pixels, not {math.prod(shape)}")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(shape)


def bitmap(encoded: str) -> Array:
    """The pixels that are set in a base64 PNG: the opaque ones if any is transparent, else those not black."""
    from PIL import Image

    with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
        pixels = np.asarray(image.convert("RGBA"))
    opaque: Array = pixels[..., 3] > 127
    return np.asarray(pixels[..., :3].any(axis=-1)) if opaque.all() else opaque


def _points(points: object) -> Array:
    checked = np.asarray(points, float).reshape(-1, 2)
    if not len(checked) or not (np.abs(checked) < _FAR_AWAY).all():
        raise ValueError("a shape has no points, or one that is not a position")
    return checked
