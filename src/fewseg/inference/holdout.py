"""Checking a fit on its own examples, each held out in turn."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fewseg.inference.decide import Judge
from fewseg.nets.default import DefaultModel
from fewseg.nets.guide import fit_guide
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


def hold_out(model: DefaultModel, judge: Judge, shots: Sequence[Shot], examples: Sequence[int]) -> Check | None:
    """`examples` says which example each shot comes from. None if no class is shown by two of them."""
    folds = {example: number % _FOLDS for number, example in enumerate(sorted(set(examples)))}
    counts = torch.zeros(len(_SHIFTS), 2, len(judge.ids))
    tested = torch.zeros(len(judge.ids), dtype=torch.bool)
    for fold in set(folds.values()):
        rest = [shot for shot, example in zip(shots, examples, strict=True) if folds[example] != fold]
        taught = sum((shot.patch_cover.sum(0) for shot in rest), torch.zeros(1 + len(judge.ids)))[1:] > 0
        if not taught.any():
            continue
        kept = torch.cat([torch.tensor([True]), taught])
        guide = fit_guide(rest if taught.all() else [Shot(shot.view, shot.cover[kept]) for shot in rest])
        for shot, example in zip(shots, examples, strict=True):
            if folds[example] == fold:
                logits, cover = model(guide, shot.view).pixels[:, ::2, ::2], shot.cover[kept, ::2, ::2]
                counts[..., taught] += torch.stack([_overlap(judge, logits + shift, cover) for shift in _SHIFTS])
                tested[taught] |= cover[1:].sum((1, 2)) > 0
    if not tested.any():
        return None
    iou = (counts[:, 0] / counts[:, 1])[:, tested].mean(1)
    return Check(float(_SHIFTS[(iou - _CAUTION * _SHIFTS.square()).argmax()]), float(iou[len(_SHIFTS) // 2]))


def _overlap(judge: Judge, logits: Tensor, cover: Tensor) -> Tensor:
    """(2, classes) intersection and union, over the labelled pixels."""
    marked = judge.choose(logits)[0] == torch.arange(1, len(cover))[:, None, None]
    both = (marked * cover[1:]).sum((1, 2))
    return torch.stack([both, (marked * cover.sum(0) + cover[1:]).sum((1, 2)) - both])
