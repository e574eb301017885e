"""The network of *PoissonSeg: Semi-Supervised Few-Shot Medical Image Segmentation via Poisson Learning*."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewseg.nets.episodic import EpisodicNetwork, full_precision, log_chances
from fewseg.nets.scc import ConsistencyCalibration, affinity
from fewseg.nets.settings import PoissonSegSettings
from fewseg.nets.trunks import vgg_halves
from fewseg.ops.poisson import class_confidence, neighbour_graph, poisson_learning
from fewseg.ops.pooling import local_prototypes, masked_average, shrink

_SHARPNESS = 3.0
_SMOOTHING = 1.0


@dataclass(frozen=True, eq=False)
class References:
    """The support and auxiliary pictures, as the graph and the similarity maps need them.

    Attributes:
        vertices: (n, D) local prototypes, the support's first.
        groups: (n,) the picture that each comes from.
        labels: (support's vertices, 1 + C) each window's share of background and of each class.
        means: (C, D) masked averages.
    """

    vertices: Tensor
    groups: Tensor
    labels: Tensor
    means: Tensor


class PoissonSeg(EpisodicNetwork[References]):
    """`spreading` says whether Poisson learning is at work. The first phase of training turns it off."""

    guide_type = References

    def __init__(self, settings: PoissonSegSettings) -> None:
        trunk, encoder, channels = vgg_halves(settings.backbone, depth=settings.depth, frozen=settings.frozen)
        super().__init__(trunk, size=settings.size, auxiliary=settings.auxiliary if settings.poisson else 0)
        self.settings = settings
        self.takes_auxiliary = self.spreading = settings.poisson
        width = settings.width
        self.encoder = encoder
        self.dropout = nn.Dropout2d(settings.dropout)
        self.from_prototype = nn.Linear(channels, width)
        self.from_query = nn.Conv2d(channels, width, 1, bias=False)
        self.calibration = ConsistencyCalibration(width, width) if settings.calibration else None
        self.decoder = nn.Sequential(
            *(nn.Conv2d(width, width, 3, padding=1), nn.ReLU()),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            *(nn.Conv2d(width, width // 2, 3, padding=1), nn.ReLU()),
            nn.Conv2d(width // 2, 1, 1),
        )

    def encode(self, features: Tensor) -> Tensor:
        return normalize(self.encoder(features), dim=1, eps=1e-4)

    @full_precision
    def learn(self, support: Tensor, cover: Tensor, auxiliary: Tensor) -> References:
        window = self.settings.window
        cover = shrink(cover, support.shape[2:])
        vertices = local_prototypes(torch.cat([support, auxiliary]), window)
        groups = torch.arange(len(vertices), device=vertices.device).repeat_interleave(vertices.shape[1])
        labels = local_prototypes(cover, window).flatten(0, 1)
        return References(normalize(vertices.flatten(0, 1)), groups, labels, masked_average(support, cover[:, 1:]))

    @full_precision
    def confidence(self, guide: References, query: Tensor) -> Tensor:
        """Eq. 3 to 6: (C, h, w) from a (D, h, w) query."""
        own = query.flatten(1).T
        groups = torch.cat([guide.groups, (guide.groups[-1] + 1).expand(len(own))])
        graph = neighbour_graph(torch.cat([guide.vertices, own]), self.settings.neighbours, groups=[None, groups])
        scores = poisson_learning(graph, guide.labels, steps=self.settings.steps)
        chances = class_confidence(graph, scores, guide.labels, sharpness=_SHARPNESS)
        return chances[-len(own) :, 1:].T.reshape(-1, *query.shape[1:])

    def similarity(self, guides: Sequence[References], queries: Tensor) -> Tensor:
        """Eq. 7: (B C, width, h, w). A 1 x 1 convolution of two joined maps is the sum of one of each."""
        gain = queries.shape[1] ** 0.5
        prototypes = self.from_prototype(gain * normalize(torch.stack([guide.means for guide in guides]), dim=2))
        maps: Tensor = self.from_query(gain * self.dropout(queries))[:, None] + prototypes[..., None, None]
        return maps.flatten(0, 1).relu()

    @staticmethod
    def likeness(fused: Tensor) -> Tensor:
        """The (B, h w, h w) weights of Eq. 9. Unless the vectors are centred, all cosines are near 1."""
        vectors = fused.flatten(2).mT
        return affinity(normalize(vectors - vectors.mean(1, keepdim=True), dim=2, eps=1e-4), squarings=0)

    def segment(self, guides: Sequence[References], queries: Tensor) -> list[Tensor]:
        fused = self.similarity(guides, queries)
        if self.spreading:
            confidence = [self.confidence(guide, query) for guide, query in zip(guides, queries, strict=True)]
            fused = fused * torch.cat(confidence)[:, None]  # Eq. 8
        if self.calibration:
            fused = fused + self.calibration(fused, self.likeness(fused))
        logits = self.decoder(fused)
        return [logits.reshape(len(queries), -1, *logits.shape[2:])]

    def loss(self, outputs: Sequence[Tensor], truth: Tensor) -> Tensor:
        """Eq. 10: one less the smoothed Dice of each class in each query."""
        marked = log_chances(outputs[0], truth.shape[2:]).exp()[:, 1:] * truth.sum(1, keepdim=True)
        both, sizes = (marked * truth[:, 1:]).sum((2, 3)), (marked + truth[:, 1:]).sum((2, 3))
        return 1 - ((2 * both + _SMOOTHING) / (sizes + _SMOOTHING)).mean()
