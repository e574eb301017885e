"""Opening a folder: which pictures it has, where its labels are kept, and which label goes with which picture."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fewseg.errors import InputError
from fewseg.formats.labels import IgnoreLabel, read_examples
from fewseg.formats.labels.marks import few
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source, find_sources
from fewseg.inference.digests import digest
from fewseg.inference.folder import MASKS
from fewseg.inference.inputs import check_apart, find_inputs
from fewseg.studio.copies import is_copy, is_same_file
from fewseg.studio.importing import find_labels, import_examples, unused_stem
from fewseg.studio.store import IMAGES, Store, is_store
from fewseg.types import ExampleSet

LABELS = "fewseg-labels"
RESULTS = "fewseg-results"


@dataclass(frozen=True, kw_only=True)
class Options:
    """As the options of `fewseg studio`."""

    examples: Path | None = None
    labels: Path | None = None
    out: Path | None = None
    quality: str = "fast"
    ignore_label: IgnoreLabel = "auto"
    channels: Sequence[int] | None = None
    device: str = "auto"
    cache: bool = True


@dataclass(eq=False)
class Item:
    """A picture in the gallery, and its copy among the examples if it has accepted labels.

    Attributes:
        id: The same after a restart, as long as the file is. So a tab left open never saves onto another picture.
    """

    source: Source
    example: Source | None = None
    id: str = field(init=False)
    _stamp: Sequence[tuple[int, int]] = field(init=False)

    def __post_init__(self) -> None:
        self._stamp = _stamp(self.source)
        self.id = digest(self.source.name, str(self.source.paths[0]), self._stamp)[:16]

    @property
    def size(self) -> int:
        return sum(size for size, _ in self._stamp)

    @property
    def is_touched(self) -> bool:
        """Whether its files have been written or deleted since the folder was opened."""
        return _stamp(self.source) != self._stamp


def _stamp(source: Source) -> list[tuple[int, int]]:
    """Each file's size and time, or nothing if one is missing."""
    try:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, source.paths)]
    except OSError:
        return []


@dataclass(frozen=True, eq=False)
class Project:
    """An open folder.

    Attributes:
        inputs: What an export segments.
        items: The inputs, and then the examples that are none of them.
        notes: What was decided in opening it.
    """

    folder: Path
    options: Options
    store: Store
    out: Path
    inputs: Sequence[Source]
    items: Sequence[Item]
    notes: Sequence[str]

    @property
    def has_examples(self) -> bool:
        return any(item.example for item in self.items)

    def require_examples(self) -> None:
        if not self.has_examples:
            raise InputError("There are no examples yet. Label an image and accept it first.")

    def read_examples(self) -> ExampleSet:
        """From the disk, just as the command line would."""
        self.require_examples()
        return read_examples(self.store.root, channels=self.options.channels)


