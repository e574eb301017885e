"""Classifiers of single pixels, fitted on the examples. They find what is too thin or small for a patch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fewseg.nets.views import Shot
from fewseg.ops import filters
from fewseg.ops.probes import apply_probe, best_cut, fit_logistic

_UNITS = 32
_INVARIANT = _UNITS + filters.RELATIVE.stop - filters.RELATIVE.start
_BACKGROUND_SAMPLE = 2200
_CLASS_SAMPLE = 700
_PIXELS_AT_ONCE = 4000
"""The units of so many stay in the processor's cache."""
_LIMIT = 8.0


@cache
def _projection(device: torch.device) -> Tensor:
    """Fixed random units: the first half see every feature, the second half only the relative ones."""
    weights = np.random.RandomState(0).standard_normal((2 * _UNITS, filters.COUNT + 1))  # A stream that never changes.
    weights[_UNITS:, : filters.RELATIVE.start] = 0
    weights[:, :-1] *= 0.35
    weights[:, -1] *= 0.7
    return torch.from_numpy(weights).float().to(device)


def _units(centred: Tensor) -> Tensor:
    projection = _projection(centred.device)
    return (projection[:, :-1] @ centred).add_(projection[:, -1:]).relu_()


def expand(features: Tensor, centre: Tensor) -> Tensor:
    """(F, P) features as (units + F, P) inputs of a linear classifier. The relative ones come last."""
    features = features - centre[:, None]
    units = _units(features)
    return torch.cat([units[:_UNITS], features, units[_UNITS:]])


def classify(features: Tensor, centre: Tensor, probes: Tensor) -> Tensor:
    """(C, H, W) logits of (F, H, W) features, from (inputs + 1, C) linear classifiers of what `expand` gives."""
    pixels = features.flatten(1) - centre[:, None]
    first, direct, last, bias = probes.T.split([_UNITS, len(pixels), _UNITS, 1], 1)
    slopes, parts = torch.cat([first, last], 1), pixels.split(_PIXELS_AT_ONCE, 1) if pixels.is_cpu else [pixels]
    logits = torch.cat([slopes @ _units(part) for part in parts], 1).addmm_(direct.contiguous(), pixels)
    return logits.add_(bias).clamp_(-_LIMIT, _LIMIT).view(-1, *features.shape[1:])


@dataclass(frozen=True, eq=False)
class PixelProbes:
    """Two classifiers a class: one uses everything, the other nothing that depends on exposure.

    Attributes:
        centre: (F,) mean features.
        weights: (inputs + 1, 2 * classes), with zero at the cut that suits the examples best.
        skill: (classes, 2) IoU on the examples.
    """

    centre: Tensor
    weights: Tensor
    skill: Tensor

    @classmethod
    def fit(cls, shots: Sequence[Shot]) -> "PixelProbes":
        features, targets, weights = _sample(shots)
        centre = features.mean(1)
        inputs = expand(features, centre).T.contiguous()
        relative = fit_logistic(inputs[:, -_INVARIANT:], targets, penalty=2e-3)
        probes = [fit_logistic(inputs, targets, penalty=2e-3), pad(relative, (0, 0, inputs.shape[1] - _INVARIANT, 0))]
        both = torch.stack(probes, 2).flatten(1)
        cut, skill = best_cut(apply_probe(inputs, both), targets.repeat_interleave(2, 1), weights)
        both[-1] -= cut
        return cls(centre, both, skill.view(-1, 2))

    def __call__(self, features: Tensor) -> Tensor:
        """(F, H, W) features to (classes, 2, H, W) logits."""
        return classify(features, self.centre, self.weights).view(-1, 2, *features.shape[1:])


def _sample(shots: Sequence[Shot]) -> tuple[Tensor, Tensor, Tensor]:
    """(F, S) features of pixels drawn for each label, their (S, classes) targets, and the area each stands for."""
    areas = torch.stack([shot.cover.sum((1, 2)) for shot in shots]).sum(0)
    quotas = torch.tensor([_BACKGROUND_SAMPLE] + [_CLASS_SAMPLE] * (len(areas) - 1))
    rates = quotas / areas.clamp_min(1e-6)
    rng = np.random.default_rng(0)
    features, targets, weights = [], [], []
    for shot in shots:
        cover = shot.cover.flatten(1)
        chance = (rates @ cover).clamp_max(1)
        drawn = torch.from_numpy(np.flatnonzero(rng.random(len(chance), np.float32) < chance.numpy()))
        features.append(shot.view.pixels.flatten(1)[:, drawn])
        targets.append((cover[1:, drawn] / cover[:, drawn].sum(0)).T)
        weights.append(1 / chance[drawn])
    return torch.cat(features, 1), torch.cat(targets), torch.cat(weights)
