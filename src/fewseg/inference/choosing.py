"""Which pictures to label first: those that between them best stand for the rest."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewseg.inference.planes import Cutout, Plane
from fewseg.inference.scale import USUAL
from fewseg.inference.stacks import Cut, Stack
from fewseg.inference.unlabelled import sample_pictures
from fewseg.inference.viewer import Viewer
from fewseg.nets.views import View
from fewseg.types import Image, Picture

_CANDIDATES = 300


def choose_pictures(viewer: Viewer, loaders: Sequence[Callable[[], Picture]], count: int) -> list[int]:
    """Indices of `loaders`, most useful first. A scan is judged by its middle slice."""
    indices = []

    def cutouts() -> Iterator[Cutout]:
        for index, cutout in islice(sample_pictures(loaders, middle_of), max(_CANDIDATES, count)):
            indices.append(index)
            yield cutout

    looks = list(viewer.see(look_of, cutouts()))
    return [indices[n] for n in representatives(torch.stack(looks), count)] if looks else []


def representatives(vectors: Tensor, count: int) -> list[int]:
    """Greedy facility location on (N, D) unit vectors: each choice most raises all others' best likeness."""
    likeness = vectors @ vectors.T
    best = torch.full((len(vectors),), -1.0)
    chosen: list[int] = []
    for _ in range(min(count, len(vectors))):
        gains = torch.maximum(likeness, best).sum(1)
        gains[chosen] = -torch.inf
        chosen.append(int(gains.argmax()))
        best = torch.maximum(best, likeness[chosen[-1]])
    return chosen


def middle_of(picture: Picture) -> Cutout:
    if isinstance(picture, Image):
        plane = Plane.of(picture)
    else:
        stack = Stack.of(picture, Cut())
        plane = stack.plane(len(stack) // 2)
    tiles = plane.tiling(USUAL).tiles
    return Cutout.of(plane, USUAL, tiles[len(tiles) // 2])


def look_of(view: View) -> Tensor:
    """What a picture shows, as a unit vector."""
    return normalize(torch.cat([view.summary, normalize(view.tokens[-1].mean(0), dim=0)]), dim=0)
