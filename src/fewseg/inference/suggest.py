"""`fewseg suggest`: which pictures to label first."""

from collections.abc import Sequence
from pathlib import Path

from fewseg.errors import InputError
from fewseg.inference.inputs import Paths, as_paths, find_inputs, loaders
from fewseg.inference.segmenter import open_engine


def suggest(
    inputs: Paths, *, count: int = 5, channels: Sequence[int] | None = None, device: str = "auto", cache: bool = True
) -> list[Path]:
    """Up to `count` of the inputs, the most useful first. A DICOM series goes by its first file."""
    if count < 1:
        raise InputError(f"-n is {count}. Ask for at least one picture.")
    sources = find_inputs(as_paths(inputs))
    chosen = open_engine(device=device, cache=cache).suggest(loaders(sources, channels), min(count, len(sources)))
    return [sources[index].paths[0] for index in chosen]
