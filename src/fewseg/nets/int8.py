"""A transformer's linear layers on 8-bit integers, in a form that OpenVINO turns into its integer kernels.

They become convolutions, because its matrix product gains nothing from integers on a CPU without VNNI.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

_HEADROOM = 1.25
_EVENNESS = 0.85
"""At 1, each input's range fills all its levels, and the weights bear all the differences between the inputs."""
_TOP = 255
_PAIR_LIMIT = 127
_GELU_FLOOR = -0.17


class Int8Linear(nn.Module):
    """`linear` on 256 levels of each input, over (B, inputs, H, W) maps.

    Args:
        seen: (3, inputs) the lowest, highest and mean value of each input in a sample of pictures.
        floor: A value that no input goes below, if there is one.
    """

    per_step: Tensor
    offset: Tensor
    weight: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, linear: nn.Module, seen: Tensor, *, floor: float | None = None) -> None:
        super().__init__()
        low, high, mean = seen.double()
        weight = linear.get_parameter("weight").double()
        # An input that was quiet in the sample may be loud in another domain, so none gets less than the usual range.
        span = _HEADROOM * (high - low).clamp_min((high - low).median())
        step = span**_EVENNESS / weight.abs().amax(0).clamp_min(1e-8) ** (1 - _EVENNESS)
        step *= (span / step).max() / _TOP
        offset = _TOP / 2 - (low + high) / 2 / step if floor is None else (-floor / step).ceil()
        stepped = weight * step
        # Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits. This keeps that sum from clipping.
        pairs = stepped.unflatten(1, (-1, 2)).sum(2)
        scale = torch.cat([stepped, pairs], 1).abs().amax(1).clamp_min(1e-20) / _PAIR_LIMIT
        levels = (stepped / scale[:, None]).round()
        lost = weight @ mean - scale * (levels @ (mean / step + offset))  # So rounding leaves the mean output as it is.
        bias = linear.get_parameter("bias") + lost
        for name, values in {"per_step": 1 / step, "offset": offset, "scale": scale, "bias": bias}.items():
            self.register_buffer(name, values.float()[:, None, None])
        self.register_buffer("weight", levels.to(torch.int8)[..., None, None])

    def forward(self, maps: Tensor) -> Tensor:
        levels = torch.fake_quantize_per_tensor_affine(maps * self.per_step + self.offset, 1.0, 0, 0, _TOP)
        return conv2d(levels, self.weight.float() * self.scale[:, None]) + self.bias


class _AsMaps(nn.Sequential):
    """Takes (B, N, D) tokens through layers for maps."""

    def forward(self, tokens: Tensor) -> Tensor:
        maps: Tensor = super().forward(tokens[:, None].permute(0, 3, 1, 2))  # type: ignore[no-untyped-call]
        return maps.permute(0, 2, 3, 1).flatten(1, 2)


def to_int8(network: nn.Module, seen: Mapping[str, Tensor]) -> nn.Module:
    """Change those of timm's transformer blocks for whose linear layers `seen` has what `Int8Linear` asks."""

    def layer(name: str, floor: float | None = None) -> Int8Linear:
        return Int8Linear(network.get_submodule(name), seen[name], floor=floor)

    for block in {name.rsplit(".", 2)[0] for name in seen}:
        for name in (f"{block}.attn.qkv", f"{block}.attn.proj"):
            network.set_submodule(name, _AsMaps(layer(name)))
        mlp = _AsMaps(layer(f"{block}.mlp.fc1"), nn.GELU(), layer(f"{block}.mlp.fc2", _GELU_FLOOR))
        network.set_submodule(f"{block}.mlp", mlp)
    return network
