"""Choosing which labelled planes and tiles to learn from, so that a fit's cost has a bound."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewseg.inference.planes import Plane, crop
from fewseg.inference.scale import Scale, Tile
from fewseg.inference.stacks import Cut, Stack
from fewseg.types import Array, Image, LabelMap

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


def choose_sheets(items: Sequence[LabelMap], cut: Cut) -> list[Sheet]:
    sheets = []
    for number, item in enumerate(items):
        if isinstance(item.picture, Image):
            sheets.append(Sheet(Plane.of(item.picture), item.labels, number))
        else:
            stack = Stack.of(item.picture, cut, item.labels)
            slices = enumerate(stack.upright(item.labels))
            sheets += [Sheet(stack.plane(index), labels, number) for index, labels in slices if labels.max() >= 0]
    return [sheets[index] for index in _varied([sheet.shown for sheet in sheets])]


def choose_tiles(sheets: Sequence[Sheet], scale: Scale) -> tuple[tuple[int, ...], list[tuple[Sheet, Tile]]]:
    """The classes that can be seen at this scale, and the tiles to learn them from."""
    tiles = [(sheet, tile) for sheet in sheets for tile in sheet.plane.tiling(scale).tiles]
    shown = [labels_in(sheet.labels_under(scale, tile)) for sheet, tile in tiles]
    return tuple(sorted(frozenset.union(*shown) - {0})), [tiles[index] for index in _varied(shown)]


def _varied(shown: Sequence[frozenset[int]]) -> list[int]:
    """A bounded number of indices, taken for each class in turn and for plain background. No class is left out."""
    order = np.random.default_rng(0).permutation(len(shown)).tolist()
    queues = [[index for index in order if each in shown[index]] for each in sorted(frozenset.union(*shown) - {0})]
    queues.append([index for index in order if shown[index] == {0}])
    turns = (index for turn in itertools.zip_longest(*queues) for index in turn if index is not None)
    return sorted(list(dict.fromkeys(turns))[: max(_MOST, len(queues))])
