"""Completing a plane's mask from a few strokes, quickly enough to follow a brush.

A class that the examples have not taught is learned from the strokes alone, by the default model. A mask that the
examples gave is corrected instead: each stroke that contradicts it spreads to what lies near and looks alike, and the
rest stays as it was.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, normalize

from fewseg.inference.decide import Judge
from fewseg.inference.planes import Cutout, Plane
from fewseg.inference.scale import USUAL, Scale
from fewseg.inference.viewer import Viewer
from fewseg.nets.default import DefaultModel
from fewseg.nets.guide import fit_guide
from fewseg.nets.views import Shot, View
from fewseg.ops import filters
from fewseg.ops.resampling import label_cover, resample
from fewseg.types import UNLABELLED, Array

_MOST_PIXELS = 1_500_000
"""A larger plane is completed on every second pixel, or third, and so on."""
_UNLIKE_SHARE = 0.4
"""Without a stroke on the background, this share of the patches, those least like the strokes, stands in for it."""
_SURE_LOGIT = 3.0
_ANCHORS = 160
_SHARPNESS = 2.0
_REACH = 0.2
"""The share of the picture over which a stroke's pull fades to its floor."""
_COLOUR_SPREAD = 0.5
_NOISE = 0.05


@dataclass(frozen=True, eq=False)
class Guess:
    """What the examples make of a plane: its labels and their confidence, and the classes that were taught."""

    labels: Array
    confidence: Array
    taught: Collection[int]


def whole_view(viewer: Viewer, plane: Plane, scale: Scale) -> View:
    """All of a plane in one view: at `scale`, unless that would take tiles."""
    scale = scale if len(plane.tiling(scale).tiles) == 1 else USUAL
    return viewer.view(Cutout.of(plane, scale, plane.tiling(scale).whole))


