"""The user's labels, plane by plane, kept in step with the store."""

import threading
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source
from fewseg.inference.digests import digest
from fewseg.inference.stacks import Cut
from fewseg.studio.classes import checked_name, free_id
from fewseg.studio.copies import same_values, shows
from fewseg.studio.project import Item, Project
from fewseg.studio.slices import Slices
from fewseg.studio.store import UNTOUCHED, Basis
from fewseg.types import UNLABELLED, Array, Picture, Volume

_KEPT_OPEN = 3


class ConflictError(InputError):
    """What a page means to replace is no longer what it loaded."""


def signed(labels: Array) -> Array:
    """Stored labels as the model takes them."""
    return np.where(labels == UNTOUCHED, np.int16(UNLABELLED), labels)


@dataclass(frozen=True, eq=False)
class Layers:
    """A plane's labels as they now stand, and as they were last accepted. Where the two differ, it has a draft."""

    labels: Array
    accepted: Array

    @property
    def version(self) -> str:
        return digest(self.labels, self.accepted)

    @property
    def is_draft(self) -> bool:
        return not np.array_equal(self.labels, self.accepted)


@dataclass(eq=False)
class Opened:
    """A picture in memory, with the accepted labels of its whole grid."""

    slices: Slices
    accepted: Array
    has_basis: bool = False


class Labelling:
    """Safe to call from any thread."""

    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._channels = project.options.channels
        self._items = project.items
        self._opened: OrderedDict[Item, Opened] = OrderedDict()
        self._lock = threading.RLock()

    def picture(self, item: Item) -> Picture:
        """The picture that an item's labels lie on, without pushing out of memory those that are being edited."""
        if opened := self._opened.get(item):
            return opened.slices.picture
        source = item.example if item.example and item.is_touched else item.source
        return read_picture(source, channels=self._channels)

    def check_unchanged(self, item: Item, picture: Picture) -> None:
        """Refuse a picture, just read from the item's files, that is not the one that was labelled."""
        if item.is_touched and not same_values(picture, self.picture(item)):
            raise InputError(
                f"{item.source.name} has changed since it was labelled. Start the studio again to take the new one."
            )

    def open(self, item: Item) -> Opened:
        picture = self.picture(item)
        with self._lock:
            self._opened[item] = self.peek(item, picture)
            self._opened.move_to_end(item)
            if len(self._opened) > _KEPT_OPEN:
                self._opened.popitem(last=False)
            return self._opened[item]

    def peek(self, item: Item, picture: Picture) -> Opened:
        """As `open`, for one use. A scan is cut where it has been labelled."""
        with self._lock:
            if item in self._opened:
                return self._opened[item]
            axis = next((axis for axis, _ in self._store.drafts(item.source.name)), None)
            if item.example is None:
                return Opened(Slices.of(picture, axis=axis), np.broadcast_to(np.uint8(UNTOUCHED), picture.shape))
            accepted = self._store.read(item.example, picture)
            basis = self._store.read_basis(item.source.name)
        if axis is None and isinstance(picture, Volume) and (accepted != UNTOUCHED).any():
            axis = basis.axis if basis else Cut().axis(picture, signed(accepted))
        return Opened(Slices.of(picture, axis=axis), accepted)

    def drafted(self, item: Item) -> list[int]:
        """The slices that have a draft."""
        return sorted(index for _, index in self._store.drafts(item.source.name))

    def layers(self, item: Item, opened: Opened, index: int) -> Layers:
        """A draft of another size was drawn on a file that has since been replaced, and is passed over."""
        with self._lock:
            accepted = opened.slices.upright(opened.accepted)[index]
            draft = self._store.read_draft(item.source.name, opened.slices.axis, index)
        return Layers(draft if draft is not None and draft.shape == accepted.shape else accepted, accepted)

    def save(self, item: Item, index: int, layers: Layers, *, replaces: str) -> bool:
        """Store a plane's labels, and say whether the examples changed. A repeat does no harm.

        Raises:
            ConflictError: The plane is not at the version `replaces`.
        """
        with self._lock:
            opened = self.open(item)
            before = self.layers(item, opened, index)
            if before.version not in (replaces, layers.version):
                raise ConflictError(f"{item.source.name} was changed in another tab.")
            if layers.is_draft or isinstance(opened.slices.picture, Volume):
                self._write_basis(item, opened)
            # What is added goes first, so that a kill or a full disk between two writes loses no label.
            if layers.is_draft:
                self._store.write_draft(item.source.name, opened.slices.axis, index, layers.labels)
            changed = not np.array_equal(layers.accepted, before.accepted)
            if changed:
                accepted = opened.accepted.copy()
                opened.slices.upright(accepted)[index] = layers.accepted
                self._accept(item, opened, accepted)
            if not layers.is_draft:
                self._store.write_draft(item.source.name, opened.slices.axis, index, None)
            return changed

    def _write_basis(self, item: Item, opened: Opened) -> None:
        if not opened.has_basis:
            original = self._original(item, opened.slices.picture)
            self._store.write_basis(item.source.name, Basis(digest(original and original.paths), opened.slices.axis))
            opened.has_basis = True

    def _original(self, item: Item, picture: Picture) -> Source | None:
        """The item's files, unless they no longer hold the picture that was read from them."""
        with suppress(InputError):
            if not item.is_touched or shows(item.source, picture, self._channels):
                return item.source
        return None

    def _accept(self, item: Item, opened: Opened, accepted: Array) -> None:
        picture = opened.slices.picture
        if item.example is None:
            item.example = self._store.add(item.source.stem, self._original(item, picture), picture, accepted)
        elif (accepted != UNTOUCHED).any() or item.example == item.source:  # The copy may be all that is left of it.
            self._store.write(item.example, picture, accepted)
        else:
            self._store.remove(item.example, picture)
            item.example = None
        opened.accepted = accepted

    def add_class(self, name: str) -> int:
        with self._lock:
            classes = self._store.classes
            key = free_id(classes)
            self._store.set_classes({**classes, key: checked_name(name, classes)})
            return key

    def rename_class(self, key: int, name: str, *, was: str) -> None:
        with self._lock:
            others = self._without(key, was)
            self._store.set_classes({**others, key: checked_name(name, others)})

    def delete_class(self, key: int, *, was: str) -> None:
        """Its pixels become background. The class itself goes last, so that a kill leaves no id without a name."""
        with self._lock:
            if not (others := self._without(key, was)):
                raise InputError("There must be at least one class. Rename this one instead.")
            for item in self._items:
                self._erase_class(item, key)
            self._store.set_classes(others)

    def _erase_class(self, item: Item, key: int) -> None:
        """This reads only the store, so no unreadable input can stop a deletion halfway."""
        name, opened = item.source.name, None
        if item.example:
            opened = self.peek(item, read_picture(item.example, channels=self._channels))
            if (opened.accepted == key).any():
                self._accept(item, opened, opened.accepted * (opened.accepted != key))
        for axis, index in self._store.drafts(name):
            draft = self._store.read_draft(name, axis, index)
            if draft is not None:
                draft = draft * (draft != key)
                is_spent = opened and np.array_equal(draft, opened.slices.upright(opened.accepted)[index])
                self._store.write_draft(name, axis, index, None if is_spent else draft)

    def _without(self, key: int, name: str) -> dict[int, str]:
        if self._store.classes.get(key) != name:
            raise ConflictError(f"The class “{name}” was changed in another tab.")
        return {other: each for other, each in self._store.classes.items() if other != key}
