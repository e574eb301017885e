"""Generated grey cuts through a random body: its parts keep their places, roughly, and many look alike."""

import numpy as np

from fewseg.research.default.scenes.coco import Coco
from fewseg.research.default.scenes.drawing import Random, Scene, blur, log_uniform, noise, photograph, warp_maps
from fewseg.research.default.scenes.materials import Material

_LABELLED = 5


def phantom_cuts(rng: Random, coco: Coco, side: int, count: int) -> list[Scene]:
    """Each scene is another individual, cut at another height; some bodies are seen through, as by X-rays."""
    parts = int(rng.integers(7, 16))
    body = rng.uniform(0.6, 1.0, 2)
    centres = np.hstack([rng.uniform(-0.62, 0.62, (parts, 2)) * body, rng.normal(0, 0.35, (parts, 1))])
    sizes = np.sort([log_uniform(rng, 0.07, 0.45) for _ in range(parts)])[::-1, None]
    radii = np.hstack([sizes * np.exp(rng.normal(0, 0.25, (parts, 2))), 0.3 + sizes * rng.uniform(1, 3, (parts, 1))])
    tones = rng.choice(rng.uniform(0.1, 0.9, 4), parts) + rng.normal(0, 0.04, parts)
    surfaces = [Material(rng, coco) for _ in range(4)]
    surface_of = rng.integers(4, size=parts)
    rims = rng.choice([0, 0, -0.25, 0.25], parts)
    label_of = np.zeros(parts, int)
    label_of[rng.permutation(parts - 1)[:_LABELLED]] = np.arange(1, _LABELLED + 1)
    for first in range(0, parts - 1, 2):
        if rng.random() < 0.4:  # A mirrored twin, which may be the same class or another.
            centres[first + 1] = centres[first] * (-1, 1, 1) + rng.normal(0, 0.04, 3)
            for trait in (radii, tones, surface_of, rims, *([label_of] if rng.random() < 0.3 else [])):
                trait[first + 1] = trait[first]
    bends = int(rng.integers(2**31))
    flesh, skin = rng.uniform(0.1, 0.55), rng.uniform(0.1, 0.8)
    through, amount, grain = rng.random() < 0.2, rng.uniform(0.4, 1.1), log_uniform(rng, 0.008, 0.06)
    crumbs = rng.uniform(0.3, 1.5)

    scenes = []
    for source in range(count):
        x, y = warp_maps(rng, side, amount)
        height = rng.normal(0, 0.1 if through else 0.33)
        textures = [surface.paint(rng, side, 0.3).mean(2) for surface in surfaces]
        textures = [0.6 * (texture - texture.mean()) for texture in textures]
        reach = np.hypot(x / body[0], y / body[1])
        picture = np.where(reach > 0.9, skin, flesh) + textures[0]
        for tone in rng.choice(tones, 2):
            picture += blur(noise(rng, side, 14, octaves=3, decay=0.4) > crumbs, 1) * (tone - picture) * 0.8
        labels = np.zeros((side, side), np.int16)
        habit = np.random.default_rng(bends)
        for part in range(parts):
            centre = centres[part] + amount * rng.normal(0, (0.04, 0.04, 0.08))
            radius = radii[part] * np.exp(amount * rng.normal(0, 0.15, 3))
            bumps = 0.22 * noise(habit, side, 6) + 0.16 * noise(rng, side, 7, octaves=2, decay=0.3)
            distance = sum(((axis - at) / r) ** 2 for axis, at, r in zip((x, y, height), centre, radius, strict=True))
            distance = distance * np.exp(bumps)
            mask = (distance < 1) & (reach < 0.9)
            tone = tones[part] + rng.normal(0, 0.05) + textures[surface_of[part]] + rims[part] * (distance > 0.65)
            if through:
                picture += blur(mask, 2.5) * 0.6 * (tone - flesh)
                labels[mask & (label_of[part] > 0)] = label_of[part]
            else:
                picture += blur(mask, 2) * 0.6 * (part % 3 > 0) * (flesh - picture)
                picture += blur(mask, 0.8) * (tone - picture)
                labels[mask] = label_of[part]
        picture = np.repeat((picture * blur(reach < 1, 1.5))[..., None], 3, 2).astype(np.float32)
        scenes.append(Scene(photograph(rng, picture, change=0.9, grey=True, grain=grain), labels, source))
    return scenes
