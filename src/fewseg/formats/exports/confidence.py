"""Confidence maps: 8-bit grey, on the mask's grid and in its format."""

from pathlib import Path

import numpy as np

from fewseg.formats.exports.job import Job
from fewseg.formats.pictures import mask_suffix, write_grid
from fewseg.formats.raster import slab_ranges


def export(job: Job) -> list[Path]:
    """Write the probability of the chosen label, times 255."""
    confidence = job.prediction.confidence
    levels = np.empty(confidence.shape, np.uint8)
    for start, stop in slab_ranges(confidence.shape):
        levels[start:stop] = np.rint(confidence[start:stop] * np.float32(255))
    path = job.path(mask_suffix(job.source, job.picture))
    write_grid(path, levels, job.source, job.picture, coloured=False)
    return [path]
