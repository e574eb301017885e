"""Which reader a file's name calls for."""

from pathlib import Path
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["photo", "tiff", "nifti", "itk", "dicom"]

SUPPORTED = "JPEG, PNG, TIFF, WebP, BMP, HEIC, NIfTI, NRRD, MHA or DICOM"
META_IMAGE = (".mha", ".mhd")
DETACHED_HEADERS = (".mhd", ".nhdr")

_SUFFIXES: dict[Kind, str] = {
    "photo": ".jpg .jpeg .jpe .jfif .png .webp .bmp .heic .heif .avif .gif .jp2 .pbm .pgm .ppm",
    "tiff": ".ome.tif .ome.tiff .tif .tiff .btf .svs",
    "nifti": ".nii.gz .nii",
    "itk": ".seg.nrrd .nrrd .nhdr .mha .mhd",
    "dicom": ".dcm .dicom .ima",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def suffix_of(path: Path) -> str:
    """The extension in lower case, double ones such as `.nii.gz` whole; empty if no reader knows it."""
    name = path.name.lower()
    return next((suffix for suffix in _KINDS if name.endswith(suffix)), "")


def is_slicer_segmentation(path: Path) -> bool:
    """Whether the name says that the file holds 3D Slicer's segments, and so is no picture."""
    return suffix_of(path) == ".seg.nrrd"


def kind_of(path: Path) -> Kind | None:
    """The reader for a file, if any. DICOM files often have no extension, so other files are checked for its mark."""
    if suffix := suffix_of(path):
        return _KINDS[suffix]
    try:
        with path.open("rb") as file:
            return "dicom" if file.read(132)[128:] == b"DICM" else None
    except OSError:
        return None
