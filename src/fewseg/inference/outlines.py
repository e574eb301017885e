"""Drawing regions towards the outlines that SAM sees for them."""

from dataclasses import astuple

import torch
from torch import Tensor

from fewseg.inference.planes import Plane
from fewseg.inference.regions import main_regions
from fewseg.inference.viewer import Viewer
from fewseg.nets.csff import resize
from fewseg.nets.sam import SIDE, Sam
from fewseg.ops.resampling import resample

_MOST_REGIONS = 8
_SMALLEST_SHARE = 0.002
_LEAST_OVERLAP = 0.5
_TRUST = 0.5
_SUREST = 4.0


def follow_outlines(viewer: Viewer, sam: Sam, plane: Plane, logits: Tensor, winners: Tensor) -> None:
    """Revise (classes, H, W) logits over an RGB plane, where SAM's outline of a region overlaps it well.

    `winners` holds 0 for background, and counts the classes from 1. SAM has half the say, so it moves an edge only
    where the model was unsure of it.
    """
    regions = [
        (index, box, torch.from_numpy(mask))
        for index in range(len(logits))
        for box, mask in main_regions((winners == index + 1).numpy(), most=_MOST_REGIONS, least_share=0)
        if mask.mean() >= _SMALLEST_SHARE
    ]
    if not regions:
        return
    embedding = viewer.embed(sam, resample(plane.pixels, (SIDE, SIDE)))
    for index, box, mask in regions:
        [readings], [expected] = sam.outline(embedding, torch.tensor([astuple(box)]))
        readings = resize(readings[None], mask.shape)[0]
        either = (readings > 0) | mask
        overlap = ((readings > 0) & mask).sum((1, 2)) / either.sum((1, 2))
        best = (overlap + expected).argmax()
        if overlap[best] >= _LEAST_OVERLAP:
            logits[index].lerp_(readings[best].clamp(-_SUREST, _SUREST), _TRUST * either[best])
