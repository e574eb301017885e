"""NRRD and MetaImage, through SimpleITK."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from fewseg.errors import InputError
from fewseg.formats.raster import LPS_TO_RAS, Raster, check_size
from fewseg.formats.suffixes import DETACHED_HEADERS, META_IMAGE, suffix_of
from fewseg.types import Array


def read(path: Path) -> Raster:
    """Decode a 2-D image or a scan. Components, or a fourth axis, become channels."""
    try:
        return _decode(_open(path))
    except RuntimeError as error:
        if suffix_of(path) in DETACHED_HEADERS:
            raise InputError("It, or the data file that it names, is missing or damaged. Copy both again.") from error
        raise


def read_fields(path: Path) -> dict[str, str]:
    """The header's keys and values."""
    reader = _open(path)
    return {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}


def _decode(reader: Any) -> Raster:
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    if len(size) > 4 or (len(size) == 4 and components > 1):
        raise InputError("It has more axes than three of space and one of channels. Save each time point as a file.")
    item_size = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    check_size(size, bytes_each=item_size * components)
    values = sitk.GetArrayFromImage(reader.Execute())
    if len(size) == 4:
        values = np.moveaxis(values, 0, -1) if size[3] > 1 else values[0]
    channels = values.ndim > min(len(size), 3)
    if len(size) == 2:
        alpha = components == 4 and values.dtype == np.uint8
        return Raster(values, channels=channels, spacing=reader.GetSpacing()[::-1], alpha=alpha)
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(reader.GetDirection(), (len(size), -1))[:3, :3] * reader.GetSpacing()[:3]
    affine[:3, 3] = reader.GetOrigin()[:3]
    return Raster(values.swapaxes(0, 2), channels=channels, affine=LPS_TO_RAS @ affine)


def write(path: Path, values: Array, *, affine: Array, fields: Mapping[str, str] | None = None) -> None:
    """Write (I, J, K) `values` at `affine`, with `fields` in the header."""
    lps = LPS_TO_RAS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image = sitk.GetImageFromArray(values.T, isVector=False)
    image.SetOrigin(lps[:3, 3].tolist())
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    for key, text in (fields or {}).items():
        image.SetMetaData(key, text.encode(errors="replace").decode())
    _save(image, path)


def write_plane(path: Path, values: Array, *, template: Path) -> None:
    """Write (H, W) `values` on the grid of the 2-D file `template`."""
    reader = _open(template)
    image = sitk.GetImageFromArray(values)
    image.SetOrigin(reader.GetOrigin())
    image.SetSpacing(reader.GetSpacing())
    image.SetDirection(reader.GetDirection())
    _save(image, path)


def _open(path: Path) -> Any:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO" if suffix_of(path) in META_IMAGE else "NrrdImageIO")
    reader.SetFileName(_as_utf8(path))
    reader.ReadImageInformation()
    return reader


def _as_utf8(path: Path) -> str:
    """SimpleITK encodes text as UTF-8 in any locale, and aborts the whole process where it cannot."""
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError as error:
        raise InputError(
            f"NRRD and MetaImage files need a path in UTF-8, which {path} is not. Rename the file or folder."
        ) from error


def _save(image: Any, path: Path) -> None:
    try:
        sitk.WriteImage(image, _as_utf8(path), useCompression=True, compressionLevel=1)
        # ITK does not notice a disk that fills up while it writes.
        sitk.ReadImage(_as_utf8(path))
    except RuntimeError as error:
        raise OSError(f"Could not write to {path.parent}. Check that the disk has room.") from error
