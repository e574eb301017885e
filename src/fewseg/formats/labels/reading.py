"""What all readers of label files share: naming the file in errors, and parsing text."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewseg.errors import InputError


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn a flaw in the label file `name` into an `InputError` that starts with that name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: It is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{name}: It cannot be read ({error.strerror or error}). Export it again.") from error
    except KeyError as error:
        raise InputError(f"{name}: An entry has no {error}. Add that, or export the labels again.") from error
    except (ValueError, TypeError, IndexError, AttributeError, SyntaxError, OverflowError) as error:
        raise InputError(f"{name}: It is malformed ({error}). Correct that, or export the labels again.") from error


def class_name(value: object) -> str:
    """A name from a label file, on one line and without control characters."""
    text = "" if value is None else str(value)
    if name := " ".join(re.sub(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f]", " ", text).split()):
        return name
    raise InputError("A class or a shape has no name. Give each a name.")


def load_json(path: Path) -> Any:
    """Parse a JSON file."""
    return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if clash := [key for key, value in pairs if entries[key] is not value and entries[key] != value]:
        raise InputError(f"It gives {clash[0]!r} twice, with different values. Keep one.")
    return entries


def load_lines(path: Path) -> list[str]:
    """A text file's lines, without the spaces around them."""
    return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
