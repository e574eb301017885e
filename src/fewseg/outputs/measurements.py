"""How much of each class a mask holds, and how sure the model was."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewseg.formats.raster import slab_ranges
from fewseg.outputs.regions import Regions, find_regions
from fewseg.types import Image, Picture, Prediction, Volume

Status = Literal["done", "edited", "incomplete", "failed"]

_MM3_PER_ML = 1000


@dataclass(frozen=True)
class Scale:
    """What one pixel or voxel measures. At most one of the two is known."""

    mm2: float | None = None
    ml: float | None = None

    def of(self, pixels: int) -> "Scale":
        """What so many pixels measure."""
        return Scale(self.mm2 and self.mm2 * pixels, self.ml and self.ml * pixels)


@dataclass(frozen=True)
class Finding:
    """One class in one input.

    Attributes:
        share: The part of the input that the class covers, 0..1.
        confidence: The mean confidence of the marked pixels; with none marked, the probability of absence.
            It and `presence` are None for a mask that the user made.
    """

    class_id: int
    name: str
    pixels: int
    share: float
    area_mm2: float | None
    volume_ml: float | None
    regions: int
    presence: float | None
    confidence: float | None


@dataclass(frozen=True)
class Result:
    """What became of one input.

    Attributes:
        status: `edited` where the user's own mask was kept and measured; `incomplete` where an export is missing.
        overlay: The overlay's path within the output folder.
        message: What went wrong, if anything did.
    """

    name: str
    status: Status
    findings: tuple[Finding, ...] = ()
    overlay: str = ""
    message: str = ""

    @property
    def confidence(self) -> float | None:
        """That of the least certain class."""
        return min((each.confidence for each in self.findings if each.confidence is not None), default=None)


def scale_of(picture: Picture, *, pixel_size: float | None = None) -> Scale:
    """The size of a pixel or voxel. `pixel_size`, in millimetres, replaces the spacing of all but placed scans."""
    plane = None if pixel_size is None else (pixel_size, pixel_size)
    if isinstance(picture, Image):
        plane = plane or picture.spacing
        return Scale(mm2=math.prod(plane) if plane else None)
    if picture.affine is not None:
        return Scale(ml=abs(float(np.linalg.det(picture.affine[:3, :3]))) / _MM3_PER_ML)
    if picture.spacing is None:
        return Scale()
    return Scale(ml=picture.spacing[0] * math.prod(plane or picture.spacing[1:]) / _MM3_PER_ML)


def xyz_axes(picture: Picture) -> tuple[int, ...]:
    """The array axes that a viewer calls x, y and z."""
    if isinstance(picture, Volume) and picture.affine is not None:
        return (0, 1, 2)
    return tuple(reversed(range(len(picture.shape))))


def measure(prediction: Prediction, classes: Mapping[int, str], scale: Scale) -> list[tuple[Finding, Regions]]:
    """Each class's totals and regions. A class without a presence gets no confidence either."""
    measured = []
    for class_id, name in classes.items():
        regions = find_regions(prediction.labels, class_id)
        pixels = int(regions.sizes.sum())
        size = scale.of(pixels)
        presence = confidence = None
        if name in prediction.presence:
            presence = float(prediction.presence[name])
            confidence = _total_confidence(prediction, class_id) / pixels if pixels else 1 - presence
        share = pixels / prediction.labels.size
        finding = Finding(class_id, name, pixels, share, size.mm2, size.ml, len(regions.sizes), presence, confidence)
        measured.append((finding, regions))
    return measured


def _total_confidence(prediction: Prediction, class_id: int) -> float:
    return sum(
        float(prediction.confidence[start:stop][prediction.labels[start:stop] == class_id].sum(dtype=np.float64))
        for start, stop in slab_ranges(prediction.labels.shape)
    )
