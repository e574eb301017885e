"""Seeded weights for the papers' backbones, from torchvision's own definitions of them."""

from functools import cache


@cache
def original(name):
    import torch
    import torchvision

    torch.manual_seed(0)
    if name == "vgg16":
        with torch.device("meta"):
            network = torchvision.models.vgg16()
        del network.classifier
        for layer in network.to_empty(device="cpu").features:
            if isinstance(layer, torch.nn.Conv2d):
                torch.nn.init.kaiming_normal_(layer.weight)
                torch.nn.init.zeros_(layer.bias)
    else:
        network = getattr(torchvision.models, name)(replace_stride_with_dilation=[False, True, False])
        del network.layer4, network.fc
    return network.eval()


def write(folder):
    from safetensors.torch import save_file

    for name in ("resnet50", "resnet101", "vgg16"):
        (folder / f"{name}.tv_in1k").mkdir()
        save_file(original(name).state_dict(), folder / f"{name}.tv_in1k" / "model.safetensors")
    return folder
