"""Choosing which labelled planes and tiles to learn from, so that a fit's cost has a bound."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewseg.errors import InputError
from fewseg.inference.planes import Plane, crop
from fewseg.inference.scale import Scale, Tile
from fewseg.inference.stacks import Cut, Stack
from fewseg.types import Array, ExampleSet, Image, LabelMap

_MOST = 32


@dataclass(frozen=True, eq=False)
class Sheet:
    """A labelled photo or slice, and the number of the example that it comes from."""

    plane: Plane
    labels: Array
    example: int

    @cached_property
    def shown(self) -> frozenset[int]:
        return labels_in(self.labels)

    def labels_under(self, scale: Scale, tile: Tile) -> Array:
        return crop(self.labels, self.plane.tiling(scale), tile)


def labels_in(labels: Array) -> frozenset[int]:
    """The ids that a label map holds, with 0 for background."""
    return frozenset(each for each in np.unique_values(labels).tolist() if each >= 0)


def choose_sheets(items: Sequence[LabelMap], cut: Cut, *, most: int = _MOST) -> list[Sheet]:
    sheets = []
    for number, item in enumerate(items):
        if isinstance(item.picture, Image):
            sheets.append(Sheet(Plane.of(item.picture), item.labels, number))
        else:
            stack = Stack.of(item.picture, cut, item.labels)
            slices = enumerate(stack.upright(item.labels))
            sheets += [Sheet(stack.plane(index), labels, number) for index, labels in slices if labels.max() >= 0]
    return [sheets[index] for index in _varied([sheet.shown for sheet in sheets], most)]


def shown_labels(sheets: Sequence[Sheet], examples: ExampleSet) -> frozenset[int]:
    """The ids that the sheets hold, which must be at least two."""
    labels = frozenset.union(*(sheet.shown for sheet in sheets))
    if len(labels) < 2:
        raise InputError(
            f"{examples.items[0].name} and any other examples label one class and nothing else. "
            "Label some background, or another class, so that there is something to tell it from."
        )
    return labels


def choose_tiles(sheets: Sequence[Sheet], scale: Scale) -> tuple[tuple[int, ...], list[tuple[Sheet, Tile]]]:
    """The classes that can be seen at this scale, and the tiles to learn them from."""
    tiles = [(sheet, tile) for sheet in sheets for tile in sheet.plane.tiling(scale).tiles]
    shown = [labels_in(sheet.labels_under(scale, tile)) for sheet, tile in tiles]
    return tuple(sorted(frozenset.union(*shown) - {0})), [tiles[index] for index in _varied(shown, _MOST)]


def _varied(shown: Sequence[frozenset[int]], most: int) -> list[int]:
    """A bounded number of indices, taken for each class in turn and for plain background. No class is left out."""
    order = np.random.default_rng(0).permutation(len(shown)).tolist()
    queues = [[index for index in order if each in shown[index]] for each in sorted(frozenset.union(*shown) - {0})]
    queues.append([index for index in order if shown[index] == {0}])
    turns = (index for turn in itertools.zip_longest(*queues) for index in turn if index is not None)
    return sorted(list(dict.fromkeys(turns))[: max(most, len(queues))])
