"""DICOM SEG: binary, fractional and label-map segmentations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom

from fewseg.errors import InputError
from fewseg.formats.dicom_series import frame_count, frame_value, load, pixel_spacing, planes_of
from fewseg.formats.labels.grid import Grid, place
from fewseg.formats.labels.layers import Layer, paint
from fewseg.formats.labels.marks import Marks
from fewseg.formats.labels.reading import class_name, reading
from fewseg.formats.raster import LPS_TO_RAS, decoding
from fewseg.formats.sources import Source
from fewseg.formats.suffixes import kind_of
from fewseg.types import Array


def is_segmentation(path: Path) -> bool:
    """Whether a DICOM file is a SEG."""
    with decoding(path):
        return bool(load(path).get("Modality") == "SEG")


def referenced(path: Path, images: Sequence[Source]) -> list[Source]:
    """Those of `images` that hold a DICOM instance to which the SEG refers."""
    with decoding(path):
        wanted = {item.value for item in load(path).iterall() if item.keyword == "ReferencedSOPInstanceUID"}
    return [
        image
        for image in images
        if kind_of(image.paths[0]) == "dicom" and any(_instance(file) in wanted for file in image.paths)
    ]


def _instance(path: Path) -> object:
    with decoding(path):
        return load(path).get("SOPInstanceUID")


def read(path: Path, grid: Grid) -> Marks:
    """The segments on `grid`. A SEG holds only the frames that are not empty, each with its position."""
    with decoding(path):
        dataset = load(path, pixels=True)
        frames = dataset.pixel_array.reshape(frame_count(dataset), dataset.Rows, dataset.Columns)
    with reading(path):
        slices, affine = _slices(dataset, grid)
        names = {int(item.SegmentNumber): class_name(item.SegmentLabel) for item in dataset.SegmentSequence}
        names.pop(0, None)  # The background of a label map.
        shape = (int(slices.max()) + 1, dataset.Rows, dataset.Columns)
        marks = paint(_layers(dataset, frames, slices, names, shape), shape, declared=names.values())
        if affine is not None:
            marks = replace(marks, codes=marks.codes.T, affine=affine)
        return replace(place(marks, grid), notes=())


def _slices(dataset: pydicom.Dataset, grid: Grid) -> tuple[Array, Array | None]:
    """Each frame's slice in a stack as finely spaced as the scan, and that stack's affine."""
    planes = planes_of(dataset)
    if not planes or grid.affine is None:
        if len(grid.shape) == 3:
            raise InputError(f"It cannot be placed on {grid.name}: one has no position. Export the labels as NIfTI.")
        return np.zeros(frame_count(dataset), int), None
    first = min(planes, key=lambda plane: plane.height)
    steps = (LPS_TO_RAS @ grid.affine)[:3, :3].T
    step = max(steps, key=lambda step: abs(step @ first.normal) / np.linalg.norm(step))
    step = step * np.sign(step @ first.normal)
    between_rows, between_columns = pixel_spacing(dataset) or (1, 1)
    affine = np.eye(4)
    affine[:3] = np.column_stack([*(first.directions.T * (between_columns, between_rows)).T, step, first.position])
    slices = np.rint([(plane.height - first.height) / (step @ first.normal) for plane in planes]).astype(int)
    return slices, LPS_TO_RAS @ affine


def _layers(
    dataset: pydicom.Dataset, frames: Array, slices: Array, names: dict[int, str], shape: tuple[int, int, int]
) -> Iterator[Layer]:
    owners = [
        frame_value(dataset, index, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
        for index in range(len(frames))
    ]
    half = dataset.get("MaximumFractionalValue", 1) / 2
    for number, name in names.items():
        mask = np.zeros(shape, bool)
        for frame, index, owner in zip(frames, slices, owners, strict=True):
            if dataset.SegmentationType == "LABELMAP":
                mask[index] |= frame == number
            elif owner == number:
                mask[index] |= frame >= half
        yield Layer(name, mask)
