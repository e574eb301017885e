"""The guidance maps: each a different opinion on whether a patch of the query belongs to a class."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, normalize

from fewseg.nets.guide import Guide, match_space
from fewseg.nets.views import View
from fewseg.ops.allocation import cosines_to
from fewseg.ops.pooling import block_means

MAPS = 54
FACTS = 9
_SHARPNESS = 16.0
_REACH = 0.12
"""How far, as a share of the picture, a patch is expected to lie from its match in the position-weighted vote."""


def guidance_maps(guide: Guide, view: View, pixel_logits: Tensor) -> Tensor:
    """(classes, `MAPS`, h, w), given the pixel probes' (classes, 2, H, W) logits."""
    tokens = torch.cat([view.tokens, view.centred])
    linear = torch.cat([guide.means, guide.ridge[:, :-1].mT], 1) @ tokens.mT  # One pass over the tokens for both.
    to_means, probed = linear.tensor_split([guide.means.shape[1]], 1)
    listed = [
        to_means[:, 1:],
        _margin(to_means.masked_fill(guide.means[..., :1] == 0, -1)),
        probed + guide.ridge[:, -1:].mT,
        *_prototype_maps(guide, view),
        *_neighbour_maps(guide, view),
        guide.traits.T[..., None] * view.traits.T[:, None],
    ]
    template = normalize(interpolate(guide.template[None], view.grid, mode="bilinear")[0].flatten(1), dim=0)
    shared = torch.cat([view.traits.T[:4], (template.T * view.centred[1]).sum(1)[None]])
    layout = interpolate(guide.layout[:, None], view.grid, mode="bilinear")
    chances = pixel_logits.sigmoid()
    return torch.cat(
        [
            torch.cat(listed).transpose(0, 1).unflatten(2, view.grid),
            shared.unflatten(1, view.grid).expand(len(layout), -1, -1, -1),
            layout,
            avg_pool2d(layout, 7, 1, 3, count_include_pad=False).sqrt(),
            block_means(chances, view.detail),
            _block_peaks(pixel_logits, view.detail),
        ],
        dim=1,
    )


def guidance_facts(guide: Guide, view: View) -> Tensor:
    """(classes, `FACTS`) numbers that hold for the whole picture and tell how far to trust each map."""
    likeness = guide.summaries @ view.summary
    shared = torch.stack([likeness.max(), likeness.mean()]).expand(len(guide.facts), -1)
    return torch.cat([guide.facts, guide.pixels.skill, shared], 1)


def _block_peaks(maps: Tensor, side: int) -> Tensor:
    """In each square of `side` pixels, the highest mean of two by two."""
    rows = torch.unflatten(block_means(maps, 2), -2, (-1, side // 2)).amax(-2)
    return torch.unflatten(rows, -1, (-1, side // 2)).amax(-1)


def _rivals(scores: Tensor) -> Tensor:
    """From (..., 1 + C, N) scores to (..., C, N): for each class, the best score among the other labels."""
    best = scores.amax(-2, keepdim=True)
    leads = scores == best
    alone = leads & (leads.sum(-2, keepdim=True) == 1)
    return torch.where(alone[..., 1:, :], scores.masked_fill(leads, -torch.inf).amax(-2, keepdim=True), best)


def _margin(scores: Tensor) -> Tensor:
    return scores[..., 1:, :] - _rivals(scores)


def _prototype_maps(guide: Guide, view: View) -> list[Tensor]:
    """PGA: the cosine to a class's best fuzzy prototype, its lead over all others, and the mean over the class's."""
    parts = cosines_to(view.tokens, guide.prototypes).split(guide.prototype_counts.tolist(), 1)
    scores = _highest(parts)
    return [scores[:, 1:], _margin(scores), torch.stack([part[-1:].mean(1) for part in parts[1:]], 1)]


def _highest(parts: Sequence[Tensor]) -> Tensor:
    """(B, labels, N) from each label's (B, count, N) scores: their maximum, or 0 if there are none."""
    return torch.stack([part.amax(1) if part.numel() else part.sum(1) for part in parts], 1)


def _neighbour_maps(guide: Guide, view: View) -> list[Tensor]:
    """The nearest patch, a vote of neighbours, the same weighted by position, and attention back from the keys."""
    counts = guide.key_counts
    cosines = guide.keys @ match_space(view.tokens, guide.centre).mT
    nearest = _highest(cosines.split(counts.tolist(), 1))
    owners = torch.eye(len(counts), device=counts.device).repeat_interleave(counts, 1)
    weights = cosines.mul_(_SHARPNESS).exp_()
    votes = owners @ weights
    attention = (owners / weights.sum(2)[:, None]) @ weights * (cosines.shape[2] / counts.clamp_min(1)[:, None])
    rows, columns = (
        torch.exp(-0.5 * ((at[:, None] - (torch.arange(size, device=at.device) + 0.5) / size) / _REACH) ** 2) + 1e-3
        for at, size in zip(guide.key_positions.T, view.grid, strict=True)
    )
    nearby = owners @ weights.mul_((rows[:, :, None] * columns[:, None]).flatten(1))
    odds = [_margin((each + 1e-6 * each.sum(1, keepdim=True)).log()).clamp(-8, 8) for each in (votes, nearby)]
    attention = attention.log1p()
    return [nearest[:, 1:], _margin(nearest), *odds, attention[:, 1:], _rivals(attention)]
