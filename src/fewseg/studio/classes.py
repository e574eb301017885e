"""The rules for a class's name and id."""

from collections.abc import Mapping

from fewseg.errors import InputError
from fewseg.formats.labels.legend import reserved
from fewseg.formats.labels.names import fold
from fewseg.formats.labels.reading import class_name
from fewseg.studio.store import UNTOUCHED

_LONGEST_NAME = 80


def id_of(name: str, classes: Mapping[int, str]) -> int | None:
    """The class of this name, whatever its letter case."""
    return next((key for key, other in classes.items() if fold(other) == fold(name)), None)


def free_id(classes: Mapping[int, str], *, wish: int = 1) -> int:
    for key in (wish, *range(1, UNTOUCHED)):
        if key < UNTOUCHED and key not in classes:
            return key
    raise InputError(f"The studio holds up to {UNTOUCHED - 1} classes. Delete one first.")


def checked_name(text: str, others: Mapping[int, str]) -> str:
    """A name that the label rules will read as a class of its own."""
    if not 0 < len(text.strip()) <= _LONGEST_NAME:
        raise InputError(f"Give the class a name of 1 to {_LONGEST_NAME} characters.")
    name = class_name(text)
    if reserved(name) is not None:
        raise InputError(f"“{name}” stands for pixels of no class. Choose another name.")
    if id_of(name, others) is not None:
        raise InputError(f"There is already a class called “{name}”. Choose another name.")
    return name
