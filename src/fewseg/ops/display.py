"""Raw pixel values to 8-bit colour."""

import numpy as np

from fewseg.types import Array

Window = tuple[float, float]

_SAMPLE = 1_000_000
_CLIPPED_PERCENT = 0.1


def thin(values: Array, axes: int) -> Array:
    """A view of about a million evenly spread elements of the first `axes` axes."""
    step = max(1, round((np.prod(values.shape[:axes], dtype=float) / _SAMPLE) ** (1 / axes)))
    return values[(slice(None, None, step),) * axes]


def value_range(values: Array, *, clipped_percent: float = _CLIPPED_PERCENT) -> Window:
    """The range of the finite values, less a few outliers at each end unless those are all that there is to see."""
    finite = values[np.isfinite(values)].astype(np.float64)
    if finite.size == 0:
        return 0.0, 1.0
    low, high = np.percentile(finite, [clipped_percent, 100 - clipped_percent])
    if low == high:
        low, high = finite.min(), finite.max()
    return float(low), float(high if high > low else low + 1)


def to_rgb(pixels: Array, window: Window | None = None) -> Array:
    """(H, W) or (H, W, 3) values as (H, W, 3) `uint8`, with `window` running from black to white and NaN black.

    Without a window, `uint8` stays as it is and other types are stretched over their own range.
    """
    if window is not None or pixels.dtype != np.uint8:
        low, high = window or value_range(thin(pixels, 2))
        scaled = (pixels.astype(np.result_type(pixels.dtype, np.float32)) - low) * (255 / (high - low))
        pixels = np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=2)
