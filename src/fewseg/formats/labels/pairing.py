"""Sorting a folder's pictures into images and masks, and finding the masks of each image."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels.names import Name, best_of, closeness, core, fold, is_mask_word, says_image, says_mask, words
from fewseg.formats.pictures import read_mask
from fewseg.formats.sources import Source
from fewseg.formats.suffixes import is_slicer_segmentation, kind_of

_SCAN_KINDS = ("nifti", "itk", "dicom")


@dataclass(frozen=True)
class _Match:
    image: Source
    mask: Source
    rank: tuple[bool, int]
    exact: bool


def split(sources: Sequence[Source]) -> tuple[list[Source], list[Source]]:
    """The images and the masks. VOC's masks of objects, which repeat its masks of classes, are neither."""
    names = {source: Name.of(source) for source in sources}
    folders = {folder for name in names.values() for folder in name.folders}
    if "SegmentationClass" in folders:
        names = {source: name for source, name in names.items() if "SegmentationObject" not in name.folders}
    plain = {"images", "masks"} <= {fold(source.name.split("/")[0]) for source in sources}
    roles = {source: _in_mask_folder(name.folders, plain=plain) for source, name in names.items()}
    if all(roles.values()):  # The word is then part of the data set's name.
        roles = dict.fromkeys(roles)

    siblings = {(name.folders, words(name.stem)): source for source, name in names.items()}
    for source, name in names.items():
        stem = words(name.stem)
        shorter = [rest for at, word in enumerate(stem) if is_mask_word(word) for rest in _without(stem, at)]
        twins = [siblings[name.folders, rest] for rest in shorter if (name.folders, rest) in siblings]
        if is_slicer_segmentation(source.paths[0]):
            roles[source] = True
        elif twins and not roles[source] and not plain:
            roles |= {source: True} | {twin: bool(roles[twin]) for twin in twins}
    masks = {source for source, role in roles.items() if role or (role is None and says_mask(names[source].stem))}
    masks = masks or set(_plainer_twins(names))
    return [source for source in names if source not in masks], [source for source in names if source in masks]


def _without(stem: tuple[str, ...], at: int) -> Iterator[tuple[str, ...]]:
    """What the image may be called if the word `at` marks `stem` as its mask: `x_mask_1` goes with `x_1` or `x`."""
    yield stem[:at] + stem[at + 1 :]
    yield from (stem[:length] for length in range(1, at + 1))


def _in_mask_folder(folders: tuple[str, ...], *, plain: bool) -> bool | None:
    """What the nearest folder that says anything says; in the plain layout, the top one."""
    for folder in folders[:1] if plain else reversed(folders):
        if says_mask(folder):
            return None if "and" in words(folder) else True
        if says_image(folder):
            return False
    return None


def _plainer_twins(names: dict[Source, Name]) -> Iterator[Source]:
    """Of two files that differ only in extension, such as `a.jpg` and `a.png`, the one with far fewer values."""
    twins = defaultdict(list)
    for source, name in names.items():
        twins[name.folders, name.stem].append(source)
    for group in (group for group in twins.values() if len(group) == 2):
        raws = [read_mask(source) for source in group]
        yield group[int(np.argmin([np.inf if raw.lossy else len(np.unique(raw.values)) for raw in raws]))]


def pair(images: Sequence[Source], masks: Sequence[Source]) -> dict[Source, list[Source]]:
    """The masks of each image that has any: one, one for each class or object, or one for each slice."""
    matches = _by_name(images, masks, related=_related) or _by_name(images, masks, related=lambda *_: True)
    found = defaultdict(list)
    for match in matches:
        found[match.image].append(match)
    pairs = {image: _best(group) for image, group in found.items()}
    taken = {mask for group in pairs.values() for mask in group}
    free = [image for image in images if image not in pairs]
    for mask in (mask for mask in masks if mask not in taken):
        if (owner := _by_place(mask, free)) is not None:
            pairs.setdefault(owner, []).append(mask)
    return pairs


def _related(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether two places can be of one case: `train` and `train/liver` can, `train` and `val` cannot."""
    return set(one) <= set(other) or set(other) <= set(one)


def _by_name(
    images: Sequence[Source], masks: Sequence[Source], *, related: Callable[[tuple[str, ...], tuple[str, ...]], bool]
) -> list[_Match]:
    names = {image: Name.of(image) for image in images}
    index: dict[object, list[Source]] = defaultdict(list)
    for image, name in names.items():
        for key in (("leaf", name.leaf), ("stem", name.stem), ("words", words(name.stem)), ("core", core(name.stem))):
            index[key].append(image)
    matches = []
    for mask in masks:
        name = Name.of(mask)
        for wanted, exact in _keys(name):
            near = [image for image in index.get(wanted, ()) if related(names[image].place, name.place)]
            if ranks := {image: closeness(names[image].place, name.place) for image in near}:
                best = _closest(mask, ranks)
                matches.append(_Match(best, mask, ranks[best], exact))
                break
    return matches


def _keys(mask: Name) -> Iterator[tuple[object, bool]]:
    """What a mask's image may be called, likeliest first, and whether that accounts for all of the mask's name."""
    stem, shared = words(mask.stem), core(mask.stem)
    yield ("leaf", mask.stem), True
    yield ("stem", mask.stem), True
    for at in reversed(range(1, len(stem))):
        if is_mask_word(stem[at]):
            yield ("words", stem[:at]), True
    yield ("core", shared), True
    for length in reversed(range(1, len(shared))):
        if not shared[length].isdecimal():  # `a_1_2` is another picture than `a_1`; `a_1_liver` may be its mask.
            yield ("core", shared[:length]), False
    if mask.folders:
        yield ("stem", mask.folders[-1]), False


def _closest(mask: Source, ranks: dict[Source, tuple[bool, int]]) -> Source:
    first, *others = best_of(ranks)
    if others:
        raise InputError(
            f"{mask.name} could be the mask of {first.name} or of {others[0].name}. "
            f"Rename one of those, or name each mask after its image's whole name, as in {Name.of(first).leaf}.png."
        )
    return first


def _best(matches: list[_Match]) -> list[Source]:
    top = max((match.exact, match.rank) for match in matches)
    return [match.mask for match in matches if (match.exact, match.rank) == top]


def _by_place(mask: Source, images: Sequence[Source]) -> Source | None:
    """The only scan beside a mask whose name does not tell, as in `CT.nrrd` and `Segmentation.seg.nrrd`."""
    name, path = Name.of(mask), mask.paths[0]
    ranks = {}
    scans = [image for image in images if kind_of(image.paths[0]) in _SCAN_KINDS]
    for image in scans or images:
        other, is_series = Name.of(image), len(image.paths) > 1
        place = other.place + core(other.stem) * is_series
        both_scans = bool(scans) and kind_of(path) in _SCAN_KINDS
        both_numbered = all(any(map(str.isdecimal, words(stem))) for stem in (name.stem, other.stem))
        fits = is_slicer_segmentation(path) or (not both_numbered if both_scans else is_series)
        if fits and _related(place, name.place):
            ranks[image] = closeness(place, name.place)
    best = best_of(ranks)
    return best[0] if len(best) == 1 else None
