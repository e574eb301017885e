"""Copying labels that were made elsewhere into the studio's folder. Their own files are only read."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewseg.errors import InputError
from fewseg.files import STATE
from fewseg.formats.labels.names import fold
from fewseg.formats.labels.pairing import pair, split
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source, stem_of
from fewseg.inference.digests import digest
from fewseg.studio.classes import free_id, id_of
from fewseg.studio.copies import shows, values_of
from fewseg.studio.store import UNTOUCHED, Store
from fewseg.types import Example, ExampleSet, LabelMap, Picture

_SAMPLED_VALUES = 4096


def find_labels(
    folder: Path, sources: Sequence[Source], read: Callable[[Path | Sequence[Example]], ExampleSet]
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
        return read(folder), hidden
    except InputError:
        if not pairs:
            return None, []
        if any(len(image.paths) > 1 or len(own) > 1 for image, own in pairs.items()):
            raise
    given = [Example(image.paths[0], own[0].paths[0]) for image, own in pairs.items()]
    return read(given), hidden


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

    kept = store.examples()
    stored, offered = _Lookup(kept, channels), _Lookup(sources, channels)
    taken, added = {example.stem for example in kept}, 0
    for item in examples.items:
        if stored.showing(item):
            continue
        source = offered.showing(item)
        if source:
            stem = source.stem
        elif foreign:
            source = _file_of(item, origin)
            stem = unused_stem(stem_of(Path(item.name)), taken | {each.stem for each in sources})
        else:
            continue
        if stem not in taken:
            if not added:
                store.set_classes(classes)
            stored.add(store.add(stem, source, item.picture, table[item.labels]))
            taken.add(stem)
            added += 1
    copied = f"{added:,} labelled {'picture' if added == 1 else 'pictures'} of {origin}"
    return [f"Copied {copied} to {store.root}. The originals stay as they are.", *notes] if added else []


def unused_stem(stem: str, taken: Collection[str]) -> str:
    folded = set(map(fold, taken))
    options = itertools.chain([stem], (f"{stem} ({number})" for number in itertools.count(2)))
    return next(option for option in options if fold(option) not in folded)


class _Lookup:
    """Finds the source of about an example's name that has the same pixels, quickly among thousands."""

    def __init__(self, sources: Sequence[Source], channels: Sequence[int] | None) -> None:
        self._channels = channels
        self._by_head: defaultdict[str, list[Source]] = defaultdict(list)
        self._samples: dict[Source, str] = {}
        for source in sources:
            self.add(source)

    def add(self, source: Source) -> None:
        self._by_head[_head(source.stem)].append(source)

    def showing(self, item: LabelMap) -> Source | None:
        stem, wanted = stem_of(Path(item.name)), _sample(item.picture)
        for source in self._by_head[_head(stem)]:
            leaf = source.stem.rpartition("/")[2]
            if leaf == stem or leaf.startswith((f"{stem}.", f"{stem} (")):
                with suppress(InputError):
                    if source not in self._samples:
                        self._samples[source] = _sample(read_picture(source, channels=self._channels))
                    if self._samples[source] == wanted and shows(source, item.picture, self._channels):
                        return source
        return None


def _sample(picture: Picture) -> str:
    """A digest that pictures of the same values share, whatever their type."""
    values = values_of(picture)
    return digest(np.nan_to_num(values.flat[:: 1 + values.size // _SAMPLED_VALUES].astype(np.float64)) + 0.0)


def _head(stem: str) -> str:
    """A name without its folders, and without whatever may have been added to make it unique."""
    return re.split(r"\.| \(", stem.rpartition("/")[2])[0]


def _file_of(item: LabelMap, origin: Path) -> Source | None:
    """An example's own file. Its name is relative to the examples' folder, or to one around a tool's export."""
    folder = origin if origin.is_dir() else origin.parent
    paths = (base / item.name for base in (folder, folder.parent))
    return next((Source((path,), item.name, stem_of(path)) for path in paths if path.is_file()), None)
