"""DICOM headers: which files make up a series, in which order, and where it lies in the patient."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.uid import ImplicitVRLittleEndian

from fewseg.errors import InputError
from fewseg.formats.raster import LPS_TO_RAS, decoding
from fewseg.types import Array

_DERIVED_MODALITIES = ("SEG", "RTDOSE")
_REPEAT_TAGS = ("EchoNumbers", "EchoTime", "TemporalPositionIdentifier", "DiffusionBValue", "TriggerTime", "ImageType")
_SAME_PLACE = 1e-3  # Millimetres.
_SAME_DIRECTION = 1e-3  # In direction cosines.
_OFF_GRID = 0.2  # Of the step between slices: above rounding in the header, below one missing slice.


@dataclass(frozen=True)
class Series:
    """Files in order of position, and the number that the scanner gave their series."""

    paths: tuple[Path, ...]
    number: int = 0


@dataclass(frozen=True, eq=False)
class Plane:
    """Where a frame lies, in LPS millimetres: its first pixel, and (2, 3) directions along a row and a column."""

    position: Array
    directions: Array

    @property
    def normal(self) -> Array:
        """The direction in which slices are ordered."""
        return np.cross(*self.directions)

    @property
    def height(self) -> float:
        """The position along the normal."""
        return float(self.position @ self.normal)

    def parallels(self, other: "Plane") -> bool:
        """Whether rows and columns run the same way in both."""
        return bool(np.abs(self.directions - other.directions).max() < _SAME_DIRECTION)


@dataclass(frozen=True, eq=False)
class _Slice:
    path: Path
    plane: Plane
    series: Hashable
    number: int
    instance: str
    contrast: Hashable
    acquisition: str


def load(path: Path, *, pixels: bool = False) -> pydicom.Dataset:
    """Read a file, also one of the old kind that has no preamble."""
    dataset = pydicom.dcmread(path, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


def is_picture(header: pydicom.Dataset) -> bool:
    """False for directories, reports, contours, segmentations and doses; true for an image, even a damaged one."""
    storage = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
    if header.get("Modality") in _DERIVED_MODALITIES:
        return False
    return "Rows" in header or not storage or "Image" in storage.name


def frame_count(header: pydicom.Dataset) -> int:
    """How many frames one file holds."""
    return int(header.get("NumberOfFrames") or 1)


def frame_value(header: pydicom.Dataset, frame: int, group: str, keyword: str) -> Any:
    """An attribute of a frame, from its functional `group` in an enhanced file, else from the top level."""
    for sequence, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if (groups := header.get(sequence)) and (items := groups[index].get(group)):
            return items[0].get(keyword)
    return header.get(keyword)


def planes_of(header: pydicom.Dataset) -> list[Plane]:
    """The plane of each frame; empty for an X-ray, a photo or a video, which have no place of their own."""
    if frame_count(header) > 1 and "PerFrameFunctionalGroupsSequence" not in header:
        return []
    planes = []
    for frame in range(frame_count(header)):
        position = frame_value(header, frame, "PlanePositionSequence", "ImagePositionPatient")
        directions = frame_value(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
        if not position or not directions or not any(directions):
            return []
        planes.append(Plane(np.array(position, float), np.array(directions, float).reshape(2, 3)))
    return planes


def pixel_spacing(header: pydicom.Dataset) -> tuple[float, float] | None:
    """Millimetres between rows and between columns; for an uncalibrated X-ray, at the detector."""
    spacing = frame_value(header, 0, "PixelMeasuresSequence", "PixelSpacing") or header.get("ImagerPixelSpacing")
    return (float(spacing[0]), float(spacing[1])) if spacing and min(spacing) > 0 else None


def affine_of(header: pydicom.Dataset, planes: Sequence[Plane]) -> Array:
    """From (column, row, slice) to RAS+ millimetres, for `planes` in order. A tilted gantry gives a shear."""
    if fault := _fault(planes):
        raise InputError(fault)
    first = planes[0] if planes else Plane(np.zeros(3), np.eye(3)[:2])
    between_rows, between_columns = pixel_spacing(header) or (1, 1)
    affine = np.eye(4)
    affine[:3, :2] = first.directions.T * (between_columns, between_rows)
    affine[:3, 3] = first.position
    if len(planes) > 1:
        affine[:3, 2] = (planes[-1].position - first.position) / (len(planes) - 1)
    else:
        affine[:3, 2] = first.normal * float(frame_value(header, 0, "PixelMeasuresSequence", "SliceThickness") or 1)
    return LPS_TO_RAS @ affine


def group_series(paths: Iterable[Path], *, keep: Container[Path]) -> Iterator[Series]:
    """Sort files into series. What cannot be stacked stands alone; non-pictures are dropped unless in `keep`."""
    slices = []
    for path in paths:
        try:
            with decoding(path):
                header = load(path)
                if not is_picture(header) and path not in keep:
                    continue
                found = _slice_of(path, header)
        except InputError:
            found = None  # It fails again, by name, when it is read.
        if found is None:
            yield Series((path,))
        else:
            slices.append(found)
    for series in _split(slices, lambda item: item.series):
        for parallel in _split_by_direction(series):
            for stack in _stacks(parallel):
                yield Series(tuple(item.path for item in stack), stack[0].number)


def _slice_of(path: Path, header: pydicom.Dataset) -> _Slice | None:
    planes = planes_of(header)
    if len(planes) != 1:
        return None
    return _Slice(
        path,
        planes[0],
        series=(header.get("SeriesInstanceUID"), header.Rows, header.Columns, header.SamplesPerPixel),
        number=int(header.get("SeriesNumber") or 0),
        instance=str(header.get("SOPInstanceUID") or path),
        contrast=tuple(str(header.get(keyword)) for keyword in _REPEAT_TAGS),
        acquisition=str(header.get("AcquisitionNumber")),
    )


def _split(slices: Iterable[_Slice], key: Callable[[_Slice], Hashable]) -> list[list[_Slice]]:
    groups = defaultdict(list)
    for item in slices:
        groups[key(item)].append(item)
    return list(groups.values())


def _split_by_direction(slices: Iterable[_Slice]) -> list[list[_Slice]]:
    """Scanners put scout views into the same series as the slices."""
    groups: list[list[_Slice]] = []
    for item in slices:
        for group in groups:
            if item.plane.parallels(group[0].plane):
                group.append(item)
                break
        else:
            groups.append([item])
    return groups


def _stacks(slices: list[_Slice]) -> Iterator[list[_Slice]]:
    """Ordered stacks: one if the slices fit a grid, else one for each folder, echo, time point or acquisition."""
    slices = sorted(slices, key=lambda item: item.plane.height)
    if _fits(slices):
        yield slices
        return
    for folder in _split(slices, lambda item: item.path.parent):
        unique = [copies[0] for copies in _split(folder, lambda item: (item.instance, item.plane.height))]
        if _repeats([item.plane for item in unique]):
            for parts in (_split(unique, lambda item: item.contrast), _split(unique, lambda item: item.acquisition)):
                if all(len(part) > 1 and _fits(part) for part in parts):
                    yield from parts
                    break
            else:
                yield unique
        else:
            yield unique


def _fits(slices: Sequence[_Slice]) -> bool:
    return _fault([item.plane for item in slices]) is None


def _repeats(planes: Sequence[Plane]) -> bool:
    return bool((np.diff([plane.height for plane in planes]) < _SAME_PLACE).any())


def _fault(planes: Sequence[Plane]) -> str | None:
    """Why ordered `planes` do not make one regular grid, if they do not."""
    if len(planes) < 2:
        return None
    if not all(plane.parallels(planes[0]) for plane in planes):
        return "Its slices are not parallel. Export each direction as a series of its own."
    if _repeats(planes):
        return "Several of its slices lie at the same position. Put each time point or echo in a folder of its own."
    positions = np.array([plane.position for plane in planes])
    grid = np.linspace(positions[0], positions[-1], len(planes))
    if np.linalg.norm(positions - grid, axis=1).max() > _OFF_GRID * np.linalg.norm(grid[1] - grid[0]):
        gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        return (
            f"Its slices are unevenly spaced, {gaps.min():.3g} to {gaps.max():.3g} mm apart, with the widest gap after "
            f"slice {gaps.argmax() + 1} of {len(planes)}. Add the missing files, or resample the series to NIfTI."
        )
    return None