@contextmanager
def open_project(folder: Path, options: Options) -> Iterator[Project]:
    """Nothing is written until the folder is known to hold pictures."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds your images or scans.")
    folder = folder.resolve()
    store = Store((options.labels or (folder if is_store(folder) else folder / LABELS)).resolve())
    own = store.root == folder
    out = (options.out or (folder.with_name(RESULTS) if own else folder / RESULTS)).resolve()
    given = options.examples.resolve() if options.examples and options.examples.resolve() != store.root else None
    apart = [store.root, out, *([given] if given and not folder.is_relative_to(given) else [])]
    found = [] if own else find_inputs([folder], apart=apart)
    check_apart(out, sources=found, examples=store.root)
    notes = []
    within = [source for source in found if _lies_within(source, folder)]
    if links := few(sorted(source.name for source in set(found) - set(within))):
        if not within:
            raise InputError(f"{links}: The studio follows no link out of {folder}. Open the folder that they lead to.")
        notes.append(f"{links}: Left out, as the studio follows no link out of {folder}.")
    read = partial(read_examples, ignore_label=options.ignore_label, channels=options.channels)
    examples = read(given) if given else None

    with store.claimed():
        native, label_files = None, store.label_files
        if label_files is None and not own:
            try:
                native, masks = find_labels(folder, within, read)
                label_files = [source.name for source in masks]
            except InputError as error:  # They are tried again at the next start.
                notes.append(f"{folder} seems to hold masks, which were not read. {error}")
        inputs = _pictures(folder, within, hidden=set(label_files or ()))
        copy = partial(import_examples, store, sources=inputs, channels=options.channels)
        notes += copy(native, origin=folder, foreign=False) if native else []
        notes += copy(examples, origin=given, foreign=True) if examples and given else []
        store.set_label_files(label_files)
        store.set_classes(store.classes or {1: "object"})
        items = _match(store, inputs, options.channels, notes)
        notes += _set_aside_stale_drafts(store, items)
        if not items:
            raise InputError(f"{folder} holds no images. Give the folder that holds your images or scans.")
        yield Project(folder, options, store, out, inputs or [item.source for item in items], items, notes)


def _lies_within(source: Source, folder: Path) -> bool:
    return all(path.resolve().is_relative_to(folder) for path in source.paths)


def _pictures(folder: Path, found: Sequence[Source], *, hidden: set[str]) -> list[Source]:
    """The sources that are no masks. Where all lie in an examples folder's `images/`, they are named from there."""
    is_plain = (folder / IMAGES).is_dir() and (folder / MASKS).is_dir()
    kept = [each for each in found if each.name not in hidden and not (is_plain and each.name.startswith(f"{MASKS}/"))]
    if kept and is_plain and all(source.name.startswith(f"{IMAGES}/") for source in kept):
        files = {source.paths for source in kept}
        return [source for source in find_sources([folder / IMAGES]) if source.paths in files]
    return kept


def _match(store: Store, inputs: Sequence[Source], channels: Sequence[int] | None, notes: list[str]) -> list[Item]:
    """Join each input to its example. Labels stay with the pixels that they were drawn on."""
    items = [Item(source) for source in inputs]
    by_name, by_stem = {item.source.name: item for item in items}, {item.source.stem: item for item in items}
    examples = store.examples()
    loose: list[tuple[Source, Item | None]] = []
    for example in examples:
        item = by_name.get(example.name) or by_stem.get(example.stem)
        if item is None or item.example:
            loose.append((example, None))
            continue
        changed = False
        with suppress(InputError):  # The gallery shows which of the two is unreadable.
            changed = not is_copy(example, item.source, channels)
        if changed:
            picture = read_picture(example, channels=channels)
            taken = [*by_stem, *(each.stem for each in examples), *(each.stem for each, _ in loose)]
            stem = unused_stem(f"{example.stem} (earlier)", taken)
            earlier = store.add(stem, example, picture, store.read(example, picture))
            store.move_drafts(item.source.name, earlier.name)
            store.remove(example, picture)
            loose.append((earlier, item))
        else:
            item.example = example

    by_size = defaultdict(list)
    for item in items:
        by_size[item.size].append(item)
    for example, former in loose:
        alone = Item(example, example)
        renamed = (each for each in by_size[alone.size] if not each.example and is_same_file(example, each.source))
        owner = next(renamed, alone)
        if owner is alone:
            items.append(alone)
        elif not store.drafts(owner.source.name):
            store.move_drafts(example.name, owner.source.name)
        owner.example = example
        if former:
            notes.append(
                f"{former.source.name} has changed since it was labelled. Its labels stay with {owner.source.name}."
            )
    return items


def _set_aside_stale_drafts(store: Store, items: Sequence[Item]) -> Iterator[str]:
    """A draft has no copy of its picture, so once that is replaced there is nothing to show it on. Yields notes."""
    for name, files in ((item.source.name, item.source.paths) for item in items if not item.example):
        if store.drafts(name) and (basis := store.read_basis(name)):
            try:
                stale = basis.files != digest(files)
            except OSError:  # The gallery shows that it is unreadable.
                continue
            if stale:
                folder = store.move_drafts(name, f"{name} (earlier {basis.files[:8]})")
                yield f"{name} has changed since its draft was drawn. The draft is set aside in {folder}."
