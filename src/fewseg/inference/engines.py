"""Choosing what segments: the default model, or a checkpoint from `fewseg train`."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from fewseg.errors import InputError
from fewseg.inference.inputs import StrPath, as_paths
from fewseg.types import Array, ExampleSet, Picture, Prediction


class Fitted(Protocol):
    @property
    def expected_iou(self) -> float | None: ...

    def to_arrays(self) -> dict[str, Array]: ...


class AnyEngine(Protocol):
    """An engine's `predict` takes what its own `fit` and `restore` give."""

    @property
    def fingerprint(self) -> str: ...

    def describe(self) -> dict[str, str]: ...

    def fit(self, examples: ExampleSet, unlabelled: Sequence[Callable[[], Picture]] = ()) -> Fitted: ...

    def restore(self, arrays: Mapping[str, Array], classes: Mapping[int, str]) -> Fitted: ...

    def predict(self, fit: Any, picture: Picture, *, sensitivity: float = 0.5) -> Prediction: ...


def model_folder(model: StrPath | None, quality: str | None) -> Path | None:
    if model is not None and quality is not None:
        raise InputError("Give either --quality, which is the default model's, or --model.")
    return None if model is None else as_paths(model)[0].resolve()


def open_engine(
    *, quality: str = "fast", model: Path | None = None, device: str = "auto", cache: bool = True
) -> AnyEngine:
    """The engine, with its weights on this machine. This imports torch, so check the user's files first."""
    with _uncollected():
        from fewseg.inference.engine import Engine

    weights = None
    if model is not None:
        from fewseg.nets.checkpoint import Checkpoint

        checkpoint = Checkpoint(model)
        if checkpoint.card.network.name != "default":
            from fewseg.inference.paper_engine import PaperEngine

            return PaperEngine(checkpoint, device=device, cache=cache)
        weights = checkpoint.path
    engine = Engine(quality=quality, weights=weights, device=device, cache=cache)
    engine.download()
    return engine


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pause the garbage collector, which would search torch's many new objects again and again during its import."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
