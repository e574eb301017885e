"""DICOM pixels, through pydicom: one image, a series of slices, or a file of many frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from fewseg.errors import InputError
from fewseg.formats import dicom_jpeg
from fewseg.formats.dicom_series import (
    Plane,
    affine_of,
    frame_count,
    frame_value,
    is_picture,
    load,
    pixel_spacing,
    planes_of,
)
from fewseg.formats.raster import Raster, check_size, decoding, join_slabs, rescale
from fewseg.types import Array

dicom_jpeg.register()


def read(paths: Sequence[Path]) -> Raster:
    """Decode to physical units, with 0 as black.

    One frame gives (row, column); frames with positions give (column, row, slice), by rising position; frames
    without, as in ultrasound, give (frame, row, column).
    """
    header = load(paths[0])
    if not is_picture(header):
        raise InputError("This DICOM file is a segmentation, report or plan, not an image. Give the scan's own files.")
    count = len(paths) * frame_count(header)
    check_size((count, header.Rows, header.Columns), bytes_each=header.SamplesPerPixel * header.BitsAllocated // 8)
    planes: list[Plane] = []
    values = join_slabs(_frames(paths, planes), length=count)
    channels = values.ndim == 4
    lossy = header.get("LossyImageCompression") == "01"
    if count == 1:
        return Raster(values[0], channels=channels, lossy=lossy, spacing=pixel_spacing(header))
    if not planes:
        return Raster(values, channels=channels, lossy=lossy)
    order = slice_order(planes)
    affine = affine_of(header, [planes[index] for index in order])
    if order != sorted(order):
        values = values[order]
    return Raster(values.swapaxes(0, 2), channels=channels, lossy=lossy, affine=affine)


def slice_order(planes: Sequence[Plane]) -> list[int]:
    """For each slice of the volume, the index of its frame as stored."""
    return sorted(range(len(planes)), key=lambda index: planes[index].height)


def plane_affine(path: Path) -> Array:
    """From (column, row, 0) to RAS+ millimetres, for a file of one frame."""
    with decoding(path):
        header = load(path)
        return affine_of(header, planes_of(header))


def _frames(paths: Sequence[Path], planes: list[Plane]) -> Iterator[Array]:
    """Yield each frame with a leading axis of 1, and add its plane, if it has one, to `planes`."""
    for path in paths:
        try:
            dataset = load(path, pixels=True)
            planes += planes_of(dataset)
            for index in range(frame_count(dataset)):
                yield _physical(pixel_array(dataset, index=index), dataset, index)[None]
        except (ValueError, RuntimeError, AttributeError, EOFError, OSError) as error:
            what = f"The pixels of its file {path.name}" if len(paths) > 1 else "Its pixels"
            raise InputError(
                f"{what} are damaged, cut short, or compressed in a rare way. Export it again, uncompressed."
            ) from error


def _physical(frame: Array, dataset: pydicom.Dataset, index: int) -> Array:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(frame, dataset)[..., :3]
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    frame = frame.astype(frame.dtype.newbyteorder("="), copy=False)
    if frame.ndim == 3:
        return frame
    top = -1 if dataset.get("PixelRepresentation") else 2 ** dataset.get("BitsStored", 0) - 1
    if table := dataset.get("ModalityLUTSequence"):
        frame, top = apply_modality_lut(frame, dataset), 2 ** table[0].LUTDescriptor[2] - 1
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        frame = top - frame
    slope, intercept = (
        frame_value(dataset, index, "PixelValueTransformationSequence", keyword)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    return rescale(frame, slope=float(slope or 1), intercept=float(intercept or 0))
