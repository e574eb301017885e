"""The second phase of training: the detail network, on crops of what the trained fusion network makes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from fewseg.nets.default import DefaultModel, Evidence
from fewseg.nets.guide import fit_guide
from fewseg.nets.views import DETAIL
from fewseg.research.default.episodes import Episodes
from fewseg.research.default.fusion import mask_loss
from fewseg.research.default.scenes.drawing import Random
from fewseg.research.loop import Part

_CROP = 64
_CROPS_A_CLASS = 2
_BATCH = 16


class Crop(NamedTuple):
    """The detail network's inputs for one class, and (2, H, W) cover and known share."""

    clues: Tensor
    facts: Tensor
    truth: Tensor


@torch.no_grad()
def collect_crops(model: DefaultModel, episodes: Episodes, rng: Random, count: int) -> list[Crop]:
    """Crops around places where the coarse mask is wrong or unsure."""
    crops: list[Crop] = []
    for episode in episodes.draw(rng, details=(DETAIL, DETAIL, 12)):
        guide = fit_guide(episode.shots)
        for query in episode.queries:
            evidence = Evidence.gather(guide, query.view)
            coarse, _ = model.coarse(evidence)
            classes = model.candidates(coarse)[:2]
            if not len(classes):
                continue
            for index, clues, facts in zip(classes, *model.clues(evidence, coarse, classes), strict=True):
                truth = torch.stack([query.cover[1 + index], query.cover.sum(0)])
                interest = ((4 * clues[0]).sigmoid() - truth[0]).abs().flatten().double().numpy() + 1e-4
                for place in rng.choice(len(interest), _CROPS_A_CLASS, p=interest / interest.sum()):
                    side = truth.shape[-1]
                    top, left = (
                        min(max(at - rng.integers(8, _CROP - 8), 0), side - _CROP) for at in divmod(place, side)
                    )
                    window = (..., slice(top, top + _CROP), slice(left, left + _CROP))
                    crops.append(Crop(clues[window].half(), facts, truth[window].half()))
        if len(crops) >= count:
            break
    return crops


def draw_crops(crops: list[Crop], rng: Random, part: Part) -> tuple[Tensor, ...]:
    batch = part.of([crops[n] for n in rng.integers(len(crops), size=_BATCH)])
    return tuple(torch.stack(each).float() for each in zip(*batch, strict=True))


def detail_loss(detail: nn.Module, batch: tuple[Tensor, ...]) -> Tensor:
    clues, facts, truth = batch
    return mask_loss(detail(clues, facts), *truth.chunk(2, 1))
