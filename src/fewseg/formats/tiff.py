"""TIFF, with the axes and scale that OME and ImageJ record, and GeoTIFF's georeference; through tifffile."""

import math
import operator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from fewseg.errors import InputError
from fewseg.formats import photo
from fewseg.formats.raster import Raster, check_size, join_slabs, upright
from fewseg.types import Array

# Pixel scale, tie points, transformation, the three GeoKey tags, and rational polynomial coefficients.
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_GDAL_NODATA = 42113
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_UNNAMED_AXES = "QI"
_MOST_UNNAMED_CHANNELS = 16
_READ_BUFFER = 2**25
_MILLIMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1e-3),
    **{"pm": 1e-9, "Å": 1e-7, "nm": 1e-6, "mm": 1.0, "cm": 10.0, "m": 1e3},
}


def read(path: Path) -> Raster:
    """Decode an image or a stack at full resolution. Time points follow each other along the slice axis."""
    with tifffile.TiffFile(path) as tiff:
        parts = _main_series(tiff)
        page = parts[0].keyframe
        if page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB) or (
            page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG
        ):
            return photo.read(path, formats=["TIFF"])
        axes, shape = _layout(parts)
        depth = [index for index, axis in enumerate(axes) if axis not in "YXCS"]
        bands = [index for index, axis in enumerate(axes) if axis in "CS"]
        plane = [axes.index("Y"), axes.index("X")]
        slices, channels = (math.prod(shape[index] for index in group) for group in (depth, bands))
        grid = [slices] * (slices > 1) + [shape[index] for index in plane]
        check_size(grid, bytes_each=channels * parts[0].dtype.itemsize)
        _check_complete(tiff, parts)

        stored = join_slabs((part.asarray(buffersize=_READ_BUFFER)[None] for part in parts), length=len(parts))
        values = stored.reshape(shape).transpose(depth + plane + bands).reshape(grid + [channels] * (channels > 1))
        if values.dtype.kind == "f" and _GDAL_NODATA in page.tags:
            values[values == values.dtype.type(page.tags[_GDAL_NODATA].value)] = np.nan
        spacing = _spacing(tiff, page, stack="".join(axes[index] for index in depth))
        # GIS programs ignore the orientation, and the georeference describes the stored grid.
        orientation = 1 if _geo_tags(page) else page.tags.valueof("Orientation", 1)
        if spacing and orientation in (5, 6, 7, 8):
            spacing = (*spacing[:-2], spacing[-1], spacing[-2])
        return Raster(
            upright(values, orientation=orientation, row_axis=len(grid) - 2),
            channels=channels > 1,
            palette=None if tiff.is_imagej else _palette(page),  # ImageJ's only tints intensities.
            lossy=page.compression in _JPEG,
            spacing=spacing,
            alpha=channels in (2, 4) and _has_alpha(page, values),
            white=_white(page),
            unnamed_pages=len(depth) == 1 and axes[depth[0]] in _UNNAMED_AXES and channels == 1,
        )


def is_georeferenced(path: Path) -> bool:
    """Whether the file says where on Earth it lies."""
    with tifffile.TiffFile(path) as tiff:
        return bool(_geo_tags(tiff.pages.first))


def write(path: Path, values: Array, *, template: Path | None, spacing: tuple[float, ...] | None) -> None:
    """Write a plane or a stack, with the georeference and the Z and T axes of the TIFF file `template`, if any."""
    tags: list[Any] = []
    axes, shape = "ZYX"[-values.ndim :], values.shape
    if template is not None:
        with tifffile.TiffFile(template) as tiff:
            tags = _geo_tags(tiff.pages.first)
            depth = {axis: n for axis, n in zip(*_layout(_main_series(tiff)), strict=True) if axis not in "YXCS"}
        if values.ndim == 3 and "".join(depth) in ("T", "TZ", "ZT"):
            axes, shape = "".join(depth) + "YX", (*depth.values(), *shape[1:])
    metadata: dict[str, Any] = {"axes": axes}
    resolution = None
    if spacing is not None and not tags:
        resolution = (1e-3 / spacing[-1], 1e-3 / spacing[-2])
        metadata |= {"unit": "um", "spacing": spacing[0] * 1e3}
    tifffile.imwrite(
        path,
        values.reshape(shape),
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        imagej=axes in ("ZYX", "TYX", "TZYX"),  # The only orders that ImageJ's format allows.
        resolution=resolution,
        metadata=metadata,
        extratags=tags,
    )


