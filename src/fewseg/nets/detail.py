"""From patches to pixels: a network that learns when to trust the pixel probes and the picture's own edges."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from fewseg.nets.csff import resize
from fewseg.nets.guidance import FACTS
from fewseg.nets.pixels import classify, expand
from fewseg.nets.views import View
from fewseg.ops import filters
from fewseg.ops.pooling import block_means
from fewseg.ops.probes import fit_ridge

_CLUES = 10
_CHECKS = 5
_WIDTH = 16


def detail_clues(view: View, coarse: Tensor, pixel_logits: Tensor, centre: Tensor) -> tuple[Tensor, Tensor]:
    """(classes, clues, H, W) maps, the coarse logit first, and (classes, checks) on how well the others match it.

    Args:
        coarse: (classes, 2, h, w) logits of cover and touch.
        pixel_logits: (classes, 2, H, W) from the probes fitted on the examples.
        centre: (F,) the mean pixel features of the examples.
    """
    size = view.rgb.shape[:2]
    logits = resize(coarse.clamp(-12, 12), size)
    chances = logits.sigmoid()
    own = _own_probe(view.pixels, centre, chances[:, 0].flatten(1))[:, None]
    opinions = torch.cat([pixel_logits, own], 1)
    votes = opinions.sigmoid()
    patches = coarse[:, :1].sigmoid()
    pooled = block_means(votes, view.detail)
    agreement = 2 * (pooled * patches).sum((2, 3)) / ((pooled.square() + patches.square()).sum((2, 3)) + 0.1)
    checks = torch.cat([agreement, patches.amax((2, 3)), (patches.mean((2, 3)) + 1e-4).log() / 4], 1)
    edges = view.pixels[filters.EDGE].expand_as(own)
    lean = _local_lean(view, patches)
    return torch.cat([logits[:, :1] / 4, chances, opinions / 4, votes[:, :2], lean, edges / 2], 1), checks


def _own_probe(features: Tensor, centre: Tensor, chances: Tensor) -> Tensor:
    """(classes, H, W) scores of a classifier fitted on the query itself, with its coarse masks as the labels."""
    step = max(1, chances.shape[1] // 3000) | 1
    sample = expand(features.flatten(1)[:, ::step], centre).T.contiguous()
    probes = []
    for chance in chances[:, ::step]:
        inside, outside = chance.square() + 1e-8, (1 - chance).square() + 1e-8
        inside, outside = inside / inside.sum(), outside / outside.sum()
        probes.append(fit_ridge(sample, (inside / (inside + outside))[:, None], inside + outside, penalty=0.05))
    probe = torch.cat(probes, 1)
    return classify(features, centre, 8 * torch.cat([probe[:-1], probe[-1:] - 0.5]))


def _local_lean(view: View, patches: Tensor) -> Tensor:
    """In -1..1: whether a pixel's colour is nearer that of the class close by, or that of its surroundings."""
    colour = view.pixels[filters.COLOUR][None]
    pooled = block_means(colour, view.detail)
    distances = []
    for weight in ((1 - patches).square() + 1e-6, patches.square() + 1e-6):
        mean = avg_pool2d(pooled * weight, 5, 1, 2) / avg_pool2d(weight, 5, 1, 2)
        distances.append((resize(mean, colour.shape[2:]) - colour).square().sum(1, keepdim=True))
    return (distances[0] - distances[1]) / (distances[0] + distances[1] + 0.02)


class Detail(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Sequential(nn.Linear(FACTS + _CHECKS, 32), nn.ReLU(), nn.Linear(32, 2 * _WIDTH))
        self.read = nn.Conv2d(_CLUES, _WIDTH, 1)
        self.wide = nn.Sequential(
            nn.Conv2d(_WIDTH, 24, 2, stride=2),
            nn.ReLU(),
            nn.Conv2d(24, 24, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(24, _WIDTH, 3, padding=3, dilation=3),
        )
        self.fine = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1)
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(_WIDTH, _WIDTH, 1), nn.ReLU(), nn.Conv2d(_WIDTH, 1, 1))

    def forward(self, clues: Tensor, facts: Tensor) -> Tensor:
        """(B, clues, H, W) maps, and (B, facts + checks) numbers, to (B, 1, H, W) logits."""
        gain, shift = self.context(facts)[..., None, None].chunk(2, 1)
        features = self.read(clues.contiguous(memory_format=torch.channels_last))
        features = torch.addcmul(shift, features, 2 * gain.sigmoid()).relu()
        correction: Tensor = self.head(self.fine(features) + resize(self.wide(features), features.shape[2:]))
        return 4 * (clues[:, :1] + correction)
