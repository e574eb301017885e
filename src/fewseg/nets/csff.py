"""Cross-scale feature fusion (CSFF), from MLFCG."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    return maps if maps.shape[-2:] == tuple(size) else interpolate(maps, tuple(size), mode="bilinear")


class CrossScaleFusion(nn.Module):
    """Each scale takes in the finer one before it; then all return to the finest and join the original features."""

    def __init__(self, width: int, scales: int, *, kernel: int = 3, original: int | None = None) -> None:
        """`original` is the number of the original features' channels, if it is not `width`."""
        super().__init__()
        self.merges = nn.ModuleList(nn.Conv2d(2 * width, width, 1) for _ in range(scales - 1))
        convolution = partial(nn.Conv2d, width, width, kernel, padding="same")
        self.blocks = nn.ModuleList(nn.Sequential(convolution(), nn.ReLU(), convolution()) for _ in range(scales))
        self.join = nn.Conv2d((original or width) + scales * width, width, 1)

    def forward(self, pyramid: Sequence[Tensor], original: Tensor) -> tuple[Tensor, list[Tensor]]:
        """(B, width, h, w) features at each scale, finest first, to a map of `original`'s size and each scale's own."""
        fused: list[Tensor] = []
        for level, (features, block) in enumerate(zip(pyramid, self.blocks, strict=True)):
            if level:
                finer = resize(fused[-1], features.shape[-2:])
                features = features + self.merges[level - 1](torch.cat([features, finer], 1)).relu()
            fused.append(features + block(features))
        return self.join(torch.cat([original, *(resize(each, original.shape[-2:]) for each in fused)], 1)), fused
