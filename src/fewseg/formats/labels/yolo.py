"""YOLO segmentation: a text file of polygons for each image, and the names in `data.yaml` or `classes.txt`."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import layers
from fewseg.formats.labels.drawings import ONLY_BOX, Album, Drawing
from fewseg.formats.labels.legend import MAX_ID, read_legend
from fewseg.formats.labels.reading import class_name, load_lines, reading
from fewseg.types import Array

_LISTS = ("classes.txt", "obj.names")
_OVERSHOOT = 0.5  # Of the image's size. Tools let a shape reach a little past the edge.


def parse(files: Sequence[Path], album: Album, *, beside: Sequence[Path]) -> list[Drawing]:
    """A drawing for each text file that is named after an image; none if they are not YOLO's.

    Args:
        files: The files to read.
        album: The images.
        beside: The files among which to look for the classes' names.
    """
    texts = {}
    for file in files:
        if file.suffix.lower() == ".txt" and album.find(file, [file.name]):
            with reading(file):
                texts[file] = load_lines(file)
    if not any(re.match(r"\d[\d.]*[\s,;]+-?[\d.]", line) for lines in texts.values() for line in lines):
        return []
    names = _names(beside)
    objects = {}
    for file, lines in texts.items():
        with reading(file):
            numbered = [(at, line) for at, line in enumerate(lines, 1) if line and not line.startswith("#")]
            objects[file] = [_object(line, at, names) for at, line in numbered]
    notes = ["No data.yaml names the classes, so YOLO's class 0 is called 'class 1', and so on."] * (not names)
    highest = max(number for found in objects.values() for number, _ in found)
    names = names or {number: f"class {number + 1}" for number in range(highest + 1)}
    return [
        Drawing(
            file,
            [file.name],
            partial(_layers, found, names),
            declared=list(names.values()),
            notes=notes + [ONLY_BOX] * any(len(points) == 2 for _, points in found),
        )
        for file, found in objects.items()
    ]


def _names(files: Sequence[Path]) -> dict[int, str]:
    import yaml

    for file in sorted(files, key=lambda file: (file.name.lower() in _LISTS, len(file.parts), file)):
        with reading(file):
            if file.name.lower() in _LISTS:
                return dict(enumerate(class_name(line) for line in load_lines(file) if line))
            if file.suffix.lower() not in (".yaml", ".yml"):
                continue
            try:
                # This loader keeps every value as text, so that a class named `no` or `1.10` keeps its name.
                content = yaml.load(file.read_bytes(), yaml.BaseLoader)
            except yaml.YAMLError as error:
                raise ValueError(" ".join(str(error).split())) from error
            if isinstance(content, dict) and (names := content.get("names")):
                pairs = enumerate(names) if isinstance(names, list) else names.items()
                return dict(sorted((int(number), class_name(name)) for number, name in pairs))
    return {id - 1: name for id, name in sorted(read_legend(files).names.items()) if id}


def _object(line: str, at: int, names: dict[int, str]) -> tuple[int, Array]:
    """A class number and (N, 2) fractions: a polygon's points, or a box's centre and size."""
    try:
        number, *values = map(float, line.split())
    except ValueError:
        raise InputError(
            f"Line {at} is not numbers between spaces. Write it like '0 0.1 0.1 0.9 0.1 0.5 0.8'."
        ) from None
    if len(values) % 2:
        values.pop()  # A saved prediction ends with its confidence.
    if not (number.is_integer() and 0 <= number < MAX_ID) or len(values) < 4:
        raise InputError(f"Line {at} is not a class number followed by points. Correct or remove it.")
    if names and number not in names:
        raise InputError(f"Line {at} has the class {number:g}, which has no name. Add it to the list of names.")
    if not all(-_OVERSHOOT <= value <= 1 + _OVERSHOOT for value in values):
        raise InputError(f"Line {at} has positions outside 0 to 1. Divide them by the image's width and height.")
    return int(number), np.reshape(values, (-1, 2))


def _layers(objects: list[tuple[int, Array]], names: dict[int, str], size: tuple[int, ...]) -> Iterator[layers.Layer]:
    for number, fractions in objects:
        points = fractions * size[::-1]
        if len(points) > 2:
            yield layers.Layer(names[number], layers.outlined(points, size))
        else:
            centre, half = points[0], points[1] / 2
            yield layers.Layer(None, layers.polygon(layers.rectangle(*(centre - half), *(centre + half)), size))
