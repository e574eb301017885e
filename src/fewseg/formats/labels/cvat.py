"""CVAT for images 1.1: one XML file of polygons, boxes, ellipses and masks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import layers
from fewseg.formats.labels.drawings import NO_AREA, Drawing
from fewseg.formats.labels.reading import class_name
from fewseg.types import Array

_AREAS = ("polygon", "box", "ellipse", "mask")


def parse(file: Path, root: Element) -> list[Drawing] | None:
    """A drawing for each image that has a shape, or None if the file is not CVAT's."""
    if root.tag != "annotations":
        return None
    if root.find("track") is not None:
        raise InputError("It is in CVAT's format for video. Export it as 'CVAT for images', with the images.")
    declared = [class_name(name.text) for name in root.iterfind("meta//labels/label/name")]
    drawings = []
    for image in root.iterfind("image"):
        if areas := [shape for shape in image if shape.tag in _AREAS]:
            size = (int(image.attrib["height"]), int(image.attrib["width"]))
            notes = [NO_AREA] * any(shape.tag not in (*_AREAS, "tag") for shape in image)
            drawings.append(Drawing(file, [image.attrib["name"]], partial(_layers, areas), size, declared, notes))
    return drawings


def _layers(shapes: list[Element], size: tuple[int, ...]) -> Iterator[layers.Layer]:
    return (layers.Layer(class_name(shape.attrib["label"]), _pixels(shape, size)) for shape in shapes)


def _pixels(shape: Element, size: tuple[int, ...]) -> Array:
    def numbers(keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys.split()]

    if shape.tag == "mask":
        left, top, width, height = map(int, numbers("left top width height"))
        patch = layers.runs([int(length) for length in shape.attrib["rle"].split(",")], (height, width))
        return layers.pasted(patch, size, left=left, top=top)
    if shape.tag == "polygon":
        pairs = [point.split(",") for point in shape.attrib["points"].split(";")]
        return layers.polygon([(float(x), float(y)) for x, y in pairs], size)
    is_box = shape.tag == "box"
    points = layers.rectangle(*numbers("xtl ytl xbr ybr")) if is_box else layers.ellipse(*numbers("cx cy rx ry"))
    degrees = float(shape.get("rotation", 0))
    return layers.polygon(layers.turned(points, degrees=degrees, about=np.mean(points, axis=0)), size)
