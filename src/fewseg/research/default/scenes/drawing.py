"""Random fields, shapes and camera effects. Pictures here are square, float32 and in 0..1."""

from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from fewseg.types import Array

Random: TypeAlias = np.random.Generator


@dataclass(frozen=True)
class Scene:
    """(S, S, 3) `uint8` pixels and (S, S) labels. Scenes of one `source` are never example and query together."""

    rgb: Array
    labels: Array
    source: int


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma) if sigma > 0.3 else values.astype(np.float32)


def coordinates(side: int) -> tuple[Array, Array]:
    """x and y of each pixel, in -1..1."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, side, dtype=np.float32)] * 2)
    return x, y


def noise(rng: Random, side: int, cells: float, *, octaves: int = 1, stretch: float = 1, decay: float = 0.55) -> Array:
    """Smooth noise of unit variance, with about `cells` bumps across in its coarsest octave."""
    total = np.zeros((side, side), np.float32)
    for octave in range(octaves):
        shape = [int(np.clip(cells * 2**octave * factor, 2, side)) for factor in (stretch, 1 / stretch)]
        layer = rng.standard_normal(shape, dtype=np.float32)
        total += decay**octave * cv2.resize(layer, (side, side), interpolation=cv2.INTER_CUBIC)
    result: Array = (total - total.mean()) / (total.std() + 1e-6)
    return result


def outline(rng: Random, centre: Array, radius: float, *, aspect: float, rough: float, corners: int = 0) -> Array:
    """The points of a closed, bumpy curve; with `corners`, of a polygon."""
    angle = np.linspace(0, 2 * np.pi, corners or 72, endpoint=False)[:, None] + np.pi / 4
    waves = np.arange(2, 16)
    bumps = (rng.normal(size=14) / waves**1.2 * np.cos(waves * angle + rng.uniform(0, 7, 14))).sum(1, keepdims=True)
    points = radius * np.exp(rough * bumps) * np.hstack([np.cos(angle) * aspect**0.5, np.sin(angle) / aspect**0.5])
    turn = rng.uniform(0, np.pi)
    placed: Array = points @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) + centre
    return placed


def fill(mask: Array, points: Array) -> None:
    cv2.fillPoly(mask, [points.round().astype(np.int32)], (1,))


def stroke(rng: Random, mask: Array, start: Array, length: float, *, width: float, wiggle: float, forks: int) -> None:
    """Draw a wandering line through `start`, with side branches."""
    steps = max(3, int(length / 4))
    heading = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.05, steps)) + rng.normal(0, wiggle, steps)
    points = np.cumsum(4 * np.stack([np.cos(heading), np.sin(heading)], 1), 0)
    points += start - points[steps // 2]
    for piece in range(0, steps - 1, 6):
        thickness = max(1, round(width * rng.uniform(0.7, 1.3)))
        cv2.polylines(mask, [points[piece : piece + 7].round().astype(np.int32)], False, (1,), thickness)
    for _ in range(forks):
        stroke(rng, mask, points[rng.integers(steps)], length / 2, width=0.7 * width, wiggle=wiggle, forks=0)


def warp_maps(rng: Random, side: int, amount: float) -> tuple[Array, Array]:
    """Where each pixel comes from, in -1..1, under a random turn, zoom, shift and elastic bend."""
    x, y = coordinates(side)
    turn = rng.normal(0, 0.15 * amount)
    zoom = np.exp(rng.normal(0, 0.12 * amount) + rng.normal(0, 0.08 * amount, 2))
    shift = rng.normal(0, 0.1 * amount, 2)
    bend = [0.04 * amount * noise(rng, side, 4, octaves=2, decay=0.4) for _ in range(2)]
    across = zoom[0] * (np.cos(turn) * x - np.sin(turn) * y) + shift[0] + bend[0]
    down = zoom[1] * (np.sin(turn) * x + np.cos(turn) * y) + shift[1] + bend[1]
    return across.astype(np.float32), down.astype(np.float32)


def photograph(rng: Random, picture: Array, *, change: float, grey: bool, grain: float = 0.01) -> Array:
    """`uint8` pixels under random exposure, colour cast, uneven light, focus, grain and JPEG loss."""
    side = len(picture)
    light = np.exp(0.08 * change * noise(rng, side, 2))[..., None]
    gain = np.exp(rng.normal(0, 0.18 * change) + rng.normal(0, 0.07 * change, 3)).astype(np.float32)
    picture = (picture.clip(1e-3, 1) ** float(np.exp(rng.normal(0, 0.2 * change)))) * light * gain
    picture /= max(1.0, float(np.percentile(picture[::8, ::8], 97)))
    if grey:
        picture = np.repeat(picture.mean(2, keepdims=True), 3, 2)
    picture = blur(picture, rng.uniform(0, 1.1)) + grain * rng.standard_normal((side, side, 1), dtype=np.float32)
    pixels = (255 * picture.clip(0, 1)).astype(np.uint8)
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 100))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
