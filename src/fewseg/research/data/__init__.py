"""The benchmarks' folds: which classes and pictures train, and which are scored."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from fewseg.errors import InputError
from fewseg.research.config import DataSettings
from fewseg.research.data import abdomen, coco, pascal, plain, skin
from fewseg.research.data.items import Item, Photos, Pool, Split, shuffled

_SCAN_FOLDS = 5
FOLDS = {"pascal": 4, "coco": 4, "isic": 4, "chaos": 2 * _SCAN_FOLDS, "btcv": 2 * _SCAN_FOLDS}

_PHOTOS = {"pascal": (pascal.pascal_photos, pascal.LAYOUT), "coco": (coco.coco_photos, coco.LAYOUT)}
_ANNOTATED_EVERY = 4

Folds = Callable[[int | None], Split]
"""Gives a fold. With None, all classes and pictures train."""


def check_fold(settings: DataSettings, fold: int | None) -> None:
    if fold is not None and not 0 <= fold < FOLDS[settings.name]:
        raise InputError(f"There is no fold {fold}. {settings.name} has 0 to {FOLDS[settings.name] - 1}.")


def open_data(root: Path, settings: DataSettings) -> Folds:
    """Read a data set, in its publisher's layout or the plain one."""
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Give the data set's folder as --data.")
    if settings.name in _PHOTOS:
        read, layout = _PHOTOS[settings.name]
        if photos := read(root, settings.least_area) or plain.plain_photos(root, settings.least_area):
            return partial(_photo_fold, photos, settings)
        layout += f"; or {plain.LAYOUT}"
    elif settings.name == "isic":
        if lesions := skin.read_lesions(root):
            return partial(_skin_fold, skin.diagnosis_pools(lesions, settings))
        layout = skin.LAYOUT
    else:
        names, scans = abdomen.find_scans(root, settings.name)
        if scans:
            return partial(_scan_fold, names, [abdomen.slices_of(scan, settings.name) for scan in scans], settings)
        layout = f"{abdomen.LAYOUTS[settings.name]}; or {plain.LAYOUT}"
    raise InputError(f"{root} is not laid out as this config's data ({settings.name}) is. Looked for: {layout}.")


def _photo_fold(photos: Photos, settings: DataSettings, fold: int | None) -> Split:
    """PASCAL-5i holds out a run of classes, and COCO-20i every fourth."""
    ids = sorted(photos.names)
    if fold is None:
        everything = [*photos.train, *photos.test]
        return Split(photos.names, Pool(tuple(ids), everything, everything), Pool((), []))
    held = np.array_split(ids, 4)[fold].tolist() if settings.name == "pascal" else ids[fold::4]
    train = Pool(tuple(each for each in ids if each not in held), photos.train, photos.train)
    return Split(photos.names, train, Pool(tuple(held), photos.test, photos.test))


def _skin_fold(pools: Mapping[str, Pool], fold: int | None) -> Split:
    """Every fourth diagnosis, by the alphabet, is held out."""

    def merged(chosen: Iterable[str]) -> Pool:
        parts = [pools[name] for name in chosen if pools[name].annotated]
        return Pool(
            tuple(part.classes[0] for part in parts),
            [item for part in parts for item in part.annotated],
            [item for part in parts for item in part.auxiliary],
        )

    held = [] if fold is None else list(pools)[fold::4]
    names = {pool.classes[0]: name for name, pool in pools.items()}
    return Split(names, merged(name for name in pools if name not in held), merged(held))


def _scan_fold(
    names: Mapping[int, str], scans: Sequence[Sequence[Item]], settings: DataSettings, fold: int | None
) -> Split:
    """A fifth of the patients is held out. So are the kidneys in folds 0 to 4, and the other organs in 5 to 9."""
    held: list[int] = []
    scored: list[str] = []
    if fold is not None:
        kidneys = [each for each, name in names.items() if "kidney" in name.lower()] or sorted(names)[::2]
        held = [each for each in names if (each in kidneys) == (fold < _SCAN_FOLDS)]
        scored = shuffled({scan[0].group for scan in scans})[fold % _SCAN_FOLDS :: _SCAN_FOLDS]
    slices = [item for scan in scans for item in scan]
    auxiliary = set(slices) - set(slices[::_ANNOTATED_EVERY])
    test = [item for item in slices if item.group in scored]
    train = [item for item in slices if item.group not in scored]
    train = [item for item in train if settings.setting == 1 or item.classes.isdisjoint(held)]
    return Split(
        names,
        Pool(
            tuple(each for each in names if each not in held),
            [item for item in train if item not in auxiliary],
            [item for item in train if item in auxiliary],
        ),
        Pool(tuple(held), test, [item for item in test if item in auxiliary]),
        scans=True,
    )
