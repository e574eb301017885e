"""The untrained baseline: each position goes to the masked average, of a class or of background, that is nearest."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewseg.nets.episodic import EpisodicNetwork
from fewseg.nets.settings import MlfcgSettings, PaperSettings
from fewseg.nets.trunks import resnet_trunk, vgg_halves
from fewseg.ops.pooling import masked_average


class MaskedAverage(EpisodicNetwork[Tensor]):
    """Works on the very features that a paper's network starts its training from."""

    guide_type = Tensor

    def __init__(self, settings: PaperSettings) -> None:
        if isinstance(settings, MlfcgSettings):
            trunk, encoder = resnet_trunk(settings.backbone)[0], nn.Sequential()
        else:
            trunk, encoder, _ = vgg_halves(settings.backbone, depth=settings.depth, frozen=settings.frozen)
        super().__init__(trunk, size=settings.size)
        self.encoder = encoder

    def encode(self, features: Tensor) -> Tensor:
        return normalize(self.encoder(features), dim=1)

    def learn(self, support: Tensor, cover: Tensor, auxiliary: Tensor) -> Tensor:
        return normalize(masked_average(support, cover))

    def segment(self, guides: Sequence[Tensor], queries: Tensor) -> list[Tensor]:
        cosines = torch.einsum("bcd,bdhw->bchw", torch.stack(list(guides)), queries)
        return [cosines[:, 1:] - cosines[:, :1]]
