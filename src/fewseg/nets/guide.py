"""What the examples teach, in a form whose size does not grow with their number."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from fewseg.nets.pixels import PixelProbes
from fewseg.nets.views import Shot
from fewseg.ops.fuzzy import cluster_prototypes
from fewseg.ops.probes import fit_ridge

LAYOUT = 16
FILL = 1
"""The column of a guide's facts that has each class's fill of a patch."""
_CLASS_PROTOTYPES = 5
_BACKGROUND_PROTOTYPES = 12
_BACKGROUND_KEYS = 768
_CLASS_KEYS = 384
_FEWEST_KEYS = 32
_SUMMARIES = 16


@dataclass(frozen=True, eq=False)
class Guide:
    """For C classes. Labels count 0 for background and 1..C; B is the number of encoder blocks.

    Attributes:
        prototypes, prototype_counts: (B, P, D) fuzzy prototypes, label after label, and how many each label has.
        keys, key_positions, key_counts: (2, M, D) patches from `match_space`, at (M, 2) positions, likewise.
        centre: (D,) what `match_space` subtracts.
        means: (2 B, 1 + C, D) each label's mean token, raw and then centred on its picture.
        ridge: (2 B, D + 1, C) probes on the same.
        traits: (C, T) how each class stands out in its pictures.
        layout: (C, 16, 16) where each class tends to lie.
        template: (D, 16, 16) what tends to lie where.
        summaries: (K, D) class tokens of the examples.
        facts: (C, 5) each class's share of the picture, fill of a patch, examples, and evenness in two blocks.
    """

    prototypes: Tensor
    prototype_counts: Tensor
    keys: Tensor
    key_positions: Tensor
    key_counts: Tensor
    centre: Tensor
    means: Tensor
    ridge: Tensor
    traits: Tensor
    layout: Tensor
    template: Tensor
    summaries: Tensor
    facts: Tensor
    pixels: PixelProbes

    def on(self, device: torch.device) -> "Guide":
        """A copy on the device, made once."""

        def moved(holder: object) -> dict[str, Any]:
            return {name: each.to(device) for name, each in vars(holder).items() if isinstance(each, Tensor)}

        if device not in self._copies:
            self._copies[device] = Guide(**moved(self), pixels=PixelProbes(**moved(self.pixels)))
        return self._copies[device]

    @cached_property
    def _copies(self) -> dict[torch.device, "Guide"]:
        return {}


def match_space(tokens: Tensor, centre: Tensor) -> Tensor:
    """(2, N, D): the middle block about the examples' mean, which spreads look-alike tissue apart, and the last."""
    return torch.stack([normalize(tokens[1] - centre, dim=-1), tokens[2]])


def fit_guide(shots: Sequence[Shot]) -> Guide:
    """Each class must cover some of a shot. Background need not."""
    cover = torch.cat([shot.patch_cover for shot in shots])
    known = cover.sum(1) > 0
    cover = cover[known]
    tokens = _known_tokens(shots, known)
    positions = torch.cat([shot.view.positions for shot in shots])[known]
    raw = tokens[: len(tokens) // 2]

    shares = cover / cover.sum(1, keepdim=True)
    fill = torch.stack([column[column > 0].quantile(0.9) for column in shares.T[1:]])
    members = (shares[:, 1:] / fill).clamp_max(1)  # A thin class owns the patches that it crosses.
    background = torch.minimum(shares[:, :1], 1 - members.amax(1, keepdim=True))
    members = torch.cat([background, members], 1)
    sizes = members.sum(0).clamp_min(1e-6)
    means = members.T @ tokens / sizes[:, None]

    chosen = _choose_keys(members, (raw[-1] @ normalize(means[len(raw) - 1, 1:], dim=-1).T).amax(1))
    prototypes = [
        cluster_prototypes(raw[:, index], positions[index], count, balance=4, fuzzifier=1.2, iterations=5)
        if len(index)
        else raw[:, :0]
        for index, count in zip(chosen, [_BACKGROUND_PROTOTYPES] + [_CLASS_PROTOTYPES] * len(fill), strict=True)
    ]
    index, centre = torch.cat(chosen), raw[1].mean(0)
    showing = torch.stack([shot.patch_cover[:, 1:].amax(0) > 0 for shot in shots]).float()
    area = cover[:, 1:].sum(0) / (torch.stack([shot.patch_cover.sum() for shot in shots]) @ showing)
    evenness = means[1 : len(raw), 1:].norm(dim=-1)
    layouts = torch.stack([adaptive_avg_pool2d(shot.cover[1:], LAYOUT) for shot in shots])
    templates = [adaptive_avg_pool2d(shot.view.centred[1].T.unflatten(1, shot.view.grid), LAYOUT) for shot in shots]
    return Guide(
        prototypes=torch.cat(prototypes, 1),
        prototype_counts=torch.tensor([each.shape[1] for each in prototypes]),
        keys=match_space(raw[:, index], centre),
        key_positions=positions[index],
        key_counts=torch.tensor([len(each) for each in chosen]),
        centre=centre,
        means=normalize(means, dim=-1),
        ridge=fit_ridge(tokens, members[:, 1:], members @ (sizes + 4).pow(-0.75) + 1e-6, penalty=3.0),
        traits=members[:, 1:].T @ torch.cat([shot.view.traits for shot in shots])[known] / sizes[1:, None],
        layout=layouts.sum(0) / showing.sum(0)[:, None, None],
        template=normalize(torch.stack(templates).mean(0), dim=0),
        summaries=torch.stack([shot.view.summary for shot in shots])[_spread(len(shots), _SUMMARIES)],
        facts=torch.stack([area.clamp_min(1e-4).log(), fill, showing.sum(0).clamp_max(4).log(), *evenness], 1),
        pixels=PixelProbes.fit(shots),
    )


def _known_tokens(shots: Sequence[Shot], known: Tensor) -> Tensor:
    """(2 B, N, D): the labelled patches' tokens, raw and centred. Most of a fit's memory, so made only once."""
    indices = [each.nonzero()[:, 0] for each in known.split([len(shot.patch_cover) for shot in shots])]
    counts = list(map(len, indices))
    blocks, _, width = shots[0].view.tokens.shape
    tokens = torch.empty(2 * blocks, sum(counts), width)
    for shot, index, part in zip(shots, indices, tokens.split(counts, 1), strict=True):
        part[:blocks], part[blocks:] = shot.view.tokens[:, index], shot.view.centred[:, index]
    return tokens


def _spread(total: int, most: int) -> Tensor:
    return torch.linspace(0, total - 1, min(total, most)).round().long()


def _choose_keys(members: Tensor, likeness: Tensor) -> list[Tensor]:
    """A bounded number of patches for each label. Half of the background's are those most like some class."""
    chosen = []
    quota = max(_FEWEST_KEYS, min(_CLASS_KEYS, 2 * _CLASS_KEYS // (members.shape[1] - 1)))
    for label, column in enumerate(members.T):
        index = (column > 0.6 * column.max()).nonzero()[:, 0]
        if label == 0 and len(index) > _BACKGROUND_KEYS:
            half = _BACKGROUND_KEYS // 2
            ranked = index[likeness[index].argsort(descending=True, stable=True)]
            chosen.append(torch.cat([ranked[:half], ranked[half:][_spread(len(index) - half, half)]]))
        else:
            chosen.append(index[_spread(len(index), quota)] if label else index)
    return chosen
