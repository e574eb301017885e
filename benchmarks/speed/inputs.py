"""The folders that are timed, made from the data sets. Whatever is large is made in a process of its own."""

import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

Pair = tuple[Path, Path]
PERSON = 15
PHOTOS = {"jpg": {}, "png": {"compress_level": 1}, "tif": {"compression": "tiff_lzw"}, "webp": {"method": 0}}
SCANS = ("nii.gz", "nrrd", "mha")
_LEAST_PIXELS = 3000


def pairs(root: Path, images: str = "images", masks: str = "masks") -> list[Pair]:
    """Each image with its mask."""
    named = {path.name.partition(".")[0]: path for path in (root / images).iterdir()}
    return [(named[mask.name.partition(".")[0]], mask) for mask in sorted((root / masks).iterdir())]


@cache
def lesions(data: Path) -> tuple[list[Pair], list[Pair]]:
    """ISIC's photos of the largest size, in a seeded order: 50 to serve as examples, and all the rest."""
    found = pairs(data / "isic2017")
    found = [found[index] for index in np.random.default_rng(0).permutation(len(found))]
    examples = [pair for pair in found if max(_labels(pair).shape) > 600][:50]
    return examples, [pair for pair in found if pair not in examples]


def twenty_classes(data: Path) -> tuple[list[Pair], list[Pair]]:
    """Few of VOC's photos that show all 20 classes between them, and all the rest."""
    found = pairs(data / "voc2007", "JPEGImages", "SegmentationClass")
    shown = {pair: set(np.flatnonzero(np.bincount(_labels(pair).ravel()) > _LEAST_PIXELS)) for pair in found}
    examples, left = [], set(range(1, 21))
    while left:
        examples.append(max(found, key=lambda pair: len(shown[pair] & left)))
        left.remove(min(left & shown[examples[-1]]))  # Fails, and so does not loop for ever, if a class is missing.
        left -= shown[examples[-1]]
    return examples, [pair for pair in found if pair not in examples]


def _labels(pair: Pair) -> np.ndarray:
    with Image.open(pair[1]) as mask:
        return np.asarray(mask)


def _parts(folder: str | Path) -> tuple[Path, Path]:
    parts = Path(folder, "images"), Path(folder, "masks")
    for part in parts:
        part.mkdir(exist_ok=True)
    return parts


def copy(chosen: Sequence[Pair], folder: Path, *, only: int | None = None) -> Path:
    """As `images/` and `masks/`, with all classes or `only` one."""
    images, masks = _parts(folder)
    for image, mask in chosen:
        shutil.copyfile(image, images / image.name)
        if only is None:
            shutil.copyfile(mask, masks / mask.name)
        else:
            labels = _labels((image, mask))
            Image.fromarray(np.where(labels == 255, labels, labels == only)).save(masks / mask.name)
    return folder


def enlarge(chosen: Sequence[Pair], folder: str, width: int, masks: bool) -> None:
    """At 3:2, with grain, so that they decode no faster than a camera's."""
    size, parts = (width, width * 2 // 3), _parts(folder)
    grain = np.random.default_rng(0).integers(0, 8, (*size[::-1], 1), np.uint8)
    for image, mask in chosen:
        pixels = np.asarray(Image.open(image).resize(size, Image.Resampling.BILINEAR)).clip(0, 248) + grain
        Image.fromarray(pixels).save(parts[0] / Path(image).name, quality=90)
        if masks:
            Image.open(mask).resize(size, Image.Resampling.NEAREST).save(parts[1] / Path(mask).name)


def mosaic(chosen: Sequence[Pair], folder: str, columns: int) -> None:
    """One picture of all these, which have one size."""
    for part, paths in zip(_parts(folder), zip(*chosen, strict=True), strict=True):
        cells = [np.asarray(Image.open(path)) for path in paths]
        rows = [np.hstack(cells[start : start + columns]) for start in range(0, len(cells), columns)]
        Image.fromarray(np.vstack(rows)).save(part / "mosaic.png", compress_level=1)


def middle_slices(scan: str, folder: str, percent: int) -> None:
    import nibabel

    image = nibabel.load(scan)
    count = max(3, image.shape[2] * percent // 100)
    first = (image.shape[2] - count) // 2
    image.slicer[:, :, first : first + count].to_filename(Path(folder, "scan.nii.gz"))


def in_each_format(data: str, folder: str, millions: int) -> None:
    """A photo or a CT of so many million pixels, in a subfolder for each format, and the photo's mask."""
    import SimpleITK

    image, mask = lesions(Path(data))[0][0]
    size = (round(1250 * millions**0.5), round(800 * millions**0.5))
    photo = Image.open(image).resize(size, Image.Resampling.BILINEAR)
    Image.open(mask).resize(size, Image.Resampling.NEAREST).save(Path(folder, "mask.png"))
    for name in (*PHOTOS, *SCANS, "dcm"):
        Path(folder, name).mkdir()
    for suffix, options in PHOTOS.items():
        photo.save(Path(folder, suffix, f"photo.{suffix}"), **options)
    series = [*Path(data, "formats/chaos_ct_dicom/DICOM_anon").glob("*.dcm")]
    _lengthen(min(series), Path(folder, "dcm"), 4 * millions)
    scan = SimpleITK.ReadImage(sorted(map(str, Path(folder, "dcm").iterdir())))
    for suffix in SCANS:
        SimpleITK.WriteImage(scan, Path(folder, suffix, f"scan.{suffix}"), useCompression=True, compressionLevel=1)


def _lengthen(path: Path, folder: Path, count: int) -> None:
    """A DICOM series of one slice many times over."""
    import pydicom

    dataset = pydicom.dcmread(path)
    for number in range(count):
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = pydicom.uid.generate_uid()
        dataset.ImagePositionPatient, dataset.InstanceNumber = [0, 0, 2 * number], number + 1
        dataset.save_as(folder / f"{number:03}.dcm")
