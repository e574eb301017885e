"""PASCAL VOC, with SBD's further masks where they are there."""

import logging
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from fewseg.formats.labels.reading import load_lines, reading
from fewseg.formats.pictures import read_mask
from fewseg.formats.raster import decoding
from fewseg.research.data.items import Item, Photos, find, labelled_photo, large_classes, source_of
from fewseg.types import UNLABELLED, Array

LAYOUT = "VOC's JPEGImages/, SegmentationClass/ and ImageSets/Segmentation/{train,val}.txt, with SBD's cls/ and img/"
_NAMES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)
_VOID = 255

_log = logging.getLogger(__name__)


def pascal_photos(root: Path, least_area: int) -> Photos | None:
    """VOC's `val` is scored. All else trains, which takes from SBD's lists the pictures that are in VOC's `val`."""
    if not (lists := find(root, "ImageSets/Segmentation/val.txt")):
        return None
    voc = lists[-1].parents[2]  # Of VOC2007 and VOC2012, the later.

    def listed(part: str) -> dict[str, tuple[Path, Path]]:
        with reading(path := lists[-1].with_name(f"{part}.txt")):
            names = filter(None, load_lines(path))
        return {name: (voc / "JPEGImages" / f"{name}.jpg", voc / "SegmentationClass" / f"{name}.png") for name in names}

    def items(files: dict[str, tuple[Path, Path]]) -> list[Item]:
        return [
            Item(name, name, large_classes(labels(), least_area), partial(labelled_photo, source_of(image), labels))
            for name, (image, mask) in sorted(files.items())
            for labels in [partial(_labels, mask)]
        ]

    further = {mat.stem: (mat.parents[1] / "img" / f"{mat.stem}.jpg", mat) for mat in find(root, "cls/[0-9]*.mat")}
    further = further or {
        mask.stem: (voc / "JPEGImages" / f"{mask.stem}.jpg", mask)
        for mask in voc.glob("SegmentationClassAug/[0-9]*.png")
    }
    test = listed("val")
    train = {name: files for name, files in (further | listed("train")).items() if name not in test}
    if not further:
        _log.info("%s holds no SBD (cls/ and img/), so there are %d pictures to train on.", root, len(train))
    return Photos(dict(enumerate(_NAMES, 1)), items(train), items(test))


def _labels(path: Path) -> Array:
    if path.suffix == ".mat":
        with decoding(str(path)):
            values = loadmat(path)["GTcls"]["Segmentation"][0, 0]
    else:
        values = read_mask(source_of(path)).values
    return np.where(values == _VOID, UNLABELLED, values.astype(np.int16))
