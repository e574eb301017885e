"""Dermoscopy photos, whose classes are their diagnoses: ISIC 2017 merged with ISIC 2019, or any table of them."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.pictures import read_mask, read_picture
from fewseg.formats.sources import Source
from fewseg.ops.display import to_rgb
from fewseg.research.config import DataSettings
from fewseg.research.data.items import Item, Labelled, Pool, find, labelled_photo, levels, shuffled, source_of
from fewseg.research.data.plain import open_plain, read_column, read_rows
from fewseg.types import UNLABELLED, Array, Image

LAYOUT = (
    "ISIC-2017_Training_Part3_GroundTruth.csv and ISIC_2019_Training_GroundTruth.csv, with their ISIC_N.jpg and "
    "ISIC_N_segmentation.png in folders below; or images/NAME, masks/NAME and diagnosis.csv"
)
_ONLY_IN_2019 = ("ak", "bcc", "df", "scc", "vasc")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lesion:
    """A photo. `outline` reads its mask, in which the lesion is above 0, if it has one."""

    image: Source
    diagnosis: str
    group: str
    outline: Callable[[], Array] | None


def read_lesions(root: Path) -> dict[str, Lesion]:
    """By name. Empty if the folder has neither layout."""
    if (table := root / "diagnosis.csv").is_file() and (plain := open_plain(root)):
        diagnoses = read_column(table, key="image", value="diagnosis")
        if missing := [stem for stem in plain.pairs if not diagnoses.get(stem)]:
            raise InputError(f"{table} gives no diagnosis for {missing[0]}. Add a row for each image.")
        has_ids = "lesion_id" in read_rows(table, "image")[0] and not (root / "groups.csv").is_file()
        groups = read_column(table, key="image", value="lesion_id") if has_ids else plain.groups
        outlines = {stem: partial(plain.labels, stem) for stem in plain.pairs}
        return {
            stem: Lesion(image, diagnoses[stem].lower(), groups[stem] or stem, outlines.get(stem))
            for stem, image in plain.images.items()
            if diagnoses.get(stem)
        }
    if not (diagnoses := dict(_isic_diagnoses(root))):
        return {}
    groups = {}
    for table in find(root, "ISIC_2019_Training_Metadata.csv"):
        groups |= read_column(table, key="image", value="lesion_id")
    files = {path.name: path for level in levels(root, "ISIC_*.??g") for path in level}
    lesions = {}
    for name, diagnosis in diagnoses.items():
        if not (image := files.get(f"{name}.jpg")):
            raise InputError(f"{name}.jpg is in ISIC's tables and nowhere under {root}. Unpack all the images there.")
        mask = files.get(f"{name}_segmentation.png")
        outline = partial(_outline, mask) if mask else None
        lesions[name] = Lesion(source_of(image), diagnosis, groups.get(name) or name, outline)
    return lesions


def _isic_diagnoses(root: Path) -> Iterator[tuple[str, str]]:
    for table in find(root, "ISIC_2019_Training_GroundTruth.csv"):
        for row in read_rows(table, "image", *_ONLY_IN_2019):
            yield from ((row["image"], name) for name in _ONLY_IN_2019 if row[name].startswith("1"))
    for table in find(root, "ISIC-2017_Training_Part3_GroundTruth.csv"):
        columns = {"melanoma": "mel", "seborrheic_keratosis": "bkl"}
        for row in read_rows(table, "image_id", *columns):
            yield row["image_id"], next((name for column, name in columns.items() if row[column].startswith("1")), "nv")


def _outline(path: Path) -> Array:
    mask = read_mask(source_of(path))
    return (mask.values[..., 0] if mask.channels else mask.values) > 0


def diagnosis_pools(lesions: dict[str, Lesion], settings: DataSettings) -> dict[str, Pool]:
    """Each diagnosis's annotated and auxiliary share, with one photo of each group in all of them together."""
    chosen = {lesions[name].group: name for name in sorted(shuffled(lesions), key=lambda n: bool(lesions[n].outline))}
    pools = {}
    for number, diagnosis in enumerate(sorted({lesion.diagnosis for lesion in lesions.values()}), 1):
        names = [name for name in shuffled(chosen.values()) if lesions[name].diagnosis == diagnosis]
        annotated = [name for name in names if lesions[name].outline][: settings.annotated]
        auxiliary = [name for name in names if name not in annotated][: settings.auxiliary]
        if not annotated:
            _log.warning("No photo of the diagnosis %s has a mask, so it is left out.", diagnosis)
        shares = (
            [
                Item(name, lesions[name].group, frozenset({number}), partial(_load, lesions[name], number))
                for name in part
            ]
            for part in (annotated, auxiliary)
        )
        pools[diagnosis] = Pool((number,), *shares)
    return pools


def _load(lesion: Lesion, number: int) -> Labelled:
    if lesion.outline:
        rgb, labels = labelled_photo(lesion.image, lesion.outline)
        return Labelled(rgb, np.where(labels > 0, np.int16(number), labels))
    picture = read_picture(lesion.image)
    pixels = picture.pixels if isinstance(picture, Image) else picture.voxels[0]
    return Labelled(to_rgb(pixels), np.full(pixels.shape[:2], UNLABELLED, np.int16))
