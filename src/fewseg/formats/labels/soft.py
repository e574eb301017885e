"""Recovering the few colours of a mask that was smoothed, resized or saved as JPEG.

All functions take (H, W, C) `uint8` pixels with one or three channels.
"""

import itertools

import numpy as np

from fewseg.types import Array

DARK = 32
"""Values below this look black. They are ids, not paint."""

_NOISE = 8  # How far compression moves the values of an even area.
_LARGE_AREA = 400  # Even pixels that make a colour a class although it is close to another.
_FAR = 96  # No blend of the known colours comes this far from them.
_MAX_COLOURS = 32


def pack(pixels: Array) -> Array:
    """One integer a pixel."""
    packed = np.zeros(pixels.shape[:-1], np.int32)
    for channel in np.moveaxis(pixels, -1, 0):
        packed = packed << 8 | channel
    return packed


def unpack(packed: Array, *, channels: int) -> Array:
    """The inverse of `pack`."""
    pixels: Array = packed[..., None] >> 8 * np.arange(channels)[::-1] & 255
    return pixels


def is_photo(pixels: Array) -> bool:
    """Whether no handful of colours covers half of these (..., C) pixels."""
    counts = np.unique(pack(pixels >> 3 if pixels.shape[-1] == 3 else pixels), return_counts=True)[1]
    return bool(np.sort(counts)[-8:].sum() < counts.sum() / 2)


def has_soft_edges(pixels: Array) -> bool:
    """Whether most values occur only on the slopes between others, never as an area or a line of their own."""
    values, index, counts = np.unique(pack(pixels).ravel(), return_inverse=True, return_counts=True)
    if len(values) < 4:
        return False
    low, high = _extremes(pixels, size=3)
    even = np.bincount(index, (low == high).all(axis=-1).ravel())
    between = np.bincount(index, ((low < pixels) & (pixels < high)).any(axis=-1).ravel())
    slopes = unpack(values[(even == 0) & (2 * between >= counts)], channels=pixels.shape[-1])
    return len(slopes) >= max(2, (len(values) - 2) / 2) and bool(slopes.max() >= DARK)


def sharpen(pixels: Array) -> tuple[Array, Array] | None:
    """(H, W) indices into the (K, C) colours that were painted, or None if there are too many to be a mask."""
    colours = _even_colours(pixels)
    if len(colours) > _MAX_COLOURS or is_photo(pixels):
        return None
    thin = _thin_colours(pixels, colours)
    found = np.array(colours + thin)
    nearest = _nearest(pixels, found)
    if len(found) > 2:
        nearest = _settle_edges(pixels, found, nearest)
    if pixels.shape[-1] == 1 and len(colours) == len(thin) == 1 and found[0, 0] < DARK:
        found[1] = 255  # Smoothing has dimmed a thin white line.
    found[found < _NOISE] = 0
    found[found > 255 - _NOISE] = 255
    return nearest, found


def _extremes(pixels: Array, *, size: int) -> tuple[Array, Array]:
    """The lowest and the highest value around each pixel."""
    import cv2

    window, dense = np.ones((size, size), np.uint8), np.ascontiguousarray(pixels)
    return cv2.erode(dense, window).reshape(pixels.shape), cv2.dilate(dense, window).reshape(pixels.shape)


def _tally(pixels: Array) -> tuple[Array, Array]:
    """Distinct colours and their counts, commonest first."""
    values, counts = np.unique(pack(pixels), return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return unpack(values[order], channels=pixels.shape[-1]), counts[order]


def _even_colours(pixels: Array) -> list[Array]:
    low, high = _extremes(pixels, size=5)
    even = (high - low <= _NOISE).all(axis=-1)
    candidates, counts = _tally(pixels[even] if even.any() else pixels)
    colours = [candidates[0]]
    for colour, count in zip(candidates[counts >= 4], counts[counts >= 4], strict=True):
        if np.abs(colour - colours).max(axis=1).min() > (_NOISE if count >= _LARGE_AREA else DARK):
            colours.append(colour)
        if len(colours) > _MAX_COLOURS:
            break
    return colours


def _thin_colours(pixels: Array, known: list[Array]) -> list[Array]:
    """Colours of lines and specks, which have no even area but are no blend of two known colours either."""
    candidates, counts = _tally(pixels)
    thin: list[Array] = []
    while len(known) + len(thin) < _MAX_COLOURS:
        distance = np.full(len(candidates), np.inf)
        for start, end in itertools.combinations_with_replacement(known + thin, 2):
            offsets, step = candidates - start, end - start
            along = np.clip(offsets @ step / max(step @ step, 1), 0, 1)
            distance = np.minimum(distance, np.abs(offsets - along[:, None] * step).max(axis=1))
        # Where there is nothing else one speck counts; among several colours it is an artefact of their meeting.
        if counts[distance > _FAR].sum() < (1 if len(known) + len(thin) == 1 else 16):
            break
        thin.append(candidates[distance.argmax()])
    return thin


def _nearest(pixels: Array, colours: Array, allowed: list[Array] | None = None) -> Array:
    best = np.full(pixels.shape[:2], np.inf, np.float32)
    nearest = np.zeros(pixels.shape[:2], np.uint8)
    for index, colour in enumerate(colours.astype(np.float32)):
        distance = np.square(pixels - colour).sum(axis=-1)
        closer = distance < best if allowed is None else (distance < best) & allowed[index]
        best[closer], nearest[closer] = distance[closer], index
    return nearest


def _settle_edges(pixels: Array, colours: Array, nearest: Array) -> Array:
    """Give each pixel between two areas to one of them, although the blend may look like a third colour."""
    low, high = _extremes(nearest, size=3)
    inside = (low == high) & (np.abs(pixels - colours.astype(np.int16)[nearest]).max(axis=-1) <= DARK)
    around = [_extremes((inside & (nearest == index)).view(np.uint8), size=11)[1] > 0 for index in range(len(colours))]
    return np.where(np.sum(around, axis=0, dtype=np.uint8) > 1, _nearest(pixels, colours, around), nearest)
