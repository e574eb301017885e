"""NIfTI-1 and NIfTI-2, through nibabel, which also reads the slightly skewed headers that ITK refuses."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener
from numpy.lib.recfunctions import structured_to_unstructured

from fewseg.errors import InputError
from fewseg.formats.raster import Raster, check_size, join_slabs, rescale, slab_ranges
from fewseg.types import Array

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # By the code for metres and microns; all else is taken as millimetres.
_SPACE_UNIT_BITS = 7
_GRID_FIELDS = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z", "pixdim", "xyzt_units"),
)


def read(path: Path) -> Raster:
    """Decode a scan in physical units. Axes after the third, such as time, become channels."""
    header = _header(path)
    stored = ArrayProxy(path, header)
    shape, extra = stored.shape[:3], math.prod(stored.shape[3:])
    if stored.dtype.kind == "c":
        raise InputError("It holds complex numbers. Save their magnitude instead.")
    width = stored.dtype.itemsize if (stored.slope, stored.inter) == (1, 0) else 4
    check_size(shape, bytes_each=min(width, 4) * extra)

    # The file's first axis varies fastest, so its planes are the rows of a C array of the reversed shape.
    planes = (extra * math.prod(shape[2:]), *shape[1::-1])
    with ImageOpener(str(path)) as file:
        proxy = ArrayProxy(file, (planes, stored.dtype, stored.offset), mmap=False, order="C")
        slabs = (_physical(proxy[start:stop], stored) for start, stop in slab_ranges(planes))
        values = join_slabs(slabs, length=planes[0])
        file.read(1)  # Only at its end does gzip compare the checksum.
    colour = values.ndim == 4
    values = values.reshape(*shape[::-1], -1) if colour else np.moveaxis(values.reshape(extra, *shape[::-1]), 0, -1)
    channels = values.shape[-1] > 1
    values = values if channels else values[..., 0]

    scale = _MILLIMETRES.get(int(header["xyzt_units"]) & _SPACE_UNIT_BITS, 1.0)
    alpha = colour and values.shape[-1] == 4
    if len(shape) == 2:
        spacing = tuple(scale * float(zoom) for zoom in header.get_zooms()[1::-1])
        return Raster(values, channels=channels, spacing=spacing, alpha=alpha)
    affine = np.diag([scale, scale, scale, 1]) @ header.get_best_affine()
    return Raster(values.swapaxes(0, 2), channels=channels, affine=affine, alpha=alpha)


def write_like(path: Path, values: Array, *, template: Path) -> None:
    """Write `values` on the grid of the NIfTI file `template`, of whose header nothing else is kept."""
    original = _header(template)
    values = values.T if values.ndim == 2 else values
    header = type(original)()
    header.set_data_shape(values.shape)
    header.set_data_dtype(values.dtype)
    for field in _GRID_FIELDS:
        header[field] = original[field]
    image_class: Any = nibabel.Nifti2Image if isinstance(header, nibabel.Nifti2Header) else nibabel.Nifti1Image
    image_class(values, None, header).to_filename(path)


def write(path: Path, values: Array, *, affine: Array) -> None:
    """Write (I, J, K) `values` at `affine`."""
    image = nibabel.Nifti1Image(values, affine)
    image.set_sform(affine, code="scanner")
    # A qform cannot hold the shear of a tilted gantry, and must not contradict the sform.
    image.set_qform(affine, code="scanner" if np.allclose(image.get_qform(), affine, atol=1e-3) else "unknown")
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _header(path: Path) -> Any:
    """The header alone; `nibabel.load` cannot find a file whose extension is in mixed case."""
    with ImageOpener(str(path)) as file:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    is_second = nibabel.Nifti2Header.may_contain_header(start)
    header_class: Any = nibabel.Nifti2Header if is_second else nibabel.Nifti1Header
    return header_class(start[: header_class.sizeof_hdr])


def _physical(slab: Array, stored: ArrayProxy) -> Array:
    if slab.dtype.names:
        return structured_to_unstructured(slab)
    slab = slab.astype(np.float32 if slab.dtype.kind == "f" else slab.dtype.newbyteorder("="), copy=False)
    return rescale(slab, slope=float(stored.slope), intercept=float(stored.inter))
