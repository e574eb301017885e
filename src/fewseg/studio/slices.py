"""A photo or a scan as the page shows it: upright planes, of which a photo has one."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fewseg.inference.planes import Plane
from fewseg.inference.shots import labels_in
from fewseg.inference.stacks import Cut, Stack, is_ct
from fewseg.ops.display import Window, to_rgb
from fewseg.ops.resampling import resample
from fewseg.ops.slices import upright_order, world_axes
from fewseg.outputs.overlays import draw_overlay, encode_jpeg
from fewseg.types import Array, Image, Picture

_THUMBNAIL = 256
_LONGEST_SHOWN = 8192
_MOST_LOSSLESS_PIXELS = 2_000_000
_ENDS = ("RL", "AP", "SI")


@dataclass(frozen=True, eq=False)
class Slices:
    picture: Picture
    _planes: Stack | Plane

    @classmethod
    def of(cls, picture: Picture, *, axis: int | None = None) -> "Slices":
        """A scan is cut as it was acquired, unless `axis` says otherwise."""
        if isinstance(picture, Image):
            return cls(picture, Plane.of(picture))
        stack = Stack.of(picture, Cut())
        return cls(picture, stack if axis is None else replace(stack, axis=axis))

    @property
    def axis(self) -> int:
        return self._planes.axis if isinstance(self._planes, Stack) else 0

    def __len__(self) -> int:
        return len(self._planes) if isinstance(self._planes, Stack) else 1

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one plane."""
        return self.plane(0).pixels.shape[:2]

    def plane(self, index: int) -> Plane:
        return self._planes.plane(index) if isinstance(self._planes, Stack) else self._planes

    def upright(self, array: Array) -> Array:
        """A writable view, as (slice, row, column), of an array on the picture's grid."""
        return self._planes.upright(array) if isinstance(self._planes, Stack) else array[None]

    def describe(self) -> dict[str, object]:
        """What the page needs to lay the planes out. `letters` name the top, bottom, left and right."""
        plane, letters, ct = self.plane(0), "", False
        if isinstance(self._planes, Stack):
            volume = self._planes.volume
            ct = is_ct(volume)
            if volume.affine is not None:
                letters = "".join(_ENDS[world_axes(volume)[each]] for each in upright_order(volume, self.axis)[1:])
        height, width = self.shape
        sizes = {"count": len(self), "height": height, "width": width, "aspect": float(plane.aspect)}
        return {**sizes, "window": plane.window, "letters": letters, "ct": ct}

    def render(self, index: int, window: Window | None) -> tuple[bytes, str]:
        """A plane as a file for the browser, and its media type."""
        plane = self.plane(index)
        rgb = to_rgb(plane.pixels, window or plane.window)
        if (excess := max(self.shape) / _LONGEST_SHOWN) > 1:
            rgb = resample(rgb, [max(1, round(length / excess)) for length in self.shape])
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        if len(rgb) * rgb.shape[1] <= _MOST_LOSSLESS_PIXELS:
            return cv2.imencode(".png", bgr)[1].tobytes(), "image/png"
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes(), "image/jpeg"

    def thumbnail(self, index: int, labels: Array | None = None) -> bytes:
        """A small JPEG of a plane, under its signed labels."""
        plane = self.plane(index)
        step = max(1, max(self.shape) // (2 * _THUMBNAIL))
        image = Image(to_rgb(plane.pixels[::step, ::step], plane.window), (plane.aspect, 1.0))
        small = np.zeros(image.shape, np.uint8) if labels is None else labels[::step, ::step]
        return encode_jpeg(draw_overlay(image, small, labels_in(small) - {0}, side=_THUMBNAIL))
