"""Draw PoissonSeg's confidence before and after SCC: python benchmarks/confidence_picture.py CHECKPOINT PICTURE

Each row is one of the demo's scenes: a quarter is the support, one the query, and two are the auxiliary set.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from fewseg.inference.demo import SCENES
from fewseg.inference.trained import Trained
from fewseg.nets.checkpoint import Checkpoint
from fewseg.ops.display import to_rgb
from fewseg.ops.resampling import resample, resample_labels

SIDE, GAP, HEADING = 200, 8, 28
TITLES = ("Support", "Query", "Confidence (Eq. 6)", "After SCC's weights", "Decoded")


def heat(chances):
    greys = resample_labels((255 * chances).byte().numpy(), (SIDE, SIDE))
    return cv2.applyColorMap(greys, cv2.COLORMAP_VIRIDIS)[..., ::-1]


def panels(trained, scene):
    network, quarters = trained.network, scene.quarters()
    labels = scene.label(quarters[0]).astype(np.uint8)
    support, query, *others = (trained.features(to_rgb(each)) for each in quarters)
    guide = trained.learn([support], [labels], [1], others)
    before = network.confidence(guide, query)
    weights = network.likeness(network.similarity([guide], query[None]) * before)[0]
    after = (weights @ before.flatten()).view(before.shape[1:])
    shown = [resample(to_rgb(each), (SIDE, SIDE)) for each in quarters[:2]]
    outlines = cv2.findContours(resample_labels(labels, (SIDE, SIDE)), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    cv2.drawContours(shown[0], outlines, -1, (0, 255, 120))
    return [*shown, heat(before[0]), heat(after), heat(trained.logits(guide, query)[0].sigmoid())]


if __name__ == "__main__":
    trained = Trained(Checkpoint(Path(sys.argv[1])).load(), torch.device("cpu"), None)
    step = SIDE + GAP
    page = Image.new("RGB", (GAP + len(TITLES) * step, HEADING + len(SCENES) * step), "white")
    for column, title in enumerate(TITLES):
        ImageDraw.Draw(page).text((GAP + column * step, 5), title, "black", ImageFont.load_default(16))
    for row, scene in enumerate(SCENES):
        for column, panel in enumerate(panels(trained, scene)):
            page.paste(Image.fromarray(panel), (GAP + column * step, HEADING + row * step))
    page.save(sys.argv[2], quality=90)
