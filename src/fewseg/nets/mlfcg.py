"""The network of *Few-shot segmentation based on multi-level and cross-scale clustering*: MLFCG, then CSFF."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fewseg.nets.csff import CrossScaleFusion
from fewseg.nets.episodic import EpisodicNetwork, full_precision, log_chances
from fewseg.nets.settings import MlfcgSettings
from fewseg.nets.trunks import resnet_trunk
from fewseg.ops.allocation import allocate
from fewseg.ops.fuzzy import cluster_prototypes
from fewseg.ops.pooling import masked_average, shrink

_SHARE_A_PROTOTYPE = 100 / 60**2
"""ASGNet's rule: a prototype for each 100 cells of mask on a 60 x 60 map."""
_SIGMA = 1.0
_FEATURE_GAIN, _LIKENESS_GAIN = 0.3, 10.0
"""The likeness is one channel among hundreds. Without these, training learns the base classes by heart first."""


@dataclass(frozen=True, eq=False)
class Prototypes:
    """For each level and each class, the (n, D) prototypes of all the shots."""

    levels: tuple[tuple[Tensor, ...], ...]


class Mlfcg(EpisodicNetwork[Prototypes]):
    guide_type = Prototypes

    def __init__(self, settings: MlfcgSettings) -> None:
        trunk, channels = resnet_trunk(settings.backbone)
        super().__init__(trunk, size=settings.size)
        self.settings = settings
        width, head, levels = settings.width, settings.head, settings.levels
        self.encoder = nn.Conv2d(channels, width, 1)
        self.dropout = nn.Dropout2d(settings.dropout)
        self.merges = nn.ModuleList(nn.Conv2d(2 * width + 1, head, 1) for _ in range(levels))
        self.fusion = CrossScaleFusion(head, levels, kernel=settings.kernel, original=width) if levels > 1 else None
        self.classifiers = nn.ModuleList(nn.Conv2d(head, 1, 1) for _ in range(1 + levels if self.fusion else 1))

    @torch.no_grad()
    def start_from(self, features: Tensor) -> None:
        """Set the reduction to the main components of (N, D) trunk features, so that cosines tell from the start."""
        assert self.encoder.bias is not None
        variances, axes = (each[..., -self.settings.width :] for each in torch.linalg.eigh(features.T.cov()))
        spreads = variances.clamp_min(1e-6).sqrt()
        axes = (axes * (spreads * spreads.mean()).rsqrt()).T  # Half whitened, with a mean variance of 1.
        self.encoder.weight[: len(axes), :, 0, 0] = axes
        self.encoder.bias[: len(axes)] = -axes @ features.mean(0)

    def encode(self, features: Tensor) -> Tensor:
        reduced: Tensor = self.encoder(features)
        return reduced

    @full_precision
    def learn(self, support: Tensor, cover: Tensor, auxiliary: Tensor) -> Prototypes:
        levels = []
        for features in self._pyramid(support):
            masks = shrink(cover[:, 1:], features.shape[2:])
            levels.append(tuple(self._prototypes(features, shots) for shots in masks.unbind(1)))
        return Prototypes(tuple(levels))

    def segment(self, guides: Sequence[Prototypes], queries: Tensor) -> list[Tensor]:
        pyramid = [self._guided(level, guides, features) for level, features in enumerate(self._pyramid(queries))]
        if self.fusion:
            original = self.dropout(queries.repeat_interleave(len(pyramid[0]) // len(queries), 0))
            joined, scales = self.fusion(pyramid, _FEATURE_GAIN * original)
            pyramid = [joined, *scales]
        logits = (classify(features.relu()) for classify, features in zip(self.classifiers, pyramid, strict=True))
        return [each.reshape(len(queries), -1, *each.shape[2:]) for each in logits]

    def loss(self, outputs: Sequence[Tensor], truth: Tensor) -> Tensor:
        """Eq. 11: the result's cross-entropy, plus sigma times the mean of the scales', on twice the finest grid."""
        truth = shrink(truth, [2 * side for side in outputs[0].shape[2:]])
        truth = torch.cat([truth[:, :1], self.settings.emphasis * truth[:, 1:]], 1)
        final, *scales = (
            -(truth * log_chances(each, truth.shape[2:])).sum() / truth.sum().clamp_min(1) for each in outputs
        )
        return final + _SIGMA * torch.stack(scales).mean() if scales else final

    def _pyramid(self, features: Tensor) -> list[Tensor]:
        """Each level is half as fine as the one before: 60, 30, 15 and 8 cells from 473 pixels."""
        sides = (-(-features.shape[-1] // 2**level) for level in range(1, self.settings.levels))
        return [features, *(shrink(features, (side, side)) for side in sides)]

    def _prototypes(self, features: Tensor, masks: Tensor) -> Tensor:
        """CGP on each of (S, D, h, w) shots that shows the class in its (S, h, w) mask. A small mask gets its mean."""
        settings, found = self.settings, []
        for shot, mask in zip(features, masks, strict=True):
            inside = mask >= 0.5
            count = min(settings.prototypes, round(float(mask.mean()) / _SHARE_A_PROTOTYPE), int(inside.sum()))
            if settings.clustering and count > 1:
                found.append(
                    cluster_prototypes(
                        shot.permute(1, 2, 0)[inside],
                        inside.nonzero(),
                        count,
                        balance=settings.balance,
                        fuzzifier=settings.fuzzifier,
                        iterations=settings.iterations,
                        tolerance=settings.tolerance,
                    )
                )
            elif mask.any():
                found.append(masked_average(shot[None], mask[None, None]))
        return torch.cat(found) if found else features.new_zeros(1, features.shape[1])

    def _guided(self, level: int, guides: Sequence[Prototypes], queries: Tensor) -> Tensor:
        """PGA and Eq. 10 at a level: (B C, head, h, w) from the query, its best prototypes and the summed cosines."""
        joined = []
        for guide, query in zip(guides, queries.flatten(2).mT, strict=True):
            for prototypes in guide.levels[level]:
                allocation = allocate(query, prototypes)
                low, high = allocation.total.min(), allocation.total.max()  # So that any number of shots will do.
                likeness = (allocation.total[:, None] - low) / (high - low + 1e-6) - 0.5
                joined.append(torch.cat([query, prototypes.index_select(0, allocation.index), likeness], 1))
        features = torch.stack(joined).mT.unflatten(2, queries.shape[2:])
        gains = self.dropout(features.new_full((*features.shape[:2], 1, 1), _FEATURE_GAIN))
        gains[:, -1] = _LIKENESS_GAIN
        guided: Tensor = self.merges[level](gains * features).relu()
        return guided
