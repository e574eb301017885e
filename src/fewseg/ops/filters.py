"""What a single pixel's neighbourhood looks like: colour, contrast, ridges and roughness."""

import cv2
import numpy as np

from fewseg.types import Array

COLOUR = slice(0, 3)
"""Lab at full sharpness."""
RELATIVE = slice(9, 23)
"""The features that change little with exposure and colour cast."""
EDGE = 12
COUNT = 23

_SECOND = np.array([1, -2, 1], np.float32)
_FIRST = np.array([-0.5, 0, 0.5], np.float32)
_SAME = np.array([0, 1, 0], np.float32)


def _blur(values: Array, sigma: float) -> Array:
    size = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(values, (size, size), sigma)


def _derivative(values: Array, across: Array, down: Array) -> Array:
    return cv2.sepFilter2D(values, -1, across, down)


def pixel_features(rgb: Array) -> Array:
    """(H, W, 3) `uint8` to (`COUNT`, H, W) float32 features of roughly unit scale."""
    lab = (cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32) - 128) * np.array([1 / 50, 1 / 15, 1 / 15], "f")
    soft, softer = _blur(lab, 1.5), _blur(lab, 4)
    sample = soft[::4, ::4].reshape(-1, 3)
    relative = (soft - np.median(sample, 0)) / (sample.std(0) + 0.1)
    light = np.ascontiguousarray(lab[..., 0])
    scales = {0.9: _blur(light, 0.9), 1.5: soft[..., 0], 4.0: softer[..., 0]}
    slope = np.hypot(_derivative(scales[0.9], _FIRST, _SAME), _derivative(scales[0.9], _SAME, _FIRST))
    unit = 1 / (2 * float(slope.mean()) + 0.03)
    slope *= unit
    shapes = [slope, _blur(slope, 2), _blur(slope, 5), light - scales[4.0], scales[1.5] - _blur(scales[4.0], 8)]
    shapes[3:] = [unit / 2 * contrast for contrast in shapes[3:]]
    for sigma, smooth in scales.items():
        xx, yy = _derivative(smooth, _SECOND, _SAME), _derivative(smooth, _SAME, _SECOND)
        mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, _derivative(smooth, _FIRST, _FIRST))
        shapes += [(mean + spread) * (unit * sigma**1.5), (mean - spread) * (unit * sigma**1.5)]
    squashed = [2 * shape / np.sqrt(1 + np.abs(shape)) for shape in shapes]
    return np.stack([*(colour[..., n] for colour in (lab, soft, softer, relative) for n in range(3)), *squashed])