def _main_series(tiff: tifffile.TiffFile) -> list[Any]:
    """The picture without thumbnails and no-data masks: one series, or many if it was written a page at a time."""
    largest = max(series.size for series in tiff.series)
    parts = [series for series in tiff.series if series.size * 4 > largest]
    parts = [series for series in parts if not (series.keyframe.is_reduced or series.keyframe.is_mask)] or parts
    if len(parts) > 1 and (tiff.is_ome or len({(series.shape, series.dtype) for series in parts}) > 1):
        raise InputError(f"It holds {len(parts)} separate images. Save each as a file of its own.")
    return parts


def _layout(parts: list[Any]) -> tuple[str, tuple[int, ...]]:
    """The axes, as tifffile's letters, and their lengths; none of length 1 but Y and X."""
    kept = [
        (axis, length)
        for axis, length in zip("I" + parts[0].axes, (len(parts), *parts[0].shape), strict=True)
        if length > 1 or axis in "YX"
    ]
    axes, shape = "".join(axis for axis, _ in kept), tuple(length for _, length in kept)
    if axes == "QYX" and shape[2] <= _MOST_UNNAMED_CHANNELS < min(shape[:2]):
        axes = "YXC"  # An (H, W, C) array saved with no axis names, not H pages that are C pixels wide.
    if sum(axis in _UNNAMED_AXES for axis in axes) > 1:
        raise InputError(
            f"It does not say which of its axes {shape} are channels, slices or time. "
            "Save it as an OME-TIFF or an ImageJ hyperstack."
        )
    return axes, shape


def _check_complete(tiff: tifffile.TiffFile, parts: list[Any]) -> None:
    """Raise where tifffile would fill in what is missing, or leave it out."""
    if tiff.is_ome and any(page is None for page in parts[0].pages):
        raise InputError("Some of its planes are missing. Put all files of this OME-TIFF set in one folder.")
    last = parts[-1].pages[-1]
    overruns = max(map(operator.add, last.dataoffsets, last.databytecounts)) > tiff.filehandle.size
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    points_further = any(tiff.filehandle.read(tiff.tiff.offsetsize))
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if (
        (overruns and last.compression in _JPEG)
        or points_further
        or promised * parts[0].keyframe.size > sum(part.size for part in parts)
    ):
        raise EOFError("the end is missing")


def _geo_tags(page: Any) -> list[Any]:
    """The georeference, as `extratags` for writing."""
    tags = [page.tags[code] for code in _GEO_TAGS if code in page.tags]
    return [
        (tag.code, tag.dtype, tag.count, tag.value.encode() if isinstance(tag.value, str) else tag.value, True)
        for tag in tags
    ]


def _spacing(tiff: tifffile.TiffFile, page: Any, *, stack: str) -> tuple[float, ...] | None:
    """Millimetres along the `stack` axes, Y and X. Plain dots per inch describe a print, and are ignored."""
    if tiff.ome_metadata:
        from defusedxml.ElementTree import fromstring

        pixels = next(fromstring(tiff.ome_metadata).iterfind(".//{*}Pixels")).attrib
        sizes = {
            axis: (float(pixels.get(f"PhysicalSize{axis}", 0)), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
            for axis in "ZYX"
        }
    elif (imagej := tiff.imagej_metadata) and "unit" in imagej and all(page.resolution):
        sizes = {
            "Z": (imagej.get("spacing", 1), imagej.get("zunit", imagej["unit"])),
            "Y": (1 / page.resolution[1], imagej.get("yunit", imagej["unit"])),
            "X": (1 / page.resolution[0], imagej["unit"]),
        }
    else:
        return None
    millimetres = {axis: abs(size) * _MILLIMETRES.get(unit, 0) for axis, (size, unit) in sizes.items()}
    spacing = tuple(millimetres.get(axis, 0) for axis in stack + "YX")
    return spacing if all(spacing) else None


def _palette(page: Any) -> Array | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colours = np.asarray(page.colormap).T
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _has_alpha(page: Any, values: Array) -> bool:
    """Writers declare any fourth band as alpha by default, so a deep one must also look the part."""
    if page.extrasamples[-1:] not in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)):
        return False
    last = values[..., -1]
    return values.dtype == np.uint8 or bool(((last == 0) | (last == last.max())).all())


def _white(page: Any) -> float | None:
    if page.photometric != PHOTOMETRIC.MINISWHITE:
        return None
    return 2**page.bitspersample - 1 if page.dtype.kind in "bu" else -1
