"""The frozen DINOv2 encoder."""

from functools import cached_property
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn

from fewseg.nets.hub import Weights
from fewseg.nets.runtimes import OpenVinoRuntime, Runtime, TorchRuntime, choose_device
from fewseg.types import Array

DINO = "timm/vit_small_patch14_dinov2.lvd142m"
PATCH = 14
BLOCKS = (6, 9, 12)
"""Early blocks suit textures and anatomy, the last suits objects. They stay apart, for the fusion network to weigh."""


class Encoder:
    """Turns pictures into tokens, on the fastest runtime at hand. Nothing is loaded until it is needed."""

    def __init__(self, *, device: str, folder: Path) -> None:
        """`folder` keeps compiled models."""
        self.weights = Weights(DINO)
        self._device = choose_device(device)
        self._folder = folder

    @property
    def signature(self) -> str:
        """All that decides the tokens, but for the picture."""
        return f"{self.weights.digest}{BLOCKS}{self.runtime.precision}"

    @cached_property
    def runtime(self) -> Runtime:
        if self._device.type != "cpu":
            return TorchRuntime(self._backbone, self._device)
        blocks = "-".join(map(str, BLOCKS))
        return OpenVinoRuntime(self._backbone, self._folder / f"{self.weights.digest[:16]}-{blocks}")

    def __call__(self, rgb: Array) -> Array:
        """(14 h, 14 w, 3) `uint8` to (blocks, 1 + h w, D) `float16` tokens of unit length, the class token first."""
        rows, columns = rgb.shape[0] // PATCH, rgb.shape[1] // PATCH
        patches = torch.tensor(rgb).view(rows, PATCH, columns, PATCH, 3).permute(0, 2, 4, 1, 3)
        tokens = self.runtime(patches.reshape(1, rows * columns, -1).float(), self._positions(rows, columns))
        return nn.functional.normalize(tokens[0], dim=-1).half().numpy()

    def _backbone(self) -> nn.Module:
        from fewseg.nets.backbone import Backbone

        return Backbone(self.weights.name, self.weights.path, BLOCKS)

    @cached_property
    def _position_table(self) -> Tensor:
        with safe_open(self.weights.path, "pt") as file:
            table: Tensor = file.get_tensor("pos_embed")
        return table

    def _positions(self, rows: int, columns: int) -> Tensor:
        first, grid = self._position_table[:, :1], self._position_table[:, 1:]
        side = round(grid.shape[1] ** 0.5)
        grid = grid.view(1, side, side, -1).permute(0, 3, 1, 2)
        grid = nn.functional.interpolate(grid, (rows, columns), mode="bicubic", antialias=True)
        return torch.cat([first, grid.flatten(2).transpose(1, 2)], dim=1)
