"""The frozen DINOv2 encoder."""

import hashlib
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from fewseg.nets.hub import Weights
from fewseg.nets.int8 import to_int8
from fewseg.nets.runtimes import OpenVinoRuntime, Runtime, TorchRuntime, choose_device
from fewseg.types import Array

DINO = "timm/vit_small_patch14_dinov2.lvd142m"
PATCH = 14
BLOCKS = (6, 9, 12)
"""Early blocks suit textures and anatomy, the last suits objects. They stay apart, for the fusion network to weigh."""
RANGES = Path(str(files("fewseg.nets") / "weights" / "ranges.safetensors"))
"""What the linear layers' inputs span, for int8."""
_GRAPH = 1
"""Raise this with any change to the backbone or its int8 form. Compiled models and features are then made again."""


class Encoder:
    """Turns pictures into tokens, on the fastest runtime at hand. Nothing is loaded until it is needed."""

    def __init__(self, *, device: str, folder: Path) -> None:
        """`folder` keeps compiled models."""
        self.weights = Weights(DINO)
        self.device = choose_device(device)
        self._folder = folder

    @property
    def signature(self) -> str:
        """All that decides the tokens, but for the picture."""
        return f"{self._design}{self.runtime.precision}"

    @cached_property
    def runtime(self) -> Runtime:
        build = partial(_backbone, self.weights)  # A method would make a cycle, which keeps the model after its use.
        if self.device.type != "cpu":
            return TorchRuntime(build, self.device)
        return OpenVinoRuntime(build, self._folder / self._design[:16])

    @cached_property
    def _design(self) -> str:
        return hashlib.sha256(f"{self.weights.digest}{BLOCKS}{_GRAPH}".encode() + RANGES.read_bytes()).hexdigest()

    def __call__(self, rgb: Array) -> Array:
        """(14 h, 14 w, 3) `uint8` to (blocks, 1 + h w, D) `float16` tokens of unit length, the class token first."""
        return self.many([rgb])[0]

    def many(self, pictures: Sequence[Array]) -> list[Array]:
        """Each picture's tokens. Those of one size go through the runtime together."""
        tokens: dict[int, Array] = {}
        for shape in dict.fromkeys(rgb.shape for rgb in pictures):
            indices = [index for index, rgb in enumerate(pictures) if rgb.shape == shape]
            rows, columns = shape[0] // PATCH, shape[1] // PATCH
            stacked = torch.from_numpy(np.stack([pictures[index] for index in indices]))
            patches = (
                stacked.reshape(-1, rows, PATCH, columns, PATCH, 3).permute(0, 1, 3, 5, 2, 4).flatten(3).flatten(1, 2)
            )
            encoded = self.runtime(patches, _positions(self.weights.path, rows, columns))
            tokens |= zip(indices, encoded.numpy(), strict=True)
        return [tokens[index] for index in range(len(pictures))]


def _backbone(weights: Weights, precision: str = "f32") -> nn.Module:
    from fewseg.nets.backbone import Backbone

    backbone = Backbone(weights.name, weights.path, BLOCKS)
    return to_int8(backbone, load_file(RANGES)) if precision == "int8" else backbone


@lru_cache(16)
def _positions(weights: Path, rows: int, columns: int) -> Tensor:
    with safe_open(weights, "pt") as file:
        table: Tensor = file.get_tensor("pos_embed")
    first, grid = table[:, :1], table[:, 1:]
    side = round(grid.shape[1] ** 0.5)
    grid = grid.view(1, side, side, -1).permute(0, 3, 1, 2)
    grid = nn.functional.interpolate(grid, (rows, columns), mode="bicubic", antialias=True)
    return torch.cat([first, grid.flatten(2).transpose(1, 2)], dim=1)
