"""The first phase of training: the fusion network, on a bank of guidance maps."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from fewseg.nets.default import Evidence
from fewseg.nets.fusion import Coarse, Fusion
from fewseg.nets.guide import fit_guide
from fewseg.research.default.episodes import Episodes
from fewseg.research.default.scenes.drawing import Random
from fewseg.research.loop import Draw, Part

_PATCHES_A_BATCH = 5200
_MOST_CLASSES = 3


@dataclass(frozen=True)
class Sample:
    """One class in one query: (maps, h, w), facts, (2, h, w) cover and known share, and the query's number."""

    maps: Tensor
    facts: Tensor
    truth: Tensor
    number: int


def mask_loss(logits: Tensor, cover: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy plus a Dice term, whose squares put its optimum at the true cover. All are (B, 1, h, w)."""
    target = cover / known.clamp_min(1e-6)
    chances = logits.sigmoid()
    error = (known * (chances - target).square()).sum((1, 2, 3))
    size = (known * (chances.square() + target.square())).sum((1, 2, 3))
    slack = torch.where(cover.sum((1, 2, 3)) > 0, 3e-4, 1e-2) * cover[0].numel()
    return binary_cross_entropy_with_logits(logits, target, known) + (error / (size + slack)).mean()


def collect_samples(episodes: Episodes, rng: Random, count: int) -> list[Sample]:
    samples: list[Sample] = []
    for episode in episodes.draw(rng):
        guide = fit_guide(episode.shots)
        for query, number in zip(episode.queries, episode.numbers, strict=True):
            evidence = Evidence.gather(guide, query.view)
            cover = query.patch_cover.T.unflatten(1, query.view.grid)
            for index in range(min(len(evidence.maps), _MOST_CLASSES)):
                truth = torch.stack([cover[1 + index], cover.sum(0)])
                samples.append(Sample(evidence.maps[index].half(), evidence.facts[index], truth, number))
        if len(samples) >= count:
            break
    return samples


def _turn(grids: Tensor, way: int) -> Tensor:
    """One of the eight symmetries of the last two axes."""
    grids = grids.flip([axis for bit, axis in ((1, -1), (2, -2)) if way & bit])
    return grids.mT if way & 4 else grids


def fusion_batches(fusion: Fusion, episodes: Episodes, samples: list[Sample]) -> Draw[tuple[Tensor, ...]]:
    """Set the scale of the network's inputs from the samples, and give what draws batches of them."""
    values = torch.cat(
        [
            torch.cat([each.maps.flatten(1)[:, ::37].float().T, each.facts.expand(each.maps[0].numel(), -1)[::37]], 1)
            for each in samples[:3000]
        ]
    )
    fusion.centre, fusion.spread = values.mean(0), values.std(0) + 1e-3
    by_side = defaultdict(list)
    for sample in samples:
        by_side[sample.maps.shape[-1]].append(sample)
    odds = np.array([len(group) * side**2 for side, group in by_side.items()])

    def draw(rng: Random, part: Part) -> tuple[Tensor, ...]:
        side = int(rng.choice(list(by_side), p=odds / odds.sum()))
        batch = part.of([by_side[side][n] for n in rng.integers(len(by_side[side]), size=_PATCHES_A_BATCH // side**2)])
        way = int(rng.integers(8))
        order = 1 + _turn(torch.arange(side**2).view(side, side), way).flatten()
        tokens = torch.stack(
            [torch.from_numpy(episodes.scenes[each.number].tokens)[1:, order] for each in batch]
        ).float()
        tokens = normalize(tokens - tokens.mean(2, keepdim=True), dim=-1)
        maps = _turn(torch.stack([each.maps for each in batch]), way).float()
        cover, known = _turn(torch.stack([each.truth for each in batch]), way).chunk(2, 1)
        return maps, torch.stack([each.facts for each in batch]), tokens, cover, known

    return draw


def fusion_loss(fusion: nn.Module, batch: tuple[Tensor, ...]) -> Tensor:
    *inputs, cover, known = batch
    result: Coarse = fusion(*inputs)
    present = (cover.sum((1, 2, 3)) > 0).float()
    return (
        mask_loss(result.cover, cover, known)
        + 0.3 * mask_loss(result.touch, (cover > 0.03) * known, known)
        + 0.2 * binary_cross_entropy_with_logits(result.presence, present)
        + 0.15 * sum(mask_loss(draft, cover, known) for draft in result.drafts)
    )
