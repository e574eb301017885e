"""The plain layout: `images/NAME` with `masks/NAME`, by the same label rules as examples."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fewseg.errors import InputError
from fewseg.formats.labels import MaskFiles, read_label_maps
from fewseg.formats.labels.reading import load_lines, reading
from fewseg.formats.sources import Source, find_sources, stem_of
from fewseg.research.data.items import Item, Photos, labelled_photo, large_classes, shuffled
from fewseg.types import Array

LAYOUT = "images/NAME with masks/NAME"


@dataclass(frozen=True, eq=False)
class Plain:
    """By stem: all the images, those that have a mask with it, and each image's group."""

    masks: MaskFiles
    images: Mapping[str, Source]
    pairs: Mapping[str, tuple[Source, Source]]
    groups: Mapping[str, str]

    def labels(self, stem: str) -> Array:
        return self.masks.read(self.pairs[stem][1])[0]


def open_plain(root: Path) -> Plain | None:
    if not (root / "images").is_dir() or not (root / "masks").is_dir():
        return None
    images, masks = {each.stem: each for each in find_sources([root / "images"])}, read_label_maps([root])
    if strays := [mask.name for mask in masks.sources if mask.stem not in images]:
        raise InputError(f"{root / 'masks' / strays[0]} has no image of the same name in {root / 'images'}.")
    pairs = {mask.stem: (images[mask.stem], mask) for mask in masks.sources}
    groups = {stem: stem for stem in images}
    if (table := root / "groups.csv").is_file():
        listed = read_column(table, key="image", value="group")
        if missing := [stem for stem in pairs if not listed.get(stem)]:
            raise InputError(f"{table} gives no group for {missing[0]}. Add a row for each image.")
        groups = {stem: listed.get(stem, "") for stem in images}
    return Plain(masks, images, pairs, groups)


def plain_photos(root: Path, least_area: int) -> Photos | None:
    """Half of the groups train and half are scored."""
    if not (plain := open_plain(root)):
        return None
    scored = set(shuffled(set(plain.groups.values()))[::2])
    sides: tuple[list[Item], list[Item]] = [], []
    for stem, (image, _) in plain.pairs.items():
        load = partial(labelled_photo, image, partial(plain.labels, stem))
        item = Item(stem, plain.groups[stem], large_classes(plain.labels(stem), least_area), load)
        sides[item.group in scored].append(item)
    return Photos(plain.masks.classes, *sides)


def read_rows(path: Path, *columns: str) -> list[dict[str, str]]:
    """A table's rows, by its columns' names in lower case."""
    with reading(path):
        lines = load_lines(path)
    for delimiter in ",;\t":
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter) if any(row)]
        header = [name.lower() for name in rows[0]] if rows else []
        if set(columns) <= set(header):
            return [dict(zip(header, row + [""] * len(header), strict=False)) for row in rows[1:]]
    raise InputError(f"{path} must begin with a line that names its columns, such as {','.join(columns)}.")


def read_column(path: Path, *, key: str, value: str) -> dict[str, str]:
    """A column by image. An image is named with or without its extension."""
    column: dict[str, str] = {}
    for row in read_rows(path, key, value):
        if not row[key]:
            raise InputError(f"{path} has a row that names no image. Fill it in, or delete it.")
        name = Path(row[key].replace("\\", "/"))
        for spelling in (name.as_posix(), (name.parent / stem_of(name)).as_posix()):
            column.setdefault(spelling, row[value])
        if column[name.as_posix()] != row[value]:
            raise InputError(f"{path} gives {row[key]} twice, with different values for {value}. Keep one.")
    return column
