"""DINOv2 as a module over any number of patches. Importing this imports timm, which takes seconds."""

from collections.abc import Sequence
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn


class Backbone(nn.Module):
    """A timm vision transformer that returns the tokens after each of `blocks`, counted from 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, weights: Path, blocks: Sequence[int]) -> None:
        super().__init__()
        with torch.device("meta"):
            self.vit = timm.create_model(name)
        self.vit.load_state_dict(load_file(weights), assign=True)
        self.blocks = tuple(blocks)
        area = self.vit.patch_embed.proj.weight[0, 0].numel()
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN).repeat_interleave(area))
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_DEFAULT_STD).repeat_interleave(area))
        self.eval().requires_grad_(False)

    def forward(self, patches: Tensor, positions: Tensor) -> Tensor:
        """(B, N, 3 * 14 * 14) values in 0..255 and (1, 1 + N, D) position codes to (B, blocks, 1 + N, D) tokens."""
        projection = self.vit.patch_embed.proj
        tokens = nn.functional.linear((patches - self.mean) / self.std, projection.weight.flatten(1), projection.bias)
        tokens = torch.cat([self.vit.cls_token.expand(tokens.shape[0], -1, -1), tokens], dim=1) + positions
        kept = []
        for number, block in enumerate(self.vit.blocks[: max(self.blocks)], 1):
            tokens = block(tokens)
            if number in self.blocks:
                kept.append(self.vit.norm(tokens))
        return torch.stack(kept, dim=1)
