"""Mask files: from stored values, of any depth and colour model, to marks."""

from dataclasses import replace

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import soft
from fewseg.formats.labels.marks import BLANK, UNKNOWN, Colour, Ink, Marks, code_type, present
from fewseg.formats.pictures import RawMask
from fewseg.types import Array

_PAINT = Ink(id=255, painted=True)
_NOT_A_MASK = "It looks like an image, not a mask. Check that images and masks have not changed places."


def decode(raw: RawMask) -> Marks:
    """Interpret one mask. Errors do not name the file: call this within `reading`."""
    if raw.palette is not None:
        marks = _from_palette(raw.values.astype(np.uint8, copy=False), raw.palette)
    elif raw.channels:
        marks = _from_channels(raw.values, lossy=raw.lossy)
    else:
        marks = _from_grey(raw.values, lossy=raw.lossy)
    return replace(marks, affine=raw.affine)


def _from_grey(values: Array, *, lossy: bool) -> Marks:
    if values.dtype == bool:
        values = values.astype(np.uint8)
    if values.dtype.kind == "f":
        known = (values > -(2**31)) & (values < 2**31)  # Also leaves out NaN, and a map's value for no data.
        whole = np.rint(values, where=known, out=np.full_like(values, -1, np.int32), casting="unsafe")
        rest = np.subtract(values, whole, where=known, out=np.zeros_like(values, np.float16), casting="unsafe")
        if max(rest.max(), -rest.min()) > 0.01:
            return _from_fractions(values, known)
        values = whole
    marks = _from_ids(values)
    ids = sorted(ink.id for ink in marks.inks.values() if ink.id is not None)
    if lossy and 0 < ids[-1] < soft.DARK:
        raise InputError(f"Lossy compression blurs ids as small as its 0 to {ids[-1]}. Export the mask again as PNG.")
    if values.ndim == 2 and ids[0] >= 0 and (lossy or (len(ids) > 3 and ids[-2] >= soft.DARK)):
        pixels = (values * (255 / max(ids[-1], 255))).round().astype(np.uint8)[..., None]
        if lossy or soft.has_soft_edges(pixels):
            return _sharpened(pixels)
    if ids[-1] == 65535 and set(ids) <= {0, 65535}:
        return replace(marks, inks={code: _PAINT if ink.id else ink for code, ink in marks.inks.items()})
    return marks


def _from_ids(values: Array) -> Marks:
    low, high = int(values.min()), int(values.max())
    if low >= 0 and high < 2**16:
        codes: Array = values.astype(code_type(high), copy=False)
        return Marks(codes, {code: Ink(id=code) for code in present(codes)})
    ids = np.unique(values)
    if (ids < 0).sum() > 2:
        raise InputError(_NOT_A_MASK)
    codes = np.zeros(values.shape, code_type(len(ids)))
    for plane, target in zip(values, codes, strict=True):
        target[...] = np.searchsorted(ids, plane)
    marks = Marks(codes, {code: UNKNOWN if id < 0 else Ink(id=id) for code, id in enumerate(ids.tolist())})
    return marks.noting("Negative and missing values are read as unlabelled.") if low < 0 else marks


def _from_fractions(values: Array, known: Array) -> Marks:
    low, high = values[known].min(), values[known].max()
    if low < -0.25 or not (high <= 1.25 or 128 < high <= 255):
        raise InputError(
            f"It holds fractions from {low:g} to {high:g}, which are no class ids. "
            "If the mask was resized, do that again with nearest-neighbour interpolation."
        )
    half = 0.5 if high <= 1.25 else 127.5
    codes = (values >= half).astype(np.uint8)
    codes[~known] = 2
    inks = (BLANK, Ink(id=1) if half < 1 else _PAINT, UNKNOWN)
    return Marks(codes, {code: inks[code] for code in present(codes)}, notes=(f"Values from {half} up are the class.",))


def _from_palette(codes: Array, palette: Array) -> Marks:
    used = present(codes)
    table = np.zeros((256, 3), np.uint8)
    table[: len(palette)] = palette[:256]
    colours = table[used]
    if len(np.unique(colours, axis=0)) < len(used):
        return _from_ids(codes)
    if (table == table[:, :1]).all():
        greys = colours[:, 0]
        if len(used) <= 2 and used[-1] <= 1 and set(greys.tolist()) <= {0, 255}:
            return Marks(codes, {code: _PAINT if table[code, 0] else BLANK for code in used})
        if ((greys < soft.DARK) | (greys == 255) | (greys == used)).all():
            return _from_grey(table[:, 0][codes], lossy=False)
    if len(used) > 8 and codes.ndim == 2 and soft.has_soft_edges(table[codes]):
        return _from_channels(table[codes], lossy=False)
    return Marks(codes, {code: Ink(id=code, colour=_colour(table[code])) for code in used})


def _from_channels(values: Array, *, lossy: bool) -> Marks:
    count = values.shape[-1]
    if count > 4:
        raise InputError(f"It has {count} channels. Save one class id a pixel, or one mask file a class.")
    if count in (2, 4):
        values, alpha = values[..., :-1], values[..., -1]
        if alpha.min() < alpha.max() / 2:
            return _from_layer(_eight_bits(values), alpha)
    spread = values.max(axis=-1) - values.min(axis=-1)
    # Editors and converters leave a few pixels of a grey mask slightly tinted.
    if spread.max() <= 2 and 100 * np.count_nonzero(spread) <= np.count_nonzero(values[..., 0]):
        return _from_grey(values.max(axis=-1), lossy=lossy)
    pixels = _eight_bits(values)
    if pixels.ndim == 3 and (lossy or soft.has_soft_edges(pixels)):
        return _sharpened(pixels)
    packed = soft.pack(pixels)
    colours = np.unique(packed)
    inks = {code: _ink(colour, painted=False) for code, colour in enumerate(soft.unpack(colours, channels=3))}
    return Marks(np.searchsorted(colours, packed).astype(code_type(len(colours))), inks)


def _from_layer(pixels: Array, alpha: Array) -> Marks:
    """Paint on a transparent layer, or the object cut out of its photo."""
    opaque = alpha > alpha.max() / 2
    paint = pixels[opaque]
    note = "Its transparent part is read as background."
    if paint.max() < soft.DARK or soft.is_photo(paint) or alpha.ndim != 2:
        return Marks(opaque.astype(np.uint8), {0: BLANK, 1: _PAINT}, notes=(note,))
    if (paint.max(axis=-1) < soft.DARK).mean() > 0.01:
        note = "Its transparent and its black parts are read as background."
    return replace(_sharpened(pixels * opaque[..., None]), notes=(note,))


def _sharpened(pixels: Array) -> Marks:
    if (found := soft.sharpen(pixels)) is None:
        raise InputError(_NOT_A_MASK)
    codes, colours = found
    inks = {code: _ink(colours[code], painted=True) for code in present(codes)}
    return Marks(codes, inks, notes=("Soft edges and compression noise are rounded to the nearest class.",))


def _eight_bits(values: Array) -> Array:
    high = values.max()
    if values.dtype.kind == "f" and high <= 1:
        values = np.rint(values * 255)
    return (values // 257 if high > 255 else values).astype(np.uint8, copy=False)


def _ink(colour: Array, *, painted: bool) -> Ink:
    if colour.max() - colour.min() > (4 if painted else 0):
        return Ink(colour=_colour(colour), painted=painted)
    return Ink(id=int(colour.max()), painted=painted) if colour.any() else BLANK


def _colour(parts: Array) -> Colour:
    return (int(parts[0]), int(parts[1]), int(parts[2]))
