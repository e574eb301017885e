"""What can be scored, each as a function from an episode to its queries' masks."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from torch import Tensor

from fewseg.inference.engine import Engine
from fewseg.inference.shots import labels_in
from fewseg.inference.trained import Trained
from fewseg.nets.csff import resize
from fewseg.research.data.items import Item, Labelled
from fewseg.research.episodes import Episode
from fewseg.types import Array, ExampleSet, Image, LabelMap

Method = Callable[[Episode], Iterator[Array]]

_REMEMBERED_BYTES = 1_500_000_000


@cached(LRUCache(_REMEMBERED_BYTES, getsizeof=lambda pair: pair.rgb.nbytes + pair.labels.nbytes))
def loaded(item: Item) -> Labelled:
    return item.load()


def _one_class(item: Item, label: int) -> Array:
    """The picture's labels with this class as 1 and all others as background."""
    labels = loaded(item).labels
    return np.where(labels > 0, labels == label, labels)


def network_method(trained: Trained[Any]) -> Method:
    @cached(LRUCache(_REMEMBERED_BYTES, getsizeof=lambda tensor: tensor.nbytes))
    def features(item: Item) -> Tensor:
        return trained.features(loaded(item).rgb)

    def segment(episode: Episode) -> Iterator[Array]:
        labels = [_one_class(item, episode.classes[0]) for item in episode.support]
        others = episode.auxiliary if trained.network.takes_auxiliary else ()
        guide = trained.learn([*map(features, episode.support)], labels, [1], [*map(features, others)])
        for query in episode.queries:
            logits = trained.logits(guide, features(query))
            yield resize(logits[None], loaded(query).labels.shape)[0, 0].numpy() > 0

    return segment


def default_method(engine: Engine) -> Method:
    """Fits and predicts as `fewseg segment` does with flat pictures. The auxiliary pictures are its unlabelled ones."""

    def picture(item: Item) -> Image:
        return Image(loaded(item).rgb)

    def segment(episode: Episode) -> Iterator[Array]:
        examples = tuple(
            LabelMap(item.name, picture(item), _one_class(item, episode.classes[0])) for item in episode.support
        )
        unlabelled = [partial(picture, item) for item in episode.auxiliary]
        if len(frozenset.union(*(labels_in(each.labels) for each in examples))) < 2:  # Nothing to learn from: a miss.
            yield from (np.zeros(picture(query).shape, bool) for query in episode.queries)
            return
        fit = engine.fit(ExampleSet(examples, {1: "target"}), unlabelled)
        yield from (engine.predict(fit, picture(query)).labels > 0 for query in episode.queries)

    return segment
