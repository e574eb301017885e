"""A plane far larger than the examples shows either the same in more pixels, or more at the same size.

Whichever reading makes its patches look more like the examples' wins. The same holds for a far smaller one.
"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np

from fewseg.inference.fit import Lesson
from fewseg.inference.planes import Cutout, Plane
from fewseg.inference.scale import Scale
from fewseg.inference.viewer import Viewer
from fewseg.nets.guide import match_space
from fewseg.nets.views import View

_SIMILAR_SIZE = 2.0
_TRIAL_TILES = 3
_PATCH_STEP = 5
_DOUBT = 0.98
"""The second reading must come this much nearer: it is the rarer one, and may take a hundred times as long."""
_UNRELATED = 0.55
"""Patches of any two photos are about so far apart, which is no evidence for it."""
_HOPELESS = 0.025
"""Once it is so far behind, no further tile is tried."""


def scale_for(viewer: Viewer, lesson: Lesson, plane: Plane) -> Scale:
    ratio = plane.side / lesson.side
    if 1 / _SIMILAR_SIZE < ratio < _SIMILAR_SIZE:
        return lesson.scale

    def trials(scale: Scale) -> Iterator[Cutout]:
        tiles = plane.tiling(scale).tiles
        for index in np.random.default_rng(0).permutation(len(tiles))[:_TRIAL_TILES]:
            yield Cutout.of(plane, scale, tiles[index])

    def distance(view: View) -> float:
        patches = match_space(view.tokens[:, ::_PATCH_STEP], lesson.guide.centre)
        return 1 - float((patches @ lesson.guide.keys.mT).amax(2).mean())

    bar = min(_DOUBT * fmean(viewer.see(distance, trials(lesson.scale))), _UNRELATED)
    other = replace(lesson.scale, patches=lesson.scale.patches * ratio)
    found: list[float] = []
    for cutout in trials(other):
        found += viewer.see(distance, [cutout])
        if fmean(found) > bar + _HOPELESS:
            break
    return other if fmean(found) < bar else lesson.scale
