"""Checking a fit on its own examples, each held out in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fewseg.inference.decide import Judge
from fewseg.inference.viewer import Viewer
from fewseg.nets.default import DefaultModel
from fewseg.nets.guide import Guide, fit_guide
from fewseg.nets.views import Shot

_FOLDS = 5
_SHIFTS = torch.linspace(-1.5, 1.5, 13)
_CAUTION = 0.015
"""The IoU that a shift of 1 must gain: a few examples are thin evidence."""


@dataclass(frozen=True)
class Check:
    """The shift of the logits that suits the held-out examples, and their mean IoU before any shift."""

    shift: float
    iou: float


def hold_out(
    viewer: Viewer, model: DefaultModel, judge: Judge, shots: Sequence[Shot], examples: Sequence[int]
) -> Check | None:
    """`examples` says which example each shot comes from. None if no class is shown by two of them."""
    folds = {example: number % _FOLDS for number, example in enumerate(sorted(set(examples)))}

    def learn_without(fold: int) -> list[tuple[Shot, Guide, Tensor]]:
        """Each of the fold's shots, with what the others teach, and which labels that covers."""
        rest = [shot for shot, example in zip(shots, examples, strict=True) if folds[example] != fold]
        taught = sum((shot.patch_cover.sum(0) for shot in rest), torch.zeros(1 + len(judge.ids)))[1:] > 0
        if not taught.any():
            return []
        kept = torch.cat([torch.tensor([True]), taught])
        guide = fit_guide(rest if taught.all() else [Shot(shot.view, shot.cover[kept]) for shot in rest])
        return [(shot, guide, kept) for shot, example in zip(shots, examples, strict=True) if folds[example] == fold]

    def test(trial: tuple[Shot, Guide, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        shot, guide, kept = trial
        logits, cover = model(guide, shot.view).pixels[:, ::2, ::2], shot.cover[kept, ::2, ::2]
        return kept[1:], _overlaps(judge, logits, cover), cover[1:]

    counts = torch.zeros(len(_SHIFTS), 2, len(judge.ids))
    tested = torch.zeros(len(judge.ids), dtype=torch.bool)
    trials = chain.from_iterable(viewer.each(learn_without, set(folds.values())))
    for taught, overlaps, cover in viewer.each(test, trials):
        counts[..., taught] += overlaps
        tested[taught] |= cover.sum((1, 2)) > 0
    if not tested.any():
        return None
    iou = (counts[:, 0] / counts[:, 1])[:, tested].mean(1)
    return Check(float(_SHIFTS[(iou - _CAUTION * _SHIFTS.square()).argmax()]), float(iou[len(_SHIFTS) // 2]))


def _overlaps(judge: Judge, logits: Tensor, cover: Tensor) -> Tensor:
    """(shifts, 2, classes) intersection and union, over the labelled pixels."""
    best, winner = logits.flatten(1).max(0)  # A shift changes only whether the winner beats background.
    marked = ((best + _SHIFTS[:, None] > 0) | (not judge.background)).float()
    won, cover = one_hot(winner, len(logits)), cover.flatten(1).T
    both = marked @ (won * cover[:, 1:])
    return torch.stack([both, marked @ (won * cover.sum(1, keepdim=True)) + cover[:, 1:].sum(0) - both], 1)
