"""From examples and unlabelled pictures to a lesson."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from fewseg.errors import InputError
from fewseg.inference.anatomy import Anatomy, agrees, find_parts
from fewseg.inference.decide import Judge
from fewseg.inference.fit import Lesson
from fewseg.inference.holdout import hold_out
from fewseg.inference.planes import Plane, Viewer
from fewseg.inference.predictor import Predictor, scale_for
from fewseg.inference.scale import choose_scale, smallest_object
from fewseg.inference.shots import choose_sheets, choose_shots
from fewseg.inference.stacks import Cut, Stack
from fewseg.inference.unlabelled import pseudo_examples, sample_pictures
from fewseg.nets.default import DefaultModel
from fewseg.nets.guide import fit_guide
from fewseg.nets.views import View
from fewseg.types import Array, ExampleSet, Image, Picture, Volume

_SLICES_THROUGH_AN_OBJECT = 4
_WIDEST_GAP_MM = 6.5
_UNLABELLED = 16
_TILES_A_PICTURE = 4


def learn(
    viewer: Viewer, model: DefaultModel, examples: ExampleSet, unlabelled: Sequence[Callable[[], Picture]]
) -> Lesson:
    scans = [(item.picture, item.labels) for item in examples.items if isinstance(item.picture, Volume)]
    cut = Cut.of(scans)
    sheets = choose_sheets(examples.items, cut)
    labels = frozenset.union(*(sheet.shown for sheet in sheets))
    if len(labels) < 2:
        raise InputError(
            f"{examples.items[0].name} and any other examples label one class and nothing else. "
            "Label some background, or another class, so that there is something to tell it from."
        )
    smallest = smallest_object([sheet.labels for sheet in sheets], sorted(labels - {0}))
    side = float(np.median([sheet.plane.side for sheet in sheets]))
    scale = choose_scale(smallest, side)
    ids, shots, origins = choose_shots(viewer, sheets, scale)
    lesson = Lesson(Judge(ids, 0 in labels), scale, side, cut, fit_guide(shots))

    if check := hold_out(model, lesson.judge, shots, origins):
        lesson = replace(lesson, shift=check.shift, expected_iou=check.iou)
    if placed := [(Stack.of(volume, cut, labels), labels) for volume, labels in scans if volume.affine is not None]:
        gap = min(_WIDEST_GAP_MM, smallest * side * placed[0][0].spacing[1] / _SLICES_THROUGH_AN_OBJECT)
        lesson = replace(lesson, cut=replace(cut, gap=gap))
        return replace(lesson, anatomy=_anatomy(Predictor(viewer, model, lesson, 0), placed))
    if views := _unlabelled_views(viewer, lesson, unlabelled):
        scores = [model(lesson.guide, view) for view in views]
        if extra := pseudo_examples(lesson.judge, shots, views, scores):
            lesson = replace(lesson, guide=fit_guide(shots + extra))
    return lesson


def _unlabelled_views(viewer: Viewer, lesson: Lesson, loaders: Sequence[Callable[[], Picture]]) -> list[View]:
    rng = np.random.default_rng(0)

    def some_tiles(picture: Picture) -> list[View]:
        if not isinstance(picture, Image):
            return []
        plane = Plane.of(picture)
        scale = scale_for(viewer, lesson, plane)
        tiles = plane.tiling(scale).tiles
        return [viewer.view(plane, scale, tiles[n]) for n in rng.permutation(len(tiles))[:_TILES_A_PICTURE]]

    pictures = islice(sample_pictures(loaders, some_tiles), _UNLABELLED)
    return list(islice((view for _, views in pictures for view in views), _UNLABELLED))


def _anatomy(predictor: Predictor, scans: Sequence[tuple[Stack, Array]]) -> Anatomy | None:
    """Segment the first example scan throughout, to see where its structures end. The other examples must agree."""
    (stack, labels), *others = scans
    judge, sample = predictor.lesson.judge, stack.sample(predictor.lesson.cut.gap)
    if len(sample) < 3:
        return None
    logits, looks = predictor.scan(stack)
    labelled = np.zeros(logits.shape[1:], np.int32)
    for index, plane in enumerate(stack.upright(labels)):
        if plane.max() > 0:
            small = cv2.resize(plane.astype(np.int32), labelled.shape[:0:-1], interpolation=cv2.INTER_NEAREST)
            nearest = min(max(round((index - sample.start) / sample.step), 0), len(sample) - 1)
            np.copyto(labelled[nearest], small, where=small > 0)
    parts = find_parts(judge, logits, labelled, stack.plane(0).side * stack.spacing[1])
    steady = [
        part
        for part in parts
        if all(
            agrees(parts, part.index, other.upright(ids)[:, ::4, ::4] == judge.ids[part.index]) for other, ids in others
        )
    ]
    return Anatomy(tuple(steady), looks, sample.step * stack.spacing[0]) if steady else None
