"""Pictures through a paper's network: the same way in evaluation, in `--model`, and into training's bank."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

import torch
from torch import Tensor

from fewseg.inference.cache import FeatureCache, content_key
from fewseg.nets.episodic import EpisodicNetwork, Guide
from fewseg.nets.trunks import Trunk
from fewseg.ops.resampling import label_cover, resample
from fewseg.types import Array


@dataclass(frozen=True, eq=False)
class TrunkReader:
    """The frozen trunk's features of a (3, H, W) picture, in half precision whether or not the cache had them."""

    trunk: Trunk
    cache: FeatureCache | None

    @torch.no_grad()
    def __call__(self, picture: Tensor) -> Tensor:
        device = self.trunk.mean.device
        key = content_key(f"{self.trunk.signature}{device.type}", picture.numpy())
        if self.cache and (stored := self.cache.get(key)) is not None:
            return torch.from_numpy(stored).to(device)
        features: Tensor = self.trunk(picture[None].to(device))[0].half().contiguous()
        if self.cache:
            self.cache.put(key, features.cpu().numpy())
        return features


class Trained(Generic[Guide]):
    """A network that is ready for use."""

    def __init__(self, network: EpisodicNetwork[Guide], device: torch.device, cache: FeatureCache | None) -> None:
        self.network = network.to(device).eval().requires_grad_(False)
        self._size = (network.size, network.size)
        self._read = TrunkReader(network.trunk, cache)

    def features(self, rgb: Array) -> Tensor:
        """(D, h, w) from (H, W, 3) `uint8` of any size."""
        picture = torch.tensor(resample(rgb, self._size)).permute(2, 0, 1)
        return self.network.encode(self._read(picture)[None].float())[0]

    def learn(
        self, support: Sequence[Tensor], labels: Sequence[Array], ids: Sequence[int], auxiliary: Sequence[Tensor]
    ) -> Guide:
        """From `features` of the support and auxiliary pictures, and the former's labels."""
        features = torch.stack([*support, *auxiliary])
        cover = torch.stack([torch.from_numpy(label_cover(each, [0, *ids], self._size)) for each in labels])
        return self.network.learn(features[: len(support)], cover.to(features.device), features[len(support) :])

    def logits(self, guide: Guide, query: Tensor) -> Tensor:
        """(classes, h, w) on the CPU, from a picture's `features`."""
        return self.network.segment([guide], query[None])[0][0].cpu()
