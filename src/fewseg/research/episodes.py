"""Episodes: drawn at random for training and for photos, and laid out by ALPNet's protocol for scans."""

import itertools
import json
import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.formats.labels.reading import load_json, reading
from fewseg.research.data.items import Item, Pool, Split

_PARTS = ("support", "auxiliary", "queries")
_CHUNKS = 3

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Episode:
    """C classes, with K support and up to M auxiliary pictures for each, and the queries."""

    classes: tuple[int, ...]
    support: tuple[Item, ...]
    auxiliary: tuple[Item, ...]
    queries: tuple[Item, ...]


def usable_classes(pool: Pool, shots: int) -> list[int]:
    """Those with enough groups for a query and a support set."""
    return [each for each, items in pool.showing.items() if len({item.group for item in items}) > shots]


def _some(rng: Generator, items: Sequence[Item], count: int, apart: Collection[str]) -> list[Item]:
    """Up to `count` pictures from groups other than `apart`. A larger count begins with the same ones."""
    order = (items[index] for index in rng.permutation(len(items)))
    return list(itertools.islice((item for item in order if item.group not in apart), count))


def draw_episode(
    rng: Generator, pool: Pool, classes: Sequence[int], query: Item, *, shots: int, auxiliary: int
) -> Episode:
    """The query's group is neither in the support set nor in the auxiliary one."""
    support = [item for each in classes for item in _some(rng, pool.showing[each], shots, {query.group})]
    extra = (_some(rng, pool.tagged[each], auxiliary + len(support), {query.group}) for each in classes)
    others = [[item for item in items if item not in support][:auxiliary] for items in extra]
    return Episode(tuple(classes), tuple(support), tuple(itertools.chain(*others)), (query,))


def scored_episodes(split: Split, *, shots: int, auxiliary: int, count: int, seed: int) -> list[Episode]:
    """`count` episodes of photos, or those of up to `count` pairs of scans. Other K and M keep the same queries."""
    draw = _scan_episodes if split.scans else _photo_episodes
    episodes = list(draw(split.test, shots=shots, auxiliary=auxiliary, count=count, seed=seed))
    if not episodes:
        names = ", ".join(split.names[each] for each in split.test.classes) or "none"
        raise InputError(
            f"This fold has no episode. One of its classes ({names}) must be in at least "
            f"{2 if split.scans else shots + 1} of its scored pictures, from different patients or groups."
        )
    if lacking := set(split.test.classes) - {episode.classes[0] for episode in episodes}:
        _log.warning("Not scored, for lack of episodes: %s.", ", ".join(split.names[each] for each in sorted(lacking)))
    return episodes


def _photo_episodes(pool: Pool, *, shots: int, auxiliary: int, count: int, seed: int) -> Iterator[Episode]:
    """Each picture is a query for each of its classes in turn, in a shuffled order that repeats."""
    pairs = [(each, item) for each in usable_classes(pool, shots) for item in pool.showing[each]]
    order = itertools.cycle(default_rng(seed).permutation(len(pairs)))
    for number, index in zip(range(count), order, strict=False):
        label, query = pairs[index]
        yield draw_episode(default_rng([seed, number]), pool, [label], query, shots=shots, auxiliary=auxiliary)


def _scan_episodes(pool: Pool, *, shots: int, auxiliary: int, count: int, seed: int) -> Iterator[Episode]:
    """Each third of an organ's slices is segmented from the middle of the same third in another patient's scan.

    The slices below and above the organ go with the first and last third, and count for whole-scan Dice only.
    """
    scans = [list(slices) for _, slices in itertools.groupby(pool.annotated, scan_of)]
    pairs = [pair for pair in itertools.permutations(scans, 2) if pair[0][0].group != pair[1][0].group]
    for number, index in enumerate(default_rng(seed).permutation(len(pairs))[:count]):
        support, query = pairs[index]
        for label in pool.classes:
            given, wanted = (np.flatnonzero([label in item.classes for item in scan]) for scan in (support, query))
            if not len(given) or not len(wanted):
                continue
            limits = [0, *np.linspace(wanted[0], wanted[-1] + 1, _CHUNKS + 1)[1:-1].round().astype(int), len(query)]
            for chunk, (start, stop) in enumerate(itertools.pairwise(limits)):
                places = (len(given) * (chunk + (np.arange(shots) + 0.5) / shots) / _CHUNKS).astype(int)
                chosen = [support[each] for each in given[places]]
                rng = default_rng([seed, number, label, chunk])
                others = _some(rng, pool.tagged[label], auxiliary + shots, {query[0].group})
                others = [item for item in others if item not in chosen][:auxiliary]
                if start < stop:
                    yield Episode((label,), tuple(chosen), tuple(others), tuple(query[start:stop]))


def scan_of(item: Item) -> str:
    """The name of a slice's scan."""
    return item.name.rpartition(":")[0]


def save_episodes(path: Path, folds: dict[int, tuple[Split, list[Episode]]]) -> None:
    entries = [
        {"fold": fold, "class": split.names[episode.classes[0]]}
        | {part: [item.name for item in getattr(episode, part)] for part in _PARTS}
        for fold, (split, episodes) in folds.items()
        for episode in episodes
    ]
    with atomic(path) as partial:
        partial.write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")


def load_episodes(path: Path, fold: int, split: Split) -> list[Episode]:
    """A fold's episodes from a file of `save_episodes`. They may use only what the fold scores."""
    classes = {split.names[each]: each for each in split.test.classes}
    annotated = {item.name: item for item in split.test.annotated}
    tagged = annotated | {item.name: item for item in split.test.auxiliary}
    episodes = []
    with reading(path):
        for entry in load_json(path):
            if int(entry["fold"]) != fold:
                continue
            strays = [
                name
                for part in _PARTS
                for name in entry[part]
                if name not in (tagged if part == "auxiliary" else annotated)
            ]
            if strays := [entry["class"]] * (entry["class"] not in classes) + strays:
                raise InputError(f"{strays[0]!r} is not among what fold {fold} of this data scores.")
            if not entry["support"] or not entry["queries"]:
                raise InputError("An episode has no support or no query.")
            parts = (tuple(tagged[name] for name in entry[part]) for part in _PARTS)
            episodes.append(episode := Episode((classes[entry["class"]],), *parts))
            if {item.group for item in episode.support} & {item.group for item in episode.queries}:
                raise InputError(f"{entry['queries'][0]!r} has a support picture from its own patient or group.")
        if not episodes:
            raise InputError(f"It has no episode of fold {fold}. Give one of its folds as --fold.")
    return episodes
