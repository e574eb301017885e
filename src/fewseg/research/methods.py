"""What can be scored, each as a function from an episode to its queries' masks."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fewseg.errors import InputError
from fewseg.inference.engine import Engine
from fewseg.inference.trained import Trained
from fewseg.nets.csff import resize
from fewseg.research.data.items import Item, Labelled
from fewseg.research.episodes import Episode
from fewseg.types import Array, ExampleSet, Image, LabelMap

Method = Callable[[Episode], Iterator[Array]]

_REMEMBERED = 400


@lru_cache(_REMEMBERED)
def loaded(item: Item) -> Labelled:
    return item.load()


def _one_class(item: Item, label: int) -> Array:
    """The picture's labels with this class as 1 and all others as background."""
    labels = loaded(item).labels
    return np.where(labels > 0, labels == label, labels)


def network_method(trained: Trained[Any]) -> Method:
    features = lru_cache(_REMEMBERED)(lambda item: trained.features(loaded(item).rgb))

    def segment(episode: Episode) -> Iterator[Array]:
        labels = [_one_class(item, episode.classes[0]) for item in episode.support]
        others = episode.auxiliary if trained.network.auxiliary else ()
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
        examples = (
            LabelMap(item.name, picture(item), _one_class(item, episode.classes[0])) for item in episode.support
        )
        unlabelled = [partial(picture, item) for item in episode.auxiliary]
        try:
            fit = engine.fit(ExampleSet(tuple(examples), {1: "target"}), unlabelled)
        except InputError:  # The support set shows only the class, or only background. That is the model's miss.
            yield from (np.zeros(picture(query).shape, bool) for query in episode.queries)
            return
        yield from (engine.predict(fit, picture(query)).labels > 0 for query in episode.queries)

    return segment
