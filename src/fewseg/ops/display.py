"""Raw pixel values to 8-bit colour."""

import numpy as np

from fewseg.types import Array

Window = tuple[float, float]

_SAMPLE = 1_000_000
_CLIPPED_PERCENT = 0.1
_SOFT_TISSUE = (-125.0, 275.0)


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
        pixels = _to_bytes(pixels, window or value_range(thin(pixels, 2)))
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=2)


def standard_greys(voxels: Array, *, ct: bool) -> Array:
    """A scan as `uint8`, after ALPNet: CT is cut to soft tissue and other scans lose their brightest 0.5%.

    The scan's own z-scores from -1.5 to 4.5 then run from black to white.
    """
    sample = thin(voxels, 3)
    sample = sample[np.isfinite(sample)].astype(np.float32)
    low, high = _SOFT_TISSUE if ct else (-np.inf, float(np.percentile(sample, 99.5)))
    sample = sample.clip(low, high)
    mean, spread = float(sample.mean()), float(sample.std()) or 1.0
    window = mean - 1.5 * spread, mean + 4.5 * spread
    return np.stack([_to_bytes(plane.astype(np.float32).clip(low, high), window) for plane in voxels])


def _to_bytes(values: Array, window: Window) -> Array:
    low, high = window
    scaled = (values.astype(np.result_type(values.dtype, np.float32)) - low) * (255 / (high - low))
    rounded: Array = np.nan_to_num(scaled, copy=False).clip(0, 255).round()
    return rounded.astype(np.uint8)
