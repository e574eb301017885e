"""JPEG, PNG, WebP, BMP, HEIC and their like, through Pillow."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageFile

from fewseg.errors import InputError
from fewseg.formats.palette import class_colour
from fewseg.formats.raster import MAX_PIXELS, Raster, check_size, join_slabs, slab_ranges, too_large, upright
from fewseg.types import Array

# Pillow tells these apart by content, so a HEIC or WebP that was saved as .jpg is read all the same.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "HEIF", "JPEG2000")
_LOSSY = {"JPEG", "MPO", "AVIF", "HEIF", "JPEG2000"}
_WITH_MAIN_FRAME = {"MPO", "HEIF"}  # Phones add depth and gain maps as further frames.
_PLAIN_MODES = {"1", "L", "LA", "P", "RGB", "RGBA", "I", "I;16", "I;16B", "F"}
_RIFF_HEADER = 12
_PALETTE = bytes(part for class_id in range(256) for part in class_colour(class_id))

pi_heif.register_heif_opener(thumbnails=False)
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read(path: Path, *, formats: Sequence[str] = _FORMATS) -> Raster:
    """Decode an image at its full depth, turned upright. `formats` are Pillow's names."""
    try:
        opened = Image.open(path, formats=list(formats))
    except Image.DecompressionBombError as error:
        raise too_large("It") from error
    with opened as image:
        check_size((image.height, image.width), bytes_each=4)
        if image.format not in _WITH_MAIN_FRAME and getattr(image, "is_animated", False):
            raise InputError("It holds several frames. Save each as an image, or all as a grey or RGB TIFF stack.")
        palette = None
        if _is_deep_colour_png(image):
            from imagecodecs import png_decode

            check_size((image.height, image.width), bytes_each=8)
            values = png_decode(path.read_bytes())
        else:
            mode = _mode_to_read(image)
            values = _to_array(image, mode)
            if mode == "P":
                palette = np.array(image.getpalette("RGB"), np.uint8).reshape(-1, 3)
        return Raster(
            upright(values, orientation=image.getexif().get(ExifTags.Base.Orientation)),
            channels=values.ndim == 3,
            palette=palette,
            lossy=image.format in _LOSSY or (image.format == "WEBP" and _is_lossy_webp(path)),
            alpha=values.shape[2:] in ((2,), (4,)),
        )


def write_png(path: Path, values: Array, *, coloured: bool) -> None:
    """Write `uint8` values, as indices into the classes' colours if `coloured`, or `uint16` values as grey."""
    image = Image.fromarray(np.ascontiguousarray(values))
    if coloured and values.dtype == np.uint8:
        image.putpalette(_PALETTE)
    image.save(path, format="PNG", compress_level=1)


def _is_deep_colour_png(image: ImageFile.ImageFile) -> bool:
    """Whether Pillow would keep only the upper 8 of 16 bits."""
    return image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B")


def _is_lossy_webp(path: Path) -> bool:
    """Pillow does not say which of WebP's two codecs a file uses. The name of the chunk with the pixels does."""
    with path.open("rb") as file:
        file.seek(_RIFF_HEADER)
        while (name := file.read(4)) not in (b"VP8 ", b"VP8L", b""):
            size = int.from_bytes(file.read(4), "little")
            file.seek(size + size % 2, os.SEEK_CUR)
    return name != b"VP8L"


def _mode_to_read(image: Image.Image) -> str:
    if image.mode == "P" and image.has_transparency_data:
        # Indices mean something only if 0 is the clear one; optimisers put it anywhere.
        first = Image.new("P", (1, 1))
        first.info = image.info
        return "P" if first.convert("RGBA").getchannel("A").getpixel((0, 0)) == 0 else "RGBA"
    if image.mode in _PLAIN_MODES:
        return image.mode
    return "RGBA" if image.has_transparency_data else "RGB"


def _to_array(image: Image.Image, mode: str) -> Array:
    """Copy strip by strip: converting a whole image holds it three times over."""
    image.load()
    strips = (image.crop((0, top, image.width, bottom)) for top, bottom in slab_ranges((image.height, image.width)))
    arrays = (np.asarray(strip if strip.mode == mode else strip.convert(mode)) for strip in strips)
    values = join_slabs(arrays, length=image.height)
    # Pillow's booleans are bytes of 0 and 255, which NumPy does not expect.
    return values.view(np.uint8) > 0 if mode == "1" else values
