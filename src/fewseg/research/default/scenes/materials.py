"""Surfaces: a recipe that gives a similar, but never the same, texture each time it is painted."""

import cv2
import numpy as np

from fewseg.research.default.scenes.coco import Coco
from fewseg.research.default.scenes.drawing import Random, blur, log_uniform, noise
from fewseg.types import Array


class Material:
    def __init__(self, rng: Random, coco: Coco, *, near: "Material | None" = None) -> None:
        """With `near`, the colour stays close to that material's, so that texture has to tell them apart."""
        self.colour: Array = rng.uniform(0.25, 0.8) + rng.normal(0, rng.uniform(0.02, 0.2), 3)
        if near is not None:
            self.colour = near.colour + rng.normal(0, 0.08) + rng.normal(0, 0.04, 3)
        self._photo = coco.texture(rng) if rng.random() < 0.5 else None
        self._zoom = log_uniform(rng, 0.6, 3)
        self._contrast = log_uniform(rng, 0.015, 0.13)
        self._cells = log_uniform(rng, 3, 110)
        self._decay = rng.uniform(0.4, 1)
        self._stretch = log_uniform(rng, 0.2, 5) if rng.random() < 0.3 else 1
        self._grains = rng.random() < 0.25
        self._tint = 1 + rng.normal(0, 0.25, 3)

    def paint(self, rng: Random, side: int, variety: float) -> Array:
        """(side, side, 3) colours; `variety` says how far they may stray from the recipe."""
        zoom = np.exp(rng.normal(0, 0.3 * variety))
        if self._photo is not None:
            turn = rng.normal(0, 10 + 60 * variety)
            matrix = cv2.getRotationMatrix2D(rng.uniform(0, 200, 2).tolist(), turn, self._zoom * zoom)
            pattern = cv2.warpAffine(self._photo, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
            pattern = (pattern - self._photo.mean((0, 1))) / (self._photo.std() + 0.03)
        else:
            field = noise(rng, side, self._cells * zoom, octaves=4, stretch=self._stretch, decay=self._decay)
            pattern = (2.5 * blur(field > 0.8, 0.7) - 0.5 if self._grains else field)[..., None] * self._tint
        colour = self.colour + variety * (rng.normal(0, 0.06) + rng.normal(0, 0.03, 3))
        painted: Array = (colour + self._contrast * np.exp(rng.normal(0, 0.3 * variety)) * pattern).astype(np.float32)
        return painted
