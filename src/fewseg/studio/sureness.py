"""The order of the review queue."""

import numpy as np

from fewseg.formats.raster import slab_ranges
from fewseg.types import Prediction


def sureness(prediction: Prediction) -> float:
    """The IoU, 0..1, that the model expects of its own mask: the marked pixels that are right, over those and all
    the wrong ones. A mask that marks nothing is as sure as the classes' absence."""
    right = wrong = 0.0
    for start, stop in slab_ranges(prediction.labels.shape):
        confidence = prediction.confidence[start:stop].astype(np.float32)
        right += float(confidence[prediction.labels[start:stop] > 0].sum())
        wrong += float((1 - confidence).sum())
    return right / (right + wrong) if right else 1 - max(prediction.presence.values())
