"""From each class's logits to one label a pixel, on the input's own grid and in bounded memory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, one_hot

from fewseg.types import Array

_VALUES_AT_ONCE = 500_000
"""Larger pieces leave the processor's cache, and holes in the heap that add to the peak of memory."""
_LOGITS_PER_ODDS = 1.5
_HOPELESS = -10.0
"""Beside background, a class that stays below this logit changes no label, and no `float16` confidence."""


def sensitivity_shift(sensitivity: float) -> float:
    """What to add to every logit. A sensitivity of 0.5 adds nothing."""
    return _LOGITS_PER_ODDS * math.log(sensitivity / (1 - sensitivity))


@dataclass(frozen=True)
class Judge:
    """Lets the classes `ids` compete for each pixel, and background too if the examples hold any."""

    ids: tuple[int, ...]
    background: bool

    def blank(self, shape: Sequence[int], *, order: Literal["C", "F"] = "C") -> tuple[Array, Array]:
        """Arrays for labels and confidence."""
        kind = np.uint8 if max(self.ids) < 256 else np.uint16
        return np.zeros(shape, kind, order), np.zeros(shape, np.float16, order)

    def choose(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """(classes, ...) logits to the winner's index (0 for background, then the classes) and its probability."""
        best = torch.full_like(logits[0], 0 if self.background else -torch.inf)
        winner = torch.zeros(best.shape, dtype=torch.int32)
        for index, scores in enumerate(logits, 1):
            winner.masked_fill_(scores > best, index)
            best = torch.maximum(best, scores)
        total = (logits - best).exp_().sum(0)
        return winner, (total + (-best).exp_() if self.background else total).reciprocal_()

    def presence(self, logits: Tensor, classes: Mapping[int, str]) -> dict[str, float]:
        """Each class's name, and its highest probability among (views, classes) logits."""
        chances = dict(zip(self.ids, logits.amax(0).sigmoid().tolist(), strict=True))
        return {name: chances.get(each, 0.0) for each, name in classes.items()}

    def cover(self, logits: Tensor) -> Tensor:
        """(classes, H, W) logits as the (1 + classes, H, W) masks of background and of each class."""
        return one_hot(self.choose(logits)[0].long(), 1 + len(self.ids)).permute(2, 0, 1).float()

    def paint(self, bands: Iterable[Tensor], height: int, labels: Array, confidence: Array) -> None:
        """Fill (H, W) arrays from consecutive (classes, rows, w) bands of logits that are `height` rows in all."""
        centres = ((torch.arange(len(labels), dtype=torch.float64) + 0.5) * height / len(labels) - 0.5).clamp(
            0, height - 1
        )
        step = max(1, _VALUES_AT_ONCE // (labels.shape[1] * len(self.ids)))
        done, end, last_row = 0, 0, None
        for fresh in bands:
            band = fresh if last_row is None else torch.cat([last_row, fresh], 1)
            peaks = band.amax((1, 2))
            kept = ~(peaks < peaks.max().clamp_max(_HOPELESS if self.background else -torch.inf))
            live, table = band[kept], np.array([0, *compress(self.ids, kept.tolist())], labels.dtype)
            end += fresh.shape[1]
            ready = int((centres <= end - 1).sum())
            for first in range(done, ready, step):
                rows = slice(first, min(first + step, ready))
                at = centres[rows] - (end - band.shape[1])
                logits = torch.lerp(live[:, at.long()], live[:, at.ceil().long()], at.frac().float()[:, None])
                winner, chance = self.choose(interpolate(logits, labels.shape[1], mode="linear"))
                labels[rows], confidence[rows] = table[winner.numpy()], chance.half().numpy()
            done, last_row = ready, band[:, -1:]
