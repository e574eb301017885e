"""A pydicom plugin for lossless and 12-bit JPEG. Its own plugins for these are GPL or a large extra install."""

from typing import Any

from pydicom.pixels.decoders.base import get_decoder
from pydicom.uid import JPEGExtended12Bit, JPEGLossless, JPEGLosslessSV1

DECODER_DEPENDENCIES = dict.fromkeys((JPEGExtended12Bit, JPEGLossless, JPEGLosslessSV1), ("imagecodecs",))


def register() -> None:
    """Offer this module to pydicom."""
    for syntax in DECODER_DEPENDENCIES:
        get_decoder(syntax).add_plugin("fewseg", (__name__, "decode_frame"))


def is_available(syntax: str) -> bool:
    """Whether this plugin decodes a transfer syntax. Called by pydicom."""
    return syntax in DECODER_DEPENDENCIES


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    """One frame's samples, in the colour space in which they were stored. Called by pydicom."""
    from imagecodecs import jpeg8_decode

    space = "RGB" if runner.samples_per_pixel == 3 else None  # The same in and out, so nothing is converted.
    frame = jpeg8_decode(encoded, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    return frame.astype(f"<u{runner.bits_allocated // 8}").tobytes()
