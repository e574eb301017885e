"""The papers' ImageNet backbones at a stride of 8, and the part of each that training leaves alone."""

from typing import Self

import timm
import torch
from safetensors import safe_open
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewseg.nets.hub import Weights


def backbone_weights(name: str) -> Weights:
    return Weights(f"timm/{name}")


class Trunk(nn.Module):
    """Frozen layers, from (B, 3, H, W) `uint8` pictures to features. `signature` is all that decides those."""

    mean: Tensor
    std: Tensor

    def __init__(self, layers: nn.Module, signature: str) -> None:
        super().__init__()
        self.layers = layers.requires_grad_(False)
        self.signature = signature
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN)[:, None, None])
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_DEFAULT_STD)[:, None, None])
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """Batch normalisation keeps ImageNet's statistics."""
        return super().train(False)

    def forward(self, pictures: Tensor) -> Tensor:
        features: Tensor = self.layers(
            ((pictures - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        )
        return features


class MiddleOfResNet(nn.Module):
    """Layers 2 and 3 of a dilated ResNet side by side, each position of each scaled to a mean square of 1."""

    def __init__(self, name: str) -> None:
        super().__init__()
        with torch.device("meta"):
            self.resnet = timm.create_model(
                name.partition(".")[0], features_only=True, output_stride=8, out_indices=(2, 3)
            )
        self.channels: int = sum(self.resnet.feature_info.channels())

    def forward(self, pictures: Tensor) -> Tensor:
        return torch.cat([normalize(each, dim=1) * each.shape[1] ** 0.5 for each in self.resnet(pictures)], 1)


def resnet_trunk(name: str) -> tuple[Trunk, int]:
    """The trunk, and its number of channels."""
    layers, weights = MiddleOfResNet(name), backbone_weights(name)
    _load(layers.resnet, weights, prefix="")
    return Trunk(layers, f"{weights.digest}-middle"), layers.channels


def vgg_halves(name: str, *, depth: int, frozen: int) -> tuple[Trunk, nn.Sequential, int]:
    """VGG's first `frozen` convolutions, the rest up to `depth`, and the number of channels that come out.

    The fourth pooling is left out and the convolutions after it are dilated.
    """
    with torch.device("meta"):
        features = timm.create_model(name.partition(".")[0]).features
    weights = backbone_weights(name)
    _load(features, weights, prefix="features.")
    stages: list[list[nn.Module]] = []
    poolings, channels = 0, 3
    for layer in features:
        if isinstance(layer, nn.MaxPool2d):
            poolings += 1
            stages[-1] += [layer] * (poolings <= 3 and len(stages) < depth)
        elif isinstance(layer, nn.Conv2d) and len(stages) < depth:
            layer.dilation = layer.padding = (2, 2) if poolings > 3 else (1, 1)
            stages.append([layer, nn.ReLU(inplace=True)])
            channels = layer.out_channels
    early, late = (nn.Sequential(*sum(part, [])) for part in (stages[:frozen], stages[frozen:]))  # noqa: RUF017
    return Trunk(early, f"{weights.digest}-{depth}-{frozen}"), late, channels


def _load(module: nn.Module, weights: Weights, *, prefix: str) -> None:
    with safe_open(weights.path, "pt") as file:
        module.load_state_dict({key: file.get_tensor(prefix + key).clone() for key in module.state_dict()}, assign=True)
