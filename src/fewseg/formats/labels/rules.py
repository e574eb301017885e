"""The label rules: which class each id, colour and name becomes, decided over all masks together."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import colours
from fewseg.formats.labels.legend import MAX_ID, Legend, reserved
from fewseg.formats.labels.marks import Ink, Marks, few
from fewseg.formats.labels.names import fold
from fewseg.formats.labels.objects import Survey, number_objects
from fewseg.types import UNLABELLED, Array

IgnoreLabel: TypeAlias = int | Literal["none", "auto"]

_MAX_UNNAMED = 255


@dataclass(frozen=True)
class Numbering:
    """The outcome of the rules: a label for each ink, the classes, and the decisions as sentences."""

    numbers: Mapping[Ink, int]
    classes: Mapping[int, str]
    notes: tuple[str, ...]

    def apply(self, marks: Marks) -> Array:
        """The label map of one of the surveyed masks."""
        return marks.translate(self.numbers, dtype=np.int16 if max(self.classes, default=0) < 2**15 else np.int32)


def decide(surveys: Sequence[Survey], legend: Legend, *, ignore_label: IgnoreLabel) -> Numbering:
    """Apply the label rules to all the masks of a task."""
    if ignore_label not in ("none", "auto") and not isinstance(ignore_label, int):
        raise InputError(f"The label to ignore must be a whole number or 'none', not {ignore_label!r}.")
    notes = by_sentence((item.origin, note) for item in surveys for note in item.notes)
    inks = {ink for item in surveys for ink in item.inks}
    named = {id: name for id, name in legend.names.items() if id and reserved(name) is None}
    if len(named) <= 1 and not legend.colours and number_objects(surveys):
        numbers, classes = _one_class(inks, named, ignore_label=ignore_label)
        notes.append(
            "The masks give each object an id of its own, so all are read as one class. "
            "If the ids are classes, name them in classes.json."
        )
        return Numbering(numbers, classes, tuple(notes))

    plain = colours.resolve(inks, legend, notes)
    ids, classes = _number_ids(set(plain.values()), surveys, legend, notes, ignore_label=ignore_label)
    names = {ink.name for ink in plain.values() if ink.name is not None}
    _check_one_kind(plain, surveys, unnamed={id for id in ids.values() if id in classes and id not in named})
    by_name = _number_names(names, [name for item in surveys for name in item.declared], classes)
    numbers = {ink: ids[now.id or 0] if now.name is None else by_name[now.name] for ink, now in plain.items()}
    if isinstance(ignore_label, int):
        numbers = {ink: UNLABELLED if number == ignore_label else number for ink, number in numbers.items()}
        classes.pop(ignore_label, None)
        notes.append(f"{ignore_label} is read as unlabelled, as asked.")
    if len(classes) - len(named) > _MAX_UNNAMED or max(classes, default=0) > MAX_ID:
        worst = max(surveys, key=lambda item: len(item.inks))
        raise InputError(
            f"{worst.origin}: It holds {len(worst.inks)} different values, too many or too high to be classes. "
            f"Check that it is a mask; if it is, name its classes, with ids up to {MAX_ID}, in classes.json."
        )
    return Numbering(numbers, dict(sorted(classes.items())), tuple(notes))


def by_sentence(notes: Iterable[tuple[str, str]]) -> list[str]:
    """One line for each distinct note among (file, note) pairs, led by the files that it concerns."""
    files = defaultdict(list)
    for file, note in dict.fromkeys(notes):
        files[note].append(file)
    return [f"{few(names)}: {note}" for note, names in files.items()]


def _one_class(
    inks: set[Ink], named: dict[int, str], *, ignore_label: IgnoreLabel
) -> tuple[dict[Ink, int], dict[int, str]]:
    classes = named or {1: "object"}
    is_object = ignore_label == "none" or any(ink.id and 240 <= ink.id != 255 for ink in inks)
    ignored = {UNLABELLED, ignore_label if isinstance(ignore_label, int) or is_object else 255}
    return {ink: UNLABELLED if ink.id in ignored else 0 if ink.id == 0 else min(classes) for ink in inks}, classes


def _number_ids(
    inks: set[Ink], surveys: Sequence[Survey], legend: Legend, notes: list[str], *, ignore_label: IgnoreLabel
) -> tuple[dict[int, int], dict[int, str]]:
    """The label of each stored id, and the classes so far."""
    ids = {ink.id: ink.id for ink in inks if ink.id is not None}
    classes: dict[int, str] = {}
    for id, name in sorted(legend.names.items()):
        if id == 0:
            if reserved(name) != 0:
                notes.append(f"0 is background, although {legend.file} calls it {name!r}. Number classes from 1.")
        elif (number := reserved(name)) is not None:
            ids[id] = number
        else:  # Ids of one name are one class.
            ids[id] = next((known for known in classes if fold(classes[known]) == fold(name)), id)
            classes.setdefault(ids[id], name)

    others = {id for id in ids if id > 0} - {255}
    if 255 in ids and 255 not in legend.names and ignore_label != 255:
        painted = Ink(id=255, painted=True) in inks
        beside = [item for item in surveys if {255} < {ink.id for ink in item.inks if ink.id and ink.id > 0}]
        if ignore_label == "auto" and not painted and (others or any(ink.name for ink in inks)):
            ids[255] = UNLABELLED
            notes.append(_unlabelled_note(surveys, legend))
        elif len(others) == 1 and not beside and (others == {1} or others == set(classes)):
            ids[255] = min(others)
            notes.append(f"255 is read as class {ids[255]}: no mask holds both.")
        elif not others:
            classes[255] = "foreground"
            if ignore_label == "auto":
                notes.append("The masks hold only 0 and 255, so 255 is the class. --ignore-label 255 says otherwise.")

    unnamed = sorted({id for id in ids.values() if id > 0} - set(classes))
    if legend.names and (shown := [id for id in unnamed if id != ignore_label]):
        notes.append(f"{legend.file} has no name for the ids {few(shown, limit=8)}; each is read as a further class.")
    for id in unnamed:
        classes[id] = f"class {id}" + " (unnamed)" * (f"class {id}" in classes.values())
    return ids, classes


def _unlabelled_note(surveys: Sequence[Survey], legend: Legend) -> str:
    cause = f"{legend.file} does not name it" if legend.names else "the masks hold other ids too"
    note = f"255 is read as unlabelled, because {cause}. If it is a class, pass --ignore-label none."
    bare = [item.origin for item in surveys if {ink.id for ink in item.inks} == {0, 255}]
    return note + f" No class is labelled in {few(bare)}." * bool(bare)


def _check_one_kind(plain: Mapping[Ink, Ink], surveys: Sequence[Survey], *, unnamed: set[int]) -> None:
    """Refuse bare ids in some masks and names or colours in others: which is which would be a guess."""
    with_names = [item.origin for item in surveys if any(_is_class_name(plain[ink].name) for ink in item.inks)]
    with_ids = [item.origin for item in surveys if any(plain[ink].id in unnamed for ink in item.inks)]
    if with_names and set(with_ids) - set(with_names):
        raise InputError(
            f"{with_ids[0]} marks classes by id, but {with_names[0]} by name or colour. Save all labels the same way, "
            'or give them the same names in classes.json, such as {"1": "car", "#ff0000": "car"}.'
        )


def _is_class_name(name: str | None) -> bool:
    return name is not None and reserved(name) is None


def _number_names(names: set[str], declared: list[str], classes: dict[int, str]) -> dict[str, int]:
    """The label of each name, from 1 in the tool's order, else in the alphabet's. New ones join `classes`."""
    numbers = {fold(name): id for id, name in classes.items()}
    free = (id for id in itertools.count(1) if id not in classes)
    used = {fold(name) for name in names}
    for name in (*declared, *sorted(names, key=lambda name: (fold(name), name))):
        if reserved(name) is None and fold(name) not in numbers:
            number = numbers[fold(name)] = next(free)
            if fold(name) in used:
                classes[number] = name
    return {name: numbers[fold(name)] if (special := reserved(name)) is None else special for name in names}
