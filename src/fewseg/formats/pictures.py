"""One reader and one writer for all formats of images and scans.

Each format's module is imported when a file first needs it, so a folder of photos does not wait for the others.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.formats.raster import Raster, RawMask, decoding
from fewseg.formats.sources import Source
from fewseg.formats.suffixes import META_IMAGE, SUPPORTED, is_slicer_segmentation, kind_of, suffix_of
from fewseg.types import Array, Image, Picture, Volume

__all__ = ["RawMask", "mask_suffix", "place_in_world", "read_mask", "read_picture", "write_grid", "write_mask"]


def read_picture(source: Source, *, channels: Sequence[int] | None = None) -> Picture:
    """Read an image as a viewer shows it, or a scan in physical units.

    Args:
        source: What to read.
        channels: One to three channels to use, counted from 0. Needed for a file with more than three; a grey
            picture ignores it.

    Raises:
        InputError: The file is damaged, ambiguous or past the size limits.
    """
    with decoding(source.name):
        if is_slicer_segmentation(source.paths[0]):
            raise InputError("It is a segmentation from 3D Slicer, not a scan. Give the scan's own file.")
        raster = _read(source)
        values = _display_values(raster, channels)
        spatial_axes = raster.values.ndim - raster.channels - bool(channels and raster.unnamed_pages)
        spacing = raster.spacing
        if spatial_axes == 2:
            return Image(values, (spacing[-2], spacing[-1]) if spacing else None)
        return Volume(values, raster.affine, (spacing[0], spacing[1], spacing[2]) if spacing else None)


def read_mask(source: Source) -> RawMask:
    """Read a file's stored values, on the same axes as `read_picture` gives, for the label rules to interpret."""
    with decoding(source.name):
        return _read(source)


def mask_suffix(source: Source, picture: Picture) -> str:
    """The extension of the format that keeps this picture's grid."""
    path = source.paths[0]
    kind = kind_of(path)
    if kind == "itk":
        return ".mha" if suffix_of(path) in META_IMAGE else ".nrrd"
    if isinstance(picture, Volume):
        return ".tif" if picture.affine is None else ".nii.gz"
    if kind == "tiff":
        from fewseg.formats import tiff

        with decoding(source.name):
            return ".tif" if tiff.is_georeferenced(path) else ".png"
    return ".nii.gz" if kind in ("nifti", "dicom") else ".png"


def write_mask(path: Path, labels: Array, source: Source, picture: Picture) -> None:
    """Write class ids on the picture's own grid, atomically, to a `path` that ends in `mask_suffix`.

    The same labels give the same bytes, and nothing but the grid is copied from the source.
    """
    narrow = labels.dtype == np.uint8 or labels.max() <= 255
    write_grid(path, labels.astype(np.uint8 if narrow else np.uint16, copy=False), source, picture, coloured=True)


def write_grid(path: Path, values: Array, source: Source, picture: Picture, *, coloured: bool) -> None:
    """As `write_mask`, for any `uint8` or `uint16` values; a PNG gets the classes' colours only if `coloured`."""
    if values.shape != picture.shape:
        raise ValueError(f"Values of shape {values.shape} do not fit a picture of shape {picture.shape}.")
    original = source.paths[0]
    kind, suffix = kind_of(original), mask_suffix(source, picture)
    with atomic(path) as partial:
        if suffix == ".png":
            from fewseg.formats import photo

            photo.write_png(partial, values, coloured=coloured)
        elif suffix == ".tif":
            from fewseg.formats import tiff

            tiff.write(partial, values, template=original if kind == "tiff" else None, spacing=picture.spacing)
        elif suffix == ".nii.gz":
            from fewseg.formats import nifti

            if kind == "nifti":
                nifti.write_like(partial, values, template=original)
            else:
                voxels, affine = place_in_world(values, source, picture)
                nifti.write(partial, voxels, affine=affine)
        else:
            from fewseg.formats import itk

            if isinstance(picture, Volume) and picture.affine is not None:
                itk.write(partial, values, affine=picture.affine)
            else:
                itk.write_plane(partial, values, template=original)


def place_in_world(values: Array, source: Source, picture: Picture) -> tuple[Array, Array]:
    """Values on the grid of a scan or a DICOM image, as (I, J, K) voxels and their affine to RAS+ millimetres."""
    if isinstance(picture, Volume) and picture.affine is not None:
        return values, picture.affine
    if isinstance(picture, Image) and kind_of(source.paths[0]) == "dicom":
        from fewseg.formats import dicom

        return values.T[..., None], dicom.plane_affine(source.paths[0])
    raise InputError(
        f"{source.name}: It has no position in space, which this format needs. "
        "Use its file under masks/, or choose another --format."
    )


def _read(source: Source) -> Raster:
    path = source.paths[0]
    match kind_of(path):
        case "photo":
            from fewseg.formats import photo

            return photo.read(path)
        case "tiff":
            from fewseg.formats import tiff

            return tiff.read(path)
        case "nifti":
            from fewseg.formats import nifti

            return nifti.read(path)
        case "itk":
            from fewseg.formats import itk

            return itk.read(path)
        case "dicom":
            from fewseg.formats import dicom

            return dicom.read(source.paths)
        case None:
            raise InputError(f"Its format is not one that fewseg reads. Save it as {SUPPORTED}.")


def _display_values(raster: Raster, channels: Sequence[int] | None) -> Array:
    """Grey, or three channels, with 0 as black."""
    values = raster.values
    if raster.palette is not None:
        palette = np.zeros((max(len(raster.palette), 256), 3), np.uint8)
        palette[: len(raster.palette)] = raster.palette
        grey = (palette == palette[:, :1]).all()
        values = (palette[:, 0] if grey else palette)[values.view(np.uint8) if values.dtype == bool else values]
        return values if grey or not channels else _choose(values, channels)
    if values.dtype == bool:
        return (values ^ (raster.white is not None)) * np.uint8(255)
    if raster.white is not None:
        colour = values[..., :-1] if raster.alpha else values
        np.subtract(raster.white, colour, out=colour)
    if channels and raster.unnamed_pages:
        # Such a file holds an array of either (C, H, W) or (H, W, C), and channels are the fewer.
        return _choose(np.moveaxis(values, 0, -1) if len(values) <= values.shape[-1] else values, channels)
    if not raster.channels:
        return values
    if raster.alpha and not channels:
        values = _without_alpha(values)
    return _choose(values, channels or range(values.shape[-1]))


def _without_alpha(values: Array) -> Array:
    """Drop the last channel, and blank what it hides entirely: editors leave any colour there."""
    colour, alpha = values[..., :-1], values[..., -1:]
    if alpha.any() and not alpha.all():
        np.copyto(colour, 255 if values.dtype == np.uint8 else 0, where=alpha == 0)
    return colour


def _choose(values: Array, channels: Sequence[int]) -> Array:
    count = values.shape[-1]
    if len(channels) > 3 or not all(0 <= channel < count for channel in channels):
        raise InputError(
            f"It has {count} channels, 0 to {count - 1}. Choose one to three of them with --channels, "
            f"such as --channels {','.join(map(str, range(min(count, 3))))}."
        )
    if len(channels) == 1:
        return np.ascontiguousarray(values[..., channels[0]])
    if list(channels) == [0, 1, 2]:
        return values[..., :3]
    chosen = np.zeros((*values.shape[:-1], 3), values.dtype)
    for target, channel in enumerate(channels):
        chosen[..., target] = values[..., channel]
    return chosen
