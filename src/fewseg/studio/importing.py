"""Copying labels that were made elsewhere into the studio's folder. Their own files are only read."""

import itertools
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewseg.errors import InputError
from fewseg.files import STATE
from fewseg.formats.labels import read_examples
from fewseg.formats.labels.names import fold
from fewseg.formats.labels.pairing import pair, split
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source, stem_of
from fewseg.studio.classes import free_id, id_of
from fewseg.studio.copies import same_values
from fewseg.studio.store import UNTOUCHED, Store
from fewseg.types import Example, ExampleSet, LabelMap


def find_labels(
    folder: Path, sources: Sequence[Source], channels: Sequence[int] | None
) -> tuple[ExampleSet | None, list[Source]]:
    """The labels that a folder of pictures came with, if any, and which of its `sources` are their masks.

    Unlike in `--examples`, some images may have no mask.

    Raises:
        InputError: It has masks, and they cannot be read.
    """
    images, masks = split(sources)
    pairs = pair(images, masks)
    hidden = sorted(set(sources) - set(images), key=lambda source: source.name) if pairs else []
    if not pairs and not _has_other_files(folder, sources):
        return None, []
    try:
        return read_examples(folder, channels=channels), hidden
    except InputError:
        if not pairs:
            return None, []
        if any(len(image.paths) > 1 or len(own) > 1 for image, own in pairs.items()):
            raise
    given = [Example(image.paths[0], own[0].paths[0]) for image, own in pairs.items()]
    return read_examples(given, channels=channels), hidden


def _has_other_files(folder: Path, sources: Sequence[Source]) -> bool:
    """Whether anything but pictures lies there, which a labelling tool may have saved."""
    pictures = {path for source in sources for path in source.paths}
    files = (file for file in folder.rglob("[!.]*") if STATE not in file.relative_to(folder).parts)
    return any(file not in pictures and file.is_file() for file in files)


def import_examples(
    store: Store,
    examples: ExampleSet,
    *,
    origin: Path,
    sources: Sequence[Source],
    channels: Sequence[int] | None,
    foreign: bool,
) -> list[str]:
    """Add each example that the store lacks, under the name of the source that shows the same. Returns notes.

    Args:
        foreign: Whether to add those too that show none of the sources.
    """
    notes = list(examples.notes)
    classes, table = dict(store.classes), np.zeros(max(examples.classes) + 2, np.uint8)
    table[-1] = UNTOUCHED
    for key, name in examples.classes.items():
        table[key] = new = id_of(name, classes) or free_id(classes, wish=key)
        classes.setdefault(new, name)
        notes += [f"The class “{name}” has the id {new} here, not {key}."] * (new != key)

    stored, added = store.examples(), 0
    for item in examples.items:
        if _showing(item, stored, channels):
            continue
        source = _showing(item, sources, channels)
        taken = {example.stem for example in stored}
        if source:
            stem = source.stem
        elif foreign:
            source = _file_of(item, origin)
            stem = unused_stem(stem_of(Path(item.name)), taken | {each.stem for each in sources})
        else:
            continue
        if stem not in taken:
            store.set_classes(classes)
            stored.append(store.add(stem, source, item.picture, table[item.labels]))
            added += 1
    copied = f"{added:,} labelled {'picture' if added == 1 else 'pictures'} of {origin}"
    return [f"Copied {copied} to {store.root}. The originals stay as they are.", *notes] if added else []


def unused_stem(stem: str, taken: Collection[str]) -> str:
    folded = set(map(fold, taken))
    options = itertools.chain([stem], (f"{stem} ({number})" for number in itertools.count(2)))
    return next(option for option in options if fold(option) not in folded)


def _showing(item: LabelMap, sources: Sequence[Source], channels: Sequence[int] | None) -> Source | None:
    """The source of about the example's name that has the same pixels."""
    stem = stem_of(Path(item.name))
    for source in sources:
        leaf = source.stem.rpartition("/")[2]
        if leaf == stem or leaf.startswith((f"{stem}.", f"{stem} (")):
            with suppress(InputError):
                if same_values(read_picture(source, channels=channels), item.picture):
                    return source
    return None


def _file_of(item: LabelMap, origin: Path) -> Source | None:
    """An example's own file. Its name is relative to the examples' folder, or to one around a tool's export."""
    folder = origin if origin.is_dir() else origin.parent
    paths = (base / item.name for base in (folder, folder.parent))
    return next((Source((path,), item.name, stem_of(path)) for path in paths if path.is_file()), None)
