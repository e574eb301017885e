"""From examples and unlabelled pictures to a lesson."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
from torch.nn.functional import avg_pool2d

from fewseg.inference.anatomy import Anatomy, agrees, find_parts
from fewseg.inference.closeups import Excerpt
from fewseg.inference.decide import Judge
from fewseg.inference.fit import Lesson
from fewseg.inference.framing import scale_for
from fewseg.inference.holdout import hold_out
from fewseg.inference.planes import Cutout, Plane, excerpt
from fewseg.inference.predictor import Predictor
from fewseg.inference.refiner import FINER, Refiner
from fewseg.inference.scale import choose_scale, object_sizes
from fewseg.inference.shots import choose_sheets, choose_tiles, shown_labels
from fewseg.inference.stacks import Cut, Stack
from fewseg.inference.unlabelled import safe_views, sample_pictures
from fewseg.inference.viewer import Viewer
from fewseg.nets.default import DefaultModel
from fewseg.nets.guide import fit_guide
from fewseg.nets.views import Shot
from fewseg.types import Array, ExampleSet, Image, Picture, Volume

_SLICES_THROUGH_AN_OBJECT = 4
_WIDEST_GAP_MM = 6.5
_UNLABELLED = 16
_TILES_A_PICTURE = 4


@dataclass(frozen=True, eq=False)
class _Unlabelled:
    """A tile of an unlabelled picture. Only a refiner needs its plane."""

    cutout: Cutout
    plane: Plane | None


def learn(
    viewer: Viewer,
    model: DefaultModel,
    examples: ExampleSet,
    unlabelled: Sequence[Callable[[], Picture]],
    refiner: Refiner | None = None,
) -> Lesson:
    scans = [(item.picture, item.labels) for item in examples.items if isinstance(item.picture, Volume)]
    cut = Cut.of(scans)
    sheets = choose_sheets(examples.items, cut)
    labels = shown_labels(sheets, examples)
    sizes = object_sizes([sheet.labels for sheet in sheets], sorted(labels - {0}))
    side = float(np.median([sheet.plane.side for sheet in sheets]))
    scale = choose_scale(sizes, side)
    ids, tiles = choose_tiles(sheets, scale)
    cutouts = ((Cutout.of(sheet.plane, scale, tile), sheet.labels_under(scale, tile)) for sheet, tile in tiles)
    shots = viewer.shots([(cutout, cutout.cover(under, ids)) for cutout, under in cutouts])
    lesson = Lesson(Judge(ids, 0 in labels), scale, side, cut, fit_guide(shots))

    if check := hold_out(viewer, model, lesson.judge, shots, [sheet.example for sheet, _ in tiles]):
        lesson = replace(lesson, shift=check.shift, expected_iou=check.iou)
    given = []
    if refiner:
        given = [
            Excerpt(excerpt(sheet.plane, scale, tile), sheet.labels_under(scale, tile), shot.cover.shape[1:])
            for (sheet, tile), shot in zip(tiles, shots, strict=True)
        ]
        lesson = replace(lesson, closeups=refiner.learn(lesson, given, []))
    if placed := [(Stack.of(volume, cut, labels), labels) for volume, labels in scans if volume.affine is not None]:
        gap = min(_WIDEST_GAP_MM, min(sizes) * side * placed[0][0].spacing[1] / _SLICES_THROUGH_AN_OBJECT)
        lesson = replace(lesson, cut=replace(cut, gap=gap))
        return replace(lesson, anatomy=_anatomy(Predictor(viewer, model, lesson, 0), placed))
    if others := _sample_tiles(viewer, lesson, unlabelled, planes=refiner is not None):
        return _teach_itself(viewer, model, refiner, lesson, shots, given, others)
    return lesson


def _teach_itself(
    viewer: Viewer,
    model: DefaultModel,
    refiner: Refiner | None,
    lesson: Lesson,
    shots: list[Shot],
    given: Sequence[Excerpt],
    others: Sequence[_Unlabelled],
) -> Lesson:
    """The lesson with the safest of the unlabelled tiles as further examples."""
    judge = lesson.judge
    seen = viewer.see(lambda view: (view, model(lesson.guide, view)), (other.cutout for other in others))
    views, scores = zip(*seen, strict=True)

    def labelled(index: int) -> tuple[Shot, Excerpt | None]:
        plane, logits = others[index].plane, scores[index].pixels
        if not (refiner and plane):
            return Shot(views[index], judge.cover(logits)), None
        fine = refiner(lesson, plane, logits, 0)
        guess = Excerpt(plane, np.array([0, *judge.ids])[judge.choose(fine)[0]], logits.shape[1:])
        return Shot(views[index], avg_pool2d(judge.cover(fine), FINER)), guess

    if not (extra := list(viewer.each(labelled, safe_views(judge, shots, views, scores)))):
        return lesson
    closeups = refiner.learn(lesson, given, [guess for _, guess in extra if guess]) if refiner else ()
    return replace(lesson, guide=fit_guide(shots + [shot for shot, _ in extra]), closeups=closeups)


def _sample_tiles(
    viewer: Viewer, lesson: Lesson, loaders: Sequence[Callable[[], Picture]], *, planes: bool
) -> list[_Unlabelled]:
    rng = np.random.default_rng(0)

    def some_tiles(picture: Picture) -> list[_Unlabelled]:
        if not isinstance(picture, Image):
            return []
        plane = Plane.of(picture)
        scale = scale_for(viewer, lesson, plane)
        tiles = plane.tiling(scale).tiles
        return [
            _Unlabelled(Cutout.of(plane, scale, tiles[n]), excerpt(plane, scale, tiles[n]) if planes else None)
            for n in rng.permutation(len(tiles))[:_TILES_A_PICTURE]
        ]

    pictures = islice(sample_pictures(loaders, some_tiles), _UNLABELLED)
    return list(islice((tile for _, tiles in pictures for tile in tiles), _UNLABELLED))


def _anatomy(predictor: Predictor, scans: Sequence[tuple[Stack, Array]]) -> Anatomy | None:
    """Segment the first example scan throughout, to see where its structures end. The other examples must agree."""
    (stack, labels), *others = scans
    judge, sample = predictor.lesson.judge, stack.sample(predictor.lesson.cut.gap)
    if len(sample) < 3:
        return None
    survey = predictor.survey(stack, predictor.scale_of(stack))
    labelled = np.zeros(survey.greys.shape, np.int32)
    for index, plane in enumerate(stack.upright(labels)):
        if plane.max() > 0:
            small = cv2.resize(plane.astype(np.int32), labelled.shape[:0:-1], interpolation=cv2.INTER_NEAREST)
            nearest = min(max(round((index - sample.start) / sample.step), 0), len(sample) - 1)
            np.copyto(labelled[nearest], small, where=small > 0)
    parts = find_parts(judge, survey, labelled, stack.plane(0).side * stack.spacing[1])
    checks = [(other.upright(ids)[:, ::4, ::4], other.centre()) for other, ids in others]
    steady = [
        part
        for part in parts
        if all(agrees(parts, part.index, ids == judge.ids[part.index], centre) for ids, centre in checks)
    ]
    return Anatomy(tuple(steady), survey.looks, survey.gap) if steady else None
