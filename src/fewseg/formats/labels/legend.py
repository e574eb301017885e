"""The files that name the ids and colours of masks."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from fewseg.errors import InputError
from fewseg.formats.labels.marks import Colour
from fewseg.formats.labels.reading import class_name, load_json, load_lines, reading
from fewseg.types import UNLABELLED

MAX_ID = 65535

_Entries: TypeAlias = Iterator[tuple[int | Colour, str]]
_RESERVED = {"background": 0} | dict.fromkeys(("ignore", "void", "unlabelled", "unlabeled"), UNLABELLED)
_FORM = 'Write it as {"1": "liver", "2": "spleen"}, or for colours as {"#ff0000": "car"}.'


@dataclass(frozen=True)
class Legend:
    """Names by id and by colour, and the name of the file that gave them."""

    file: str = ""
    names: dict[int, str] = field(default_factory=dict)
    colours: dict[Colour, str] = field(default_factory=dict)


def reserved(name: str) -> int | None:
    """0 or `UNLABELLED` for a name that stands for those, such as `_background_`; None for a class."""
    return _RESERVED.get(name.strip("_ ").casefold())


def read_legend(paths: Iterable[Path]) -> Legend:
    """The legend among these files. `classes.json` comes before the tools' own; several of a kind must agree."""
    candidates = list(paths)
    for file, parse in _PARSERS.items():
        legend = Legend(file)
        for path in (path for path in candidates if path.name.lower() == file):
            with reading(path):
                for key, name in parse(path):
                    _add(legend, key, class_name(name))
        if legend.names or legend.colours:
            return legend
    return Legend()


def _add(legend: Legend, key: int | Colour, name: str) -> None:
    if isinstance(key, int) and not 0 <= key <= MAX_ID:
        raise InputError(f"It gives {key} the name {name!r}. Give each class an id from 1 to {MAX_ID}.")
    known = legend.names.setdefault(key, name) if isinstance(key, int) else legend.colours.setdefault(key, name)
    if known != name:
        raise InputError(f"{key} is named both {known!r} and {name!r} among the examples. Keep one name.")


def _key(text: object) -> int | Colour | None:
    text = str(text).strip()
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        red, green, blue = bytes.fromhex(text[1:])
        return (red, green, blue)
    return int(text) if re.fullmatch(r"-?[0-9]+", text) else None


def _from_mapping(entries: object) -> _Entries:
    if not isinstance(entries, dict):
        raise InputError(f"It does not say which id has which name. {_FORM}")
    for left, right in entries.items():
        if (key := _key(left)) is not None and isinstance(right, str):
            yield key, right
        elif key is None and (key := _key(right)) is not None:
            yield key, left
        else:
            raise InputError(f"Its entry {left!r}: {right!r} is not an id or a colour with a name. {_FORM}")


def _nnunet(path: Path) -> _Entries:
    content = load_json(path)
    labels = content.get("labels") if isinstance(content, dict) else None
    if isinstance(labels, dict):  # A list of ids is a region made of several classes.
        yield from _from_mapping({left: right for left, right in labels.items() if not isinstance(right, list)})


def _cvat_labelmap(path: Path) -> _Entries:
    number = 0
    for line in load_lines(path):
        if not line or line.startswith("#"):
            continue
        if not (match := re.fullmatch(r"([^:]+):(?: *(\d+) *, *(\d+) *, *(\d+) *)?(:[^:]*){0,2}", line)):
            raise InputError(f"Its line {line!r} is not like 'tool:250,50,83::'. Correct it, or export it again.")
        if match[2]:
            yield (int(match[2]), int(match[3]), int(match[4])), match[1]
        if reserved(match[1]) != 0:
            number += 1
            yield number, match[1]


def _labelme_names(path: Path) -> _Entries:
    names = [line for line in load_lines(path) if line]
    if names and reserved(names[0]) == 0:  # Otherwise the first line could be id 0 or id 1.
        yield from enumerate(names)


def _itk_snap(path: Path) -> _Entries:
    for line in load_lines(path):
        if (match := re.fullmatch(r'(\d+)(?:\s+[\d.]+){6}\s+"(.*)"', line)) and int(match[1]):
            yield int(match[1]), match[2]


_PARSERS: dict[str, Callable[[Path], _Entries]] = {
    "classes.json": lambda path: _from_mapping(load_json(path)),
    "labelmap.txt": _cvat_labelmap,
    "dataset.json": _nnunet,
    "class_names.txt": _labelme_names,
    "labels.txt": _itk_snap,
}
