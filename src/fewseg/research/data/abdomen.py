"""Abdominal scans as upright axial slices, prepared as ALPNet prepares them: CHAOS T2-SPIR and BTCV."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.ndimage import affine_transform

from fewseg.errors import InputError
from fewseg.formats.labels.grid import grid_of
from fewseg.formats.pictures import read_mask, read_picture
from fewseg.formats.sources import Source, find_sources
from fewseg.inference.stacks import is_ct
from fewseg.ops.display import standard_greys
from fewseg.ops.resampling import resample, resample_labels
from fewseg.ops.slices import slice_axis, upright, upright_order
from fewseg.research.data.items import Item, Labelled, find, large_classes, source_of
from fewseg.research.data.plain import Plain, open_plain
from fewseg.types import Array, Volume

LAYOUTS = {
    "chaos": "MR/N/T2SPIR/DICOM_anon/ with Ground/; image_N.nii.gz with label_N.nii.gz",
    "btcv": "img/imgN.nii.gz with label/labelN.nii.gz",
}
_ORGANS = {1: "liver", 2: "right kidney", 3: "left kidney", 4: "spleen"}
_CHAOS_GREYS = {1: (55, 70), 2: (110, 135), 3: (175, 200), 4: (240, 255)}
_BTCV_IDS = {1: (6, 6), 2: (2, 2), 3: (3, 3), 4: (1, 1)}
_SIDE = 256
_MRI_VOXEL = (7.7, 1.25, 1.25)
_CT_RIM = 32


@dataclass(frozen=True)
class Scan:
    """`read` gives the scan and the labels on its grid. Scans of one `patient` stay on one side of a split."""

    name: str
    patient: str
    read: Callable[[], tuple[Volume, Array]]


def find_scans(root: Path, name: str) -> tuple[Mapping[int, str], list[Scan]]:
    """The classes and the scans. There are none if the folder has none of the layouts."""
    if plain := open_plain(root):
        return plain.masks.classes, [
            Scan(stem, plain.groups[stem], partial(_plain, plain, stem)) for stem in plain.pairs
        ]
    if name == "btcv":
        files = {
            image: image.parents[1] / "label" / image.name.replace("img", "label")
            for image in find(root, "img/img*.nii*")
        }
        files = {image: mask for image, mask in files.items() if mask.parent.is_dir()}  # Testing/ has no labels.
        readers = {image.name: partial(_nifti, image, mask, _BTCV_IDS) for image, mask in files.items()}
    elif folders := find(root, "*/T2SPIR/Ground"):
        readers = {folder.parents[1].name: partial(_dicom, folder) for folder in folders}
    else:
        own = {each: (each, each) for each in _ORGANS}
        readers = {
            image.name: partial(_nifti, image, image.with_name(image.name.replace("image", "label")), own)
            for image in find(root, "image_*.nii*")
        }
    numbered = {re.sub(r"\D", "", file): read for file, read in readers.items()}
    return _ORGANS, [Scan(number, number, read) for number, read in numbered.items()]


def slices_of(scan: Scan, name: str) -> list[Item]:
    """The scan's slices from the feet up, each 256 pixels square."""
    volume, labels = scan.read()
    axis, ct = slice_axis(volume), is_ct(volume)
    greys, labels = (upright(each, volume, axis) for each in (volume.voxels, labels))
    if name == "chaos" and volume.voxel_size:
        steps = np.divide(_MRI_VOXEL, [volume.voxel_size[each] for each in upright_order(volume, axis)])
        greys, labels = _regrid(greys.astype(np.float32), steps, order=1), _regrid(labels, steps, order=0)
    else:
        inner = np.s_[:, _CT_RIM:-_CT_RIM, _CT_RIM:-_CT_RIM] if ct and min(labels.shape[1:]) > 4 * _CT_RIM else ...
        greys = np.stack([resample(each.astype(np.float32), (_SIDE, _SIDE)) for each in greys[inner]])
        labels = np.stack([resample_labels(each, (_SIDE, _SIDE)) for each in labels[inner]])
    return [
        Item(f"{scan.name}:{index}", scan.patient, large_classes(mask, 1), partial(_coloured, grey, mask))
        for index, (grey, mask) in enumerate(zip(standard_greys(greys, ct=ct), labels, strict=True))
    ]


def _coloured(grey: Array, labels: Array) -> Labelled:
    return Labelled(np.repeat(grey[..., None], 3, 2), labels)


def _regrid(values: Array, steps: Array, *, order: int) -> Array:
    """The middle of the volume, sampled `steps` of its own voxels apart."""
    shape = np.array([max(1, round(len(values) / steps[0])), _SIDE, _SIDE])
    offset = (np.array(values.shape) - 1 - steps * (shape - 1)) / 2
    result: Array = affine_transform(values, steps, offset, tuple(shape), order=order, mode="grid-constant")
    return result


def _volume(source: Source) -> Volume:
    picture = read_picture(source)
    if not isinstance(picture, Volume) or picture.voxels.ndim != 3:
        raise InputError(f"{source.name} is not a grey scan, which this config is for. Use a config for flat pictures.")
    return picture


def _plain(plain: Plain, stem: str) -> tuple[Volume, Array]:
    image, mask = plain.pairs[stem]
    volume = _volume(image)
    return volume, plain.masks.read(mask, onto=grid_of(volume, image.name, image))[0].astype(np.int16)


def _nifti(image: Path, mask: Path, spans: Mapping[int, tuple[int, int]]) -> tuple[Volume, Array]:
    volume, values = _volume(source_of(image)), read_mask(source_of(mask)).values
    if values.shape != volume.shape:
        raise InputError(f"{image} has the shape {volume.shape}, and {mask} {values.shape}. Download them again.")
    return volume, _organs(values, spans)


def _dicom(ground: Path) -> tuple[Volume, Array]:
    series = find_sources([ground.with_name("DICOM_anon")])[0]
    masks = [read_mask(source_of(ground / f"{path.stem}.png")).values.T for path in series.paths]
    return _volume(series), _organs(np.stack(masks, 2), _CHAOS_GREYS)


def _organs(values: Array, spans: Mapping[int, tuple[int, int]]) -> Array:
    found = [(low <= values) & (values <= high) for low, high in spans.values()]
    return np.select(found, [np.int16(each) for each in spans], np.int16(0))