def complete(model: DefaultModel, view: View, strokes: Array, guess: Guess | None) -> Array:
    """A label for every pixel, and the strokes' own wherever they lie.

    Args:
        view: The plane, from `whole_view`.
        strokes: (H, W) signed labels on the plane's grid, `UNLABELLED` where it is untouched. Not all of it is.
    """
    marks = _marks(strokes, view.rgb.shape[:2])
    drawn = np.unique(marks[marks != UNLABELLED]).tolist()
    step = math.ceil(math.sqrt(strokes.size / _MOST_PIXELS))
    sample = tuple(slice(min(step, length) // 2, None, step) for length in strokes.shape)
    before = labels = guess.labels[sample] if guess else np.zeros(strokes[sample].shape, np.uint8)
    if untaught := [each for each in drawn if each and not (guess and each in guess.taught)]:
        needs_background = 0 not in drawn and (guess is not None or len(drawn) == 1)
        learned = _learn(model, view, _with_background(view, marks) if needs_background else marks, labels.shape)
        labels = np.where(np.isin(learned, untaught), learned, labels)
    if guess:
        labels = _correct(view, marks, labels, guess.confidence[sample])
    whole = _nearest(labels.astype(strokes.dtype), strokes.shape)
    if guess and step > 1:  # Away from the changes, the guess keeps its own finer outline.
        changed = cv2.dilate((labels != before).astype(np.uint8), np.ones((3, 3), np.uint8))
        np.copyto(whole, guess.labels, where=_nearest(changed, strokes.shape) == 0, casting="unsafe")
    np.copyto(whole, strokes, where=strokes != UNLABELLED)
    return whole


def _nearest(labels: Array, shape: Sequence[int]) -> Array:
    return cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def _marks(strokes: Array, shape: Sequence[int]) -> Array:
    """The strokes on the working pixels, where even the smallest click fills one."""
    marks = _nearest(strokes, shape)
    rows, columns = np.divmod(np.flatnonzero(strokes != UNLABELLED), strokes.shape[1])
    at = rows * shape[0] // strokes.shape[0], columns * shape[1] // strokes.shape[1]
    marks[at] = np.where(marks[at] == UNLABELLED, strokes[rows, columns], marks[at])
    return marks


def _tokens(view: View) -> Tensor:
    """(N, D) unit vectors, whose cosine is the mean of the encoder's blocks'."""
    return normalize(torch.cat(list(view.centred), 1), dim=1)


def _with_background(view: View, marks: Array) -> Array:
    touched = torch.from_numpy(resample((marks > 0).astype(np.float32), view.grid)).flatten() > 0
    tokens = _tokens(view)
    likeness = (tokens @ tokens[touched].T).amax(1)
    unlike = (likeness <= likeness.quantile(_UNLIKE_SHARE)) & ~touched
    pixels = unlike.view(view.grid).numpy().repeat(view.detail, 0).repeat(view.detail, 1)
    return np.where(pixels, 0, marks)


def _learn(model: DefaultModel, view: View, marks: Array, shape: tuple[int, ...]) -> Array:
    """The mask that the model gives a view when its only example is that view, labelled by `marks`."""
    judge = Judge(tuple(np.unique(marks[marks > 0]).tolist()), bool((marks == 0).any()))
    if len(judge.ids) == 1 and not judge.background:
        return np.full(shape, judge.ids[0])
    cover = torch.from_numpy(label_cover(marks, [0, *judge.ids], marks.shape))
    logits = model(fit_guide([Shot(view, cover)]), view).pixels
    labels, confidence = judge.blank(shape)
    judge.paint([logits], logits.shape[1], labels, confidence)
    return labels


def _correct(view: View, marks: Array, labels: Array, confidence: Array) -> Array:
    """Gaussian-process regression, for each label, of what its score lacks at the strokes."""
    sure = 1 / (1 + math.exp(-_SURE_LOGIT))
    chance = confidence.astype(np.float32).clip(0.5, sure)
    margin = np.log(chance / (1 - chance)) / _SURE_LOGIT
    beneath = _nearest(labels.astype(marks.dtype), marks.shape)
    anchors = _anchors(marks, beneath != marks)
    wanted, had, lead = (each.flat[anchors] for each in (marks, beneath, _nearest(margin, marks.shape)))
    ids = np.union1d(wanted, had)
    targets, scores = np.where(wanted == ids[:, None], 1, -1), np.where(had == ids[:, None], lead, -lead)
    lacking = torch.from_numpy(targets - scores).float()

    kernel = _likeness(view, torch.from_numpy(anchors))
    among = kernel[:, anchors]
    weights = torch.linalg.solve((among + among.T) / 2 + _NOISE * torch.eye(len(among)), lacking.T)
    shifts = (weights.T @ kernel).unflatten(1, marks.shape).numpy()

    corrected, best = labels.astype(np.int32), np.where(np.isin(labels, ids), np.float32(-np.inf), margin)
    for each, shift in zip(ids.tolist(), shifts, strict=True):
        score = resample(shift, labels.shape) + np.where(labels == each, margin, -margin)
        np.copyto(corrected, each, where=score > best)
        np.maximum(best, score, out=best)
    return corrected


def _anchors(marks: Array, disputed: Array) -> Array:
    """Flat indices of a bounded number of marked pixels: in each cell of a grid, one of each kind."""
    rows, columns = np.nonzero(marks != UNLABELLED)
    kinds = 2 * marks[rows, columns].astype(np.int64) + disputed[rows, columns]
    cell = 4
    while True:
        _, chosen = np.unique(kinds * marks.size + rows // cell * marks.shape[1] + columns // cell, return_index=True)
        if len(chosen) <= _ANCHORS or cell > max(marks.shape):
            return np.asarray(rows[chosen] * marks.shape[1] + columns[chosen])
        cell += cell // 2


def _likeness(view: View, anchors: Tensor) -> Tensor:
    """(anchors, H W) in 0..1: how alike each working pixel is to each anchor, by its tokens, place and colour."""
    size = torch.tensor(view.rgb.shape[:2])
    places = (torch.stack([anchors // size[1], anchors % size[1]], 1) + 0.5) / size
    tokens, at = _tokens(view), 2 * places.flip(1)[None, None] - 1
    own = grid_sample(tokens.T.unflatten(1, view.grid)[None], at, padding_mode="border", align_corners=False)
    stretch = size / size.prod().sqrt()
    near = torch.exp(-torch.cdist(places * stretch, view.positions * stretch) / _REACH)
    coarse = torch.exp(_SHARPNESS * (normalize(own[0, :, 0].T, dim=1) @ tokens.T - 1)) * (1 + near) / 2
    kernel: Tensor = interpolate(coarse.unflatten(1, view.grid)[None], size.tolist(), mode="bilinear")[0].flatten(1)
    colours = view.pixels[filters.COLOUR].flatten(1).T
    colours = colours / (colours.var(0).sum().sqrt() + 0.05)
    return kernel.mul_(torch.cdist(colours[anchors], colours).square_().div_(-_COLOUR_SPREAD).exp_().add_(1).div_(2))
