"""Generated scenes of things on a surface (spots, lumps, lines, nested cells) and of surfaces side by side."""

import cv2
import numpy as np

from fewseg.research.default.scenes.coco import Coco
from fewseg.research.default.scenes.drawing import (
    Random,
    Scene,
    blur,
    coordinates,
    fill,
    log_uniform,
    noise,
    outline,
    photograph,
    stroke,
)
from fewseg.research.default.scenes.materials import Material
from fewseg.types import Array


class Thing:
    """A recipe for one class: its shape, number and place, and how it stands out from what lies under it."""

    def __init__(self, rng: Random, coco: Coco, ground: Material, form: str) -> None:
        self.form = form
        self._radius = {"mass": log_uniform(rng, 0.09, 0.3), "spots": log_uniform(rng, 0.012, 0.09)}.get(form, 0)
        self._count = {"spots": 1 if rng.random() < 0.45 else log_uniform(rng, 2, 25), "lines": rng.uniform(1, 3)}.get(
            form, 1
        )
        self._spread = rng.uniform(0.03, 0.22) if form == "mass" else 0.3
        self._size_spread = rng.uniform(0.1, 0.55)
        self._aspect, self._rough = log_uniform(rng, 1, 2.2), log_uniform(rng, 0.05, 0.45)
        self._corners = int(rng.choice([0, 0, 0, 0, 4, 5]))
        self._width, self._wiggle = log_uniform(rng, 1.3, 7), log_uniform(rng, 0.03, 0.7)
        self._length, self._forks = log_uniform(rng, 0.25, 1.6), int(rng.choice([0, 0, 1, 3]))
        self._style = str(rng.choice(["stain", "own", "relief"], p=[0.45, 0.35, 0.2]))
        self._material = Material(rng, coco, near=ground if rng.random() < 0.5 or self._style == "relief" else None)
        self._stain = rng.choice([-1, -1, -1, 0.6]) * log_uniform(rng, 0.2, 0.9) * (1 + rng.normal(0, 0.25, 3))
        self._soft = log_uniform(rng, 0.01, 0.22)
        self._mottle = rng.uniform(0, 0.45)

    def shape(self, rng: Random, side: int) -> Array:
        mask = np.zeros((side, side), np.uint8)
        for _ in range(max(1, round(self._count * rng.uniform(0.5, 1.4)))):
            centre = side * np.clip(rng.normal(0.5, self._spread, 2), 0.05, 0.95)
            size = float(np.exp(rng.normal(0, self._size_spread)))
            if self.form == "lines":
                length, width = side * self._length * size, self._width * size**0.5
                stroke(rng, mask, centre, length, width=width, wiggle=self._wiggle, forks=self._forks)
            else:
                radius = side * min(self._radius * size, 0.48)
                fill(mask, outline(rng, centre, radius, aspect=self._aspect, rough=self._rough, corners=self._corners))
        return mask

    def paint(self, rng: Random, picture: Array, mask: Array, variety: float) -> Array:
        side = len(mask)
        depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3).clip(0, side)
        thickness = float(depth.max()) + 0.5
        cover = blur(mask, max(0.6, self._soft * thickness))[..., None]
        own = self._material.paint(rng, side, variety)
        if self._style == "relief" and self.form != "lines":
            height = blur(np.sqrt(depth * (2 * thickness - depth)), 1.2)
            slope = sum(rng.normal(0, 0.16) * np.gradient(height, axis=axis) for axis in (0, 1))
            shadow = blur(mask, 1 + 0.15 * thickness)[..., None] * rng.uniform(0.1, 0.6)
            own = (picture + rng.uniform(0.2, 0.8) * (own - picture)) * np.exp(np.clip(slope, -0.6, 0.4))[..., None]
            picture = picture * (1 - shadow)
        elif self._style != "own":
            patches = noise(rng, side, 3 + side / (2 * thickness + 12), octaves=4)[..., None]
            strength = np.exp(rng.normal(0, 0.4 * variety) + self._mottle * patches)
            stain = self._stain * (1 + rng.normal(0, 0.18 * variety, 3))
            own = (picture + 0.5 * (own - own.mean((0, 1)))) * np.exp(stain * strength)
        painted: Array = (picture + cover * (own - picture)).astype(np.float32)
        return painted


