"""The network that weighs the guidance maps. It never sees raw features, so it knows no class and no domain."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from fewseg.nets.csff import CrossScaleFusion
from fewseg.nets.guidance import FACTS, MAPS
from fewseg.nets.scc import ConsistencyCalibration, affinity
from fewseg.nets.views import standardise

_WIDTH = 48
_SHARED = 16
_SCALES = 4
_ROUNDS = 3


class Coarse(NamedTuple):
    """Logits for each of B classes or episodes.

    Attributes:
        cover: (B, 1, h, w) the share of each patch that the class covers.
        touch: (B, 1, h, w) whether the class enters the patch at all.
        presence: (B,) whether the picture shows the class.
        drafts: The earlier rounds' `cover`, which training supervises too.
    """

    cover: Tensor
    touch: Tensor
    presence: Tensor
    drafts: tuple[Tensor, ...]


def _pooled(features: Tensor, chances: Tensor) -> Tensor:
    """(B, 3 width): the features' maximum, mean, and mean over the current mask."""
    masked = (features * chances).sum((2, 3)) / (chances.sum((2, 3)) + 0.1)
    return torch.cat([features.flatten(2).max(2).values, features.mean((2, 3)), masked], 1)


def _own_likeness(chances: Tensor, tokens: Tensor) -> Tensor:
    """(B, 2, h, w): the cosines of (B or 1, 2, h w, D) tokens to their own mean under each of B masks."""
    masks = chances.square().reshape(len(tokens), 1, -1, tokens.shape[2])  # Or shared tokens are copied for each mask.
    cosines = nn.functional.normalize(masks @ tokens, dim=-1) @ tokens.mT
    return cosines.transpose(1, 2).reshape(len(chances), -1, *chances.shape[2:])


class _Round(nn.Module):
    """Drafts a mask, then revises the features by their neighbours, their look-alikes and the draft's own prototype."""

    def __init__(self) -> None:
        super().__init__()
        self.draft = nn.Conv2d(_WIDTH, 1, 1)
        self.calibrations = nn.ModuleList(ConsistencyCalibration(_WIDTH, _SHARED) for _ in range(2))
        self.local = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1)
        self.alike = nn.Conv2d(2 * _SHARED + 2, _WIDTH, 1)
        self.whole = nn.Linear(3 * _WIDTH, 2 * _WIDTH)
        self.out = nn.Conv2d(_WIDTH, _WIDTH, 1)

    def forward(self, features: Tensor, tokens: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        draft = self.draft(features)
        chances = draft.detach().sigmoid()
        own = (2 * _own_likeness(chances, tokens)).contiguous(memory_format=torch.channels_last)
        alike = [calibrate(features, weights[:, n]) for n, calibrate in enumerate(self.calibrations)]
        gain, shift = self.whole(_pooled(features, chances))[..., None, None].chunk(2, 1)
        mixed = (self.local(features) + self.alike(torch.cat([*alike, own], 1))) * (2 * gain.sigmoid()) + shift
        return features + self.out(mixed.relu()), draft


class Fusion(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(MAPS + FACTS))
        self.register_buffer("spread", torch.ones(MAPS + FACTS))
        self.read = nn.Conv2d(2 * MAPS, 2 * _WIDTH, 1)
        self.context = nn.Sequential(nn.Linear(2 * MAPS + FACTS, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 4 * _WIDTH))
        self.narrow = nn.Conv2d(2 * _WIDTH, _WIDTH, 1)
        self.scales = CrossScaleFusion(_WIDTH, _SCALES)
        self.rounds = nn.ModuleList(_Round() for _ in range(_ROUNDS))
        self.head = nn.Conv2d(_WIDTH, 2, 1)
        self.presence = nn.Sequential(nn.Linear(3 * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))

    def scale_facts(self, facts: Tensor) -> Tensor:
        return (facts - self.centre[MAPS:]) / self.spread[MAPS:]

    def forward(self, maps: Tensor, facts: Tensor, tokens: Tensor) -> Coarse:
        """From (B, `MAPS`, h, w) maps, (B, `FACTS`) facts, and the query's (B or 1, 2, h w, D) centred tokens."""
        return self.revise(self.features(maps, facts), tokens)

    def features(self, maps: Tensor, facts: Tensor) -> Tensor:
        maps = (maps - self.centre[:MAPS, None, None]) / self.spread[:MAPS, None, None]
        context = torch.cat([maps.amax((2, 3)) / 2, maps.mean((2, 3)), self.scale_facts(facts)], 1)
        gain, shift = self.context(context)[..., None, None].chunk(2, 1)
        maps = torch.cat([maps, standardise(maps, (2, 3))], 1).contiguous(memory_format=torch.channels_last)
        features = self.narrow((self.read(maps) * (2 * gain.sigmoid()) + shift).relu())
        pyramid = [features]
        for _ in range(_SCALES - 1):
            pyramid.append(avg_pool2d(pyramid[-1], 2, ceil_mode=True))
        fused: Tensor = self.scales(pyramid, features)[0]
        return fused

    def first_draft(self, features: Tensor) -> Tensor:
        """(B, 1, h, w) logits of cover, before the rounds that take most of the time."""
        draft: Tensor = self.get_submodule("rounds.0.draft")(features)
        return draft

    def revise(self, features: Tensor, tokens: Tensor) -> Coarse:
        weights = affinity(tokens, squarings=2)
        drafts = []
        for each in self.rounds:
            features, draft = each(features, tokens, weights)
            drafts.append(draft)
        cover, touch = self.head(features).chunk(2, 1)
        return Coarse(cover, touch, self.presence(_pooled(features, cover.detach().sigmoid()))[:, 0], tuple(drafts))
