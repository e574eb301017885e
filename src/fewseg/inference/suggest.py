"""`fewseg suggest`: which pictures to label first."""

from collections.abc import Sequence
from pathlib import Path

from fewseg.errors import InputError
from fewseg.inference.inputs import Paths, as_paths, find_inputs, loaders


def suggest(
    inputs: Paths, *, count: int = 5, channels: Sequence[int] | None = None, device: str = "auto", cache: bool = True
) -> list[Path]:
    """Up to `count` of the inputs, the most useful first. A DICOM series goes by its first file."""
    if count < 1:
        raise InputError(f"-n is {count}. Ask for at least one picture.")
    sources = find_inputs(as_paths(inputs))
    from fewseg.inference.engine import Engine  # It imports torch, so the files are checked first.

    engine = Engine(device=device, cache=cache)
    engine.download()
    chosen = engine.suggest(loaders(sources, channels), min(count, len(sources)))
    return [sources[index].paths[0] for index in chosen]
