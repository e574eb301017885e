"""Measure the ranges that the int8 encoder is built from, on the default model's training pictures alone.

python -m benchmarks.encoder_ranges COCO
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from fewseg.nets.backbone import Backbone
from fewseg.nets.encoder import BLOCKS, RANGES, Encoder
from fewseg.nets.runtimes import TorchRuntime
from fewseg.research.config import load_config
from fewseg.research.data import open_data
from fewseg.research.default.corpus import recipes
from fewseg.research.default.scenes.coco import Coco
from fewseg.research.default.training import taught


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    config = load_config("default")
    coco = Coco(taught(open_data(parser.parse_args().coco, config.data)(None), config))

    encoder, seen = Encoder(device="cpu", folder=Path()), defaultdict(list)
    backbone = Backbone(encoder.weights.name, encoder.weights.path, BLOCKS)
    encoder.runtime = TorchRuntime(lambda: backbone, torch.device("cpu"))

    def note(name, _, inputs):
        [[values]] = inputs
        seen[name].append(torch.stack([*values.aminmax(dim=0), values.mean(0)]))

    for name, layer in backbone.named_modules():
        if isinstance(layer, nn.Linear) and ".0." not in name:  # The first block would err as much as all the others.
            layer.register_forward_pre_hook(partial(note, name))
    for _, draw in recipes(coco, seed=0, share=0.12, photos=64):
        encoder(draw()[-1].rgb)

    ranges = {}
    for name, pictures in seen.items():
        lows, highs, means = torch.stack(pictures, 1)
        ranges[name] = torch.stack([lows.amin(0), highs.amax(0), means.mean(0)]).half()
    save_file(ranges, RANGES)


if __name__ == "__main__":
    main()