def things_on_a_surface(rng: Random, coco: Coco, side: int, count: int) -> list[Scene]:
    """Up to three classes and some unlabelled clutter, under varied light and sometimes inside a dark frame."""
    ground = Material(rng, coco)
    forms = ["mass", "spots", "lines"]
    first = str(rng.choice(forms, p=[0.5, 0.25, 0.25]))
    others = rng.choice(forms, rng.choice([0, 1, 2], p=[0.5, 0.35, 0.15]), p=[0.2, 0.5, 0.3])
    things = [Thing(rng, coco, ground, str(form)) for form in (first, *others)]
    core = Thing(rng, coco, ground, "mass") if first == "mass" and rng.random() < 0.25 else None
    variety, grey, grain = rng.uniform(0.2, 1.7), rng.random() < 0.35, log_uniform(rng, 0.003, 0.04)
    framed, folds, clutter = rng.choice([0, 0, 0.3, 1]), rng.choice([0, 0, 0.1, 0.3]), rng.choice([0, 0.3, 0.6])
    always = first == "mass" and rng.random() < 0.7
    x, y = coordinates(side)
    scenes = []
    for source in range(count):
        surface = Material(rng, coco, near=ground) if rng.random() < 0.25 * variety else ground
        picture = surface.paint(rng, side, variety)
        ridges = np.abs(noise(rng, side, rng.uniform(2, 5), octaves=2, decay=0.25)) ** 0.6
        picture = picture * np.exp(2 * folds * (ridges - 0.8))[..., None]
        labels = np.zeros((side, side), np.int16)
        for label, thing in enumerate(things, 1):
            if (label == 1 and (always or source == 0)) or rng.random() < 0.72:
                mask = thing.shape(rng, side)
                picture = thing.paint(rng, picture, mask, variety)
                labels[mask > 0] = label
                if label == 1 and core is not None:
                    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3).clip(0, side)
                    mask = (depth * np.exp(0.3 * noise(rng, side, 7)) > rng.uniform(0.2, 0.5) * depth.max()) * mask
                    picture = core.paint(rng, picture, mask, variety)
                    labels[mask > 0] = len(things) + 1
        while rng.random() < clutter:
            stray = Thing(rng, coco, ground, str(rng.choice(sorted({"spots", "lines"} - {first}))))
            picture = stray.paint(rng, picture, stray.shape(rng, side), variety)
        if rng.random() < framed:
            power = rng.choice([2, 2, 4, 20])
            inside = (np.abs(x) ** power + np.abs(y) ** power) ** (1 / power) < rng.uniform(0.9, 1.15 + 0.3 / power)
            picture = picture * blur(inside, log_uniform(rng, 1, 14))[..., None]
            labels[~inside] = 0
        scenes.append(Scene(photograph(rng, picture, change=variety, grey=grey, grain=grain), labels, source))
    return scenes


def mosaics(rng: Random, coco: Coco, side: int, count: int) -> list[Scene]:
    """Regions of several materials that fill the picture, some of them crossed by bands or strewn with blocks."""
    materials = [Material(rng, coco)]
    materials += [Material(rng, coco, near=materials[0] if rng.random() < 0.7 else None) for _ in range(4)]
    regions = int(rng.integers(2, 5))
    cells, variety, grey = log_uniform(rng, 2, 7), rng.uniform(0.4, 1.6), rng.random() < 0.2
    band, straight = log_uniform(rng, 3, 12), rng.random() < 0.5
    scenes = []
    for source in range(count):
        fields = [noise(rng, side, cells, octaves=4, decay=0.4) + rng.normal(0, 0.7) for _ in range(regions)]
        labels = (np.argmax(fields, 0) + 1).astype(np.int16)
        for _ in range(rng.integers(25) if straight else 0):
            block = np.zeros((side, side), np.uint8)
            radius = side * log_uniform(rng, 0.03, 0.2)
            fill(block, outline(rng, rng.uniform(0, side, 2), radius, aspect=rng.uniform(1, 3), rough=0.1, corners=4))
            labels[block > 0] = rng.integers(regions) + 1
        bands = np.zeros((side, side), np.uint8)
        for _ in range(rng.integers(5) if straight else 0):
            stroke(rng, bands, rng.uniform(0, side, 2), 1.5 * side, width=band, wiggle=0.02, forks=1)
        labels[bands > 0] = len(materials)
        picture = np.zeros((side, side, 3), np.float32)
        for label in np.unique(labels):
            picture += blur(labels == label, 1)[..., None] * materials[label - 1].paint(rng, side, variety)
        scenes.append(Scene(photograph(rng, picture, change=variety, grey=grey), labels, source))
    return scenes
