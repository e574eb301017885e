"""What the default model sees of a picture, and of a labelled one."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from fewseg.ops import filters
from fewseg.ops.pooling import block_means
from fewseg.types import Array

DETAIL = 8
"""Working pixels along a patch's side."""
CPU = torch.device("cpu")

_Value = TypeVar("_Value")


class _cached(cached_property[_Value]):
    """Without the lock of Python 3.11, which all instances share, and which would have threads take turns."""

    if not TYPE_CHECKING:

        def __get__(self, instance: object, owner: object = None) -> object:
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


def standardise(maps: Tensor, dims: tuple[int, ...]) -> Tensor:
    centred = maps - maps.mean(dims, keepdim=True)
    return centred * torch.rsqrt(centred.square().mean(dims, keepdim=True) + 1e-4)


def _positions(grid: tuple[int, int]) -> Tensor:
    return torch.cartesian_prod(*((torch.arange(size) + 0.5) / size for size in grid))


@dataclass(frozen=True, eq=False)
class View:
    """A picture on a grid of h x w = N patches.

    Attributes:
        encoded: The encoder's (blocks, 1 + N, D) tokens.
        rgb: (H, W, 3) `uint8` working pixels, a whole number of them a patch.
        device: Where the tensors lie.
    """

    encoded: Array
    rgb: Array
    grid: tuple[int, int]
    device: torch.device = CPU

    @property
    def detail(self) -> int:
        return len(self.rgb) // self.grid[0]

    @_cached
    def tokens(self) -> Tensor:
        """(blocks, N, D)."""
        return torch.from_numpy(self.encoded[:, 1:]).to(self.device).float()

    @_cached
    def centred(self) -> Tensor:
        """The tokens less their mean, which holds much of what sets one picture or scanner apart from another."""
        return normalize(self.tokens - self.tokens.mean(1, keepdim=True), dim=-1)

    @_cached
    def summary(self) -> Tensor:
        """(D,): the last block's class token."""
        return torch.from_numpy(self.encoded[-1, 0]).to(self.device).float()

    @_cached
    def positions(self) -> Tensor:
        """(N, 2) rows and columns in 0..1."""
        return _positions(self.grid).to(self.device)

    @_cached
    def pixels(self) -> Tensor:
        """(features, H, W)."""
        return torch.from_numpy(filters.pixel_features(self.rgb)).to(self.device)

    @_cached
    def traits(self) -> Tensor:
        """(N, 6) standardised ways for a patch to stand out: as the subject, from the rest, by place, by light."""
        offset = _positions(self.grid) - 0.5
        reach = offset.abs().amax(1)
        outer = (reach >= reach.quantile(0.75)).float()  # Ties decide this, so it is the CPU's on any device.
        border = (outer / outer.sum()).to(self.device) @ self.tokens
        traits = [
            self.tokens[-1] @ self.summary,
            self.tokens[1] @ self.tokens[1].mean(0),
            self.tokens[0] @ border[0],
            self.tokens[-1] @ border[-1],
            offset.norm(dim=1).to(self.device),
            block_means(self.pixels[0], self.detail).flatten(),
        ]
        return standardise(torch.stack(traits, 1), (0,))


@dataclass(frozen=True, eq=False)
class Shot:
    """A labelled view.

    Attributes:
        cover: (1 + classes, H, W): each working pixel's share of background and of each class. What is missing
            from 1 is unlabelled.
    """

    view: View
    cover: Tensor

    @_cached
    def patch_cover(self) -> Tensor:
        """(N, 1 + classes)."""
        return avg_pool2d(self.cover, self.view.detail).flatten(1).T
