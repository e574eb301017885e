"""Cross-scale feature fusion (CSFF), from MLFCG."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    return maps if maps.shape[-2:] == tuple(size) else interpolate(maps, tuple(size), mode="bilinear")


class CrossScaleFusion(nn.Module):
    """Each scale takes in the finer one before it; then all return to the finest and join the original features."""

    def __init__(self, width: int, scales: int) -> None:
        super().__init__()
        self.merges = nn.ModuleList(nn.Conv2d(2 * width, width, 1) for _ in range(scales - 1))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1))
            for _ in range(scales)
        )
        self.join = nn.Conv2d((scales + 1) * width, width, 1)

    def forward(self, pyramid: Sequence[Tensor], original: Tensor) -> Tensor:
        """(B, width, h, w) features at each scale, finest first, to one map of the size of `original`."""
        fused: list[Tensor] = []
        for level, (features, block) in enumerate(zip(pyramid, self.blocks, strict=True)):
            if level:
                finer = resize(fused[-1], features.shape[-2:])
                features = features + self.merges[level - 1](torch.cat([features, finer], 1)).relu()
            fused.append(features + block(features))
        joined: Tensor = self.join(torch.cat([original, *(resize(each, original.shape[-2:]) for each in fused)], 1))
        return joined
