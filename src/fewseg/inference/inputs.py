"""Which pictures a run reads: never what fewseg wrote, nor the examples' masks."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

from fewseg.errors import InputError
from fewseg.files import STATE, own_folders
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source, find_sources
from fewseg.inference.folder import MASKS, SUBFOLDERS
from fewseg.types import Example, ExampleSet, Picture

StrPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = StrPath | Iterable[StrPath]
Examples: TypeAlias = StrPath | Example | Iterable[Example]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(each).expanduser() for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def as_examples(examples: Examples) -> Path | list[Example]:
    if isinstance(examples, str | os.PathLike):
        return as_paths(examples)[0]
    items = [examples] if isinstance(examples, Example) else list(examples)
    if not all(isinstance(item, Example) for item in items):
        raise InputError("Pass the examples as one path, or as fewseg.Example(image, labels) items.")
    return items


def find_inputs(paths: Sequence[Path], *, apart: Iterable[Path] = ()) -> list[Source]:
    """The pictures in `paths`, less the folders in `apart` and the output folders of earlier runs.

    Of such a folder that holds one of `paths`, only the masks, overlays and exports are passed over.
    """
    given = [path.resolve() for path in paths]
    earlier = [folder for path in given if path.is_dir() for folder in own_folders(path)]
    exclude = []
    for folder in {path.resolve() for path in (*apart, *earlier) if path.is_dir()}:
        wanted = any(path.is_relative_to(folder) for path in given)
        exclude += [folder / name for name in SUBFOLDERS] if wanted else [folder]
    return find_sources(paths, exclude=exclude)


def without_masks(sources: Sequence[Source], examples: ExampleSet) -> list[Source]:
    """An example's mask may lie beside its image, among the inputs."""
    return [source for source in sources if source.paths[0].resolve() not in examples.mask_files]


def loaders(sources: Sequence[Source], channels: Sequence[int] | None) -> list[Callable[[], Picture]]:
    return [partial(read_picture, source, channels=channels) for source in sources]


def check_apart(out: Path, *, sources: Sequence[Source], examples: Path | Sequence[Example]) -> None:
    """Refuse an output folder in which a result could land on an input or an example, or become one."""
    if isinstance(examples, Path) and out.resolve().is_relative_to(examples.resolve()):
        # The examples' reader passes over a folder of results, so one may be made there, but none taken over.
        taken = out.is_dir() and any(out.iterdir()) and not (out / STATE).is_dir()
        if taken or out.resolve() == examples.resolve():
            raise InputError(
                f"{out} is part of the examples {examples}, where results would replace labels or pass for them. "
                "Use another --out."
            )
    written = {(out / name).resolve() for name in SUBFOLDERS}
    for path in (*{source.paths[0].parent for source in sources}, *_example_paths(examples)):
        if written.intersection((path.resolve(), *path.resolve().parents)):
            raise InputError(f"{path} is read by this run, and lies where its results go. Use another --out.")


def _example_paths(examples: Path | Sequence[Example]) -> Iterator[Path]:
    if isinstance(examples, Path):
        yield from (examples, examples / MASKS)
    else:
        yield from (
            Path(part) for item in examples for part in (item.image, item.labels) if isinstance(part, str | Path)
        )
