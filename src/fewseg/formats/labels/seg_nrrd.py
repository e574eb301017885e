"""3D Slicer's `.seg.nrrd`: named segments, on several layers where they overlap."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fewseg.formats.labels.layers import Layer, paint
from fewseg.formats.labels.marks import Marks
from fewseg.formats.labels.reading import class_name
from fewseg.formats.pictures import RawMask


def decode(path: Path, raw: RawMask) -> Marks | None:
    """The segments of a NRRD file whose voxels are `raw`, or None if it is a plain label map."""
    from fewseg.formats import itk

    header = itk.read_fields(path)
    numbers = itertools.takewhile(lambda number: f"Segment{number}_ID" in header, itertools.count())
    names = [class_name(header.get(f"Segment{number}_Name") or header[f"Segment{number}_ID"]) for number in numbers]
    if not names:
        return None
    values = raw.values if raw.channels else raw.values[..., None]

    def layers() -> Iterator[Layer]:
        for number, name in enumerate(names):
            # Before Slicer 4.11 each segment had a layer of its own, and no value.
            layer = values[..., int(header.get(f"Segment{number}_Layer", number))]
            value = header.get(f"Segment{number}_LabelValue")
            yield Layer(name, layer != 0 if value is None else layer == int(value))

    return replace(paint(layers(), values.shape[:-1], declared=names), affine=raw.affine)
