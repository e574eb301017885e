"""The user's labels, plane by plane, kept in step with the store."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.pictures import read_picture
from fewseg.inference.digests import digest
from fewseg.inference.stacks import Cut
from fewseg.studio.classes import checked_name, free_id
from fewseg.studio.project import Item, Project
from fewseg.studio.slices import Slices
from fewseg.studio.store import UNTOUCHED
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


class Labelling:
    """Safe to call from any thread."""

    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._channels = project.options.channels
        self._items = project.items
        self._opened: OrderedDict[Item, Opened] = OrderedDict()
        self._lock = threading.RLock()

    def picture(self, item: Item) -> Picture:
        """An item's picture, without pushing out of memory those that are being edited."""
        opened = self._opened.get(item)
        return opened.slices.picture if opened else read_picture(item.source, channels=self._channels)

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
        if axis is None and isinstance(picture, Volume) and (accepted != UNTOUCHED).any():
            axis = Cut().axis(picture, signed(accepted))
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
            changed = not np.array_equal(layers.accepted, before.accepted)
            if changed:
                accepted = opened.accepted.copy()
                opened.slices.upright(accepted)[index] = layers.accepted
                self._accept(item, opened, accepted)
            self._write_draft(item, opened, index, layers)
            return changed

    def _write_draft(self, item: Item, opened: Opened, index: int, layers: Layers) -> None:
        draft = layers.labels if layers.is_draft else None
        self._store.write_draft(item.source.name, opened.slices.axis, index, draft)

    def _accept(self, item: Item, opened: Opened, accepted: Array) -> None:
        picture = opened.slices.picture
        if item.example is None:
            item.example = self._store.add(item.source.stem, item.source, picture, accepted)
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
            for item in (item for item in self._items if item.example or self.drafted(item)):
                opened = self.peek(item, self.picture(item))
                if (opened.accepted == key).any():
                    self._accept(item, opened, opened.accepted * (opened.accepted != key))
                for index in self.drafted(item):
                    layers = self.layers(item, opened, index)
                    self._write_draft(
                        item, opened, index, Layers(layers.labels * (layers.labels != key), layers.accepted)
                    )
            self._store.set_classes(others)

    def _without(self, key: int, name: str) -> dict[int, str]:
        if self._store.classes.get(key) != name:
            raise ConflictError(f"The class “{name}” was changed in another tab.")
        return {other: each for other, each in self._store.classes.items() if other != key}
