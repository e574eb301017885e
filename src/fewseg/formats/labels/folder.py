"""Recognising, from a path alone, how the examples are stored."""

import glob
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from defusedxml import ElementTree

from fewseg.errors import InputError
from fewseg.files import STATE, own_folders
from fewseg.formats.labels import coco, cvat, label_studio, labelme, yolo
from fewseg.formats.labels.drawings import Album, Drawing, read_drawings
from fewseg.formats.labels.legend import Legend, read_legend
from fewseg.formats.labels.marks import Draft, few
from fewseg.formats.labels.masks import read_pairs
from fewseg.formats.labels.names import MASK_FOLDERS, Name, core, fold, says_image, says_mask
from fewseg.formats.labels.pairing import pair, split
from fewseg.formats.labels.reading import load_json, reading
from fewseg.formats.sources import Source, find_sources
from fewseg.formats.suffixes import is_slicer_segmentation, kind_of

_PARSERS: dict[str, dict[str, Callable[[Path, Any], list[Drawing] | None]]] = {
    ".json": {"LabelMe": labelme.parse, "COCO": coco.parse, "Label Studio": label_studio.parse},
    ".xml": {"CVAT": cvat.parse},
}
_OF_WHOLE_FOLDER = ("classes.json", "dataset.json", "labelmap.txt", "classes.txt")
_NOT_SHAPES = ("classes.json", "dataset.json", "run.json")
_LAYOUT = (
    "Put the images in images/ and their masks, under the same names, in masks/; or give a folder with the images "
    "and a labelling tool's export (LabelMe, COCO, YOLO, VOC, CVAT, Label Studio, 3D Slicer or DICOM SEG)."
)


@dataclass(frozen=True)
class Found:
    """Examples as they were read, the names of their classes, and what was decided on the way."""

    drafts: list[Draft]
    legend: Legend
    notes: list[str]
    mask_files: Sequence[Path] = ()


def read_path(path: Path, *, channels: Sequence[int] | None) -> Found:
    """Read a folder of examples, or a single label file with the pictures around it."""
    if not path.exists():
        raise InputError(f"The examples {path} do not exist. Check the path, and put it in quotes if it has spaces.")
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if path.is_file() and (path.name.lower() in _OF_WHOLE_FOLDER or path.suffix.lower() in (".yaml", ".yml")):
        path = path.parent
    root, folders = _surroundings(path if path.is_dir() else path.parent)
    if path.is_dir() and says_image(path.name) and root != path:
        path = root
    passed_over = [other for other in root.iterdir() if other.is_dir() and other not in folders]
    own = [each for folder in folders for each in own_folders(folder)]
    inside = [file for file in _files(folders) if not any(map(file.is_relative_to, own))]
    files = sorted([file for file in root.iterdir() if file.is_file() and not file.name.startswith(".")] + inside)
    chosen = [file for file in files if file.is_relative_to(path)]
    sources = find_sources([root], exclude=passed_over + own, segmentations=True) if any(map(kind_of, files)) else []
    legend = read_legend(files)

    has_masks = any(fold(folder) in map(fold, MASK_FOLDERS) for source in sources for folder in Name.of(source).folders)
    if not (kind_of(path) if path.is_file() else has_masks):
        album = Album(root, sources)
        if formats := _drawings(chosen, album, beside=files):
            (tool, drawings), *others = formats.items()
            if not drawings:
                raise InputError(
                    f"The {tool} labels in {path} have no shape on any image. Draw some, and export again."
                )
            drafts, notes = read_drawings(drawings, album, channels=channels)
            notes += [f"The {tool} labels are used, not the {other} labels beside them." for other, _ in others]
            return Found(drafts, legend, notes)
    pairs, notes = _pairs(path, sources, _segmentations(root, chosen, sources))
    unread = [file.name for file in chosen if file.suffix.lower() in _PARSERS and file.name not in _NOT_SHAPES]
    foreign = [other for other in passed_over if not (other.name.startswith((".", "_")) or (other / STATE).is_dir())]
    unread += [f"{other.name}/" for other in foreign if path == root]
    if has_masks and unread:
        notes.append(f"The masks are used, and not {few(unread)}. To use other labels, give their own path.")
    mask_files = [file for masks in pairs.values() for mask in masks for file in mask.paths]
    return Found(read_pairs(pairs, channels=channels), legend, notes, mask_files)


def _surroundings(folder: Path) -> tuple[Path, list[Path]]:
    """The folder whose own files are searched, and those of its subfolders that are."""
    inner = [other for other in folder.iterdir() if other.is_dir() and not other.name.startswith(".")]
    if len(plain := [other for other in inner if fold(other.name) in ("images", "masks")]) == 2:
        return folder, plain
    partners = None if any(_is_for_images(other.name) for other in inner) else _other_half(folder)
    return (folder, inner) if partners is None else (folder.parent, [folder, *partners])


def _other_half(folder: Path) -> list[Path] | None:
    """The folders beside one that holds half of the examples, such as annotations/; None if it may hold all."""
    files = _files([folder])
    if fold(folder.name) == "images":
        masks = folder.parent / "masks"
        return [masks] if masks.is_dir() and not any(file.suffix.lower() in _PARSERS for file in files) else None
    has_images = any(kind_of(file) and not is_slicer_segmentation(file) for file in files)
    is_for_labels = says_mask(folder.name) and not core(folder.name)
    if not files or (has_images and not is_for_labels):
        return None
    beside = (other for other in folder.parent.iterdir() if other != folder)
    partners = [other for other in beside if _is_for_images(other.name) and other.is_dir()]
    return partners if partners or (is_for_labels and not has_images) else None


def _is_for_images(name: str) -> bool:
    """Whether a folder is called no more than `images`, `JPEGImages` or, as in COCO, `train2017`."""
    plain = says_image(name) and not says_mask(name) and not core(name)
    return plain or bool(re.fullmatch(r"(train|val)\d{4}", name))


def _files(folders: Sequence[Path]) -> list[Path]:
    """All but hidden files. Unlike `Path.rglob`, this follows links to folders."""
    paths = (folder / name for folder in folders for name in glob.glob("**", root_dir=folder, recursive=True))  # noqa: PTH207
    return [path for path in paths if path.is_file()]


def _drawings(files: Sequence[Path], album: Album, *, beside: Sequence[Path]) -> dict[str, list[Drawing]]:
    """The drawings in these files, by the tool that saved them."""
    formats: dict[str, list[Drawing]] = {}
    for file in (file for file in files if file.suffix.lower() in _PARSERS):
        with reading(file):
            content = load_json(file) if file.suffix.lower() == ".json" else ElementTree.parse(file).getroot()
            for tool, parse in _PARSERS[file.suffix.lower()].items():
                if (drawings := parse(file, content)) is not None:
                    formats.setdefault(tool, []).extend(drawings)
                    break
    if drawings := yolo.parse(files, album, beside=beside):
        formats["YOLO"] = drawings
    return formats


def _segmentations(root: Path, files: Sequence[Path], sources: Sequence[Source]) -> dict[Source, list[Source]]:
    """The DICOM SEG files among `files`, by the picture to which they refer."""
    pictures = {path for source in sources for path in source.paths}
    found: dict[Source, list[Source]] = {}
    for file in (file for file in files if file not in pictures and kind_of(file) == "dicom"):
        from fewseg.formats.labels import dicom_seg

        if dicom_seg.is_segmentation(file):
            images = dicom_seg.referenced(file, sources)
            if len(images) != 1:
                raise InputError(
                    f"{file} refers to {len(images)} of the scans under {root}. "
                    "Put the one DICOM series that it was drawn on in that folder, with its original UIDs."
                )
            found.setdefault(images[0], []).append(Source((file,), file.relative_to(root).as_posix(), file.stem))
    return found


def _pairs(
    path: Path, sources: Sequence[Source], segmentations: dict[Source, list[Source]]
) -> tuple[dict[Source, list[Source]], list[str]]:
    """The masks of each image, in the images' order, and notes on the files that are left out."""
    images, masks = split(sources)
    if path.is_file() and not any(path in image.paths for image in images):
        masks = [mask for mask in masks if path in mask.paths]
    elif path.is_file() and (others := [image for image in images if path not in image.paths]):
        # A mask named here need not say that it is one; an image named here is the only example.
        own = [image for image in images if image not in others]
        images, masks = (own, masks) if pair(own, masks) else (others, own)
    found = pair(images, masks)
    pairs = {image: found.get(image, []) + segmentations.get(image, []) for image in images}
    pairs = {image: group for image, group in pairs.items() if group}
    if not pairs and not (images and masks):
        held = "no images" if not images else "images but no labels"
        raise InputError(f"The examples {path} hold {held}. {_LAYOUT}")
    bare = [image for image in images if image not in pairs]
    taken = {mask for group in pairs.values() for mask in group}
    spare = [mask.name for mask in masks if mask not in taken]
    if path.is_file() and pairs:
        return pairs, []

    # VOC has masks for only some of its photos, and many data sets keep a folder of images to be predicted.
    is_voc = any("SegmentationClass" in Name.of(mask).folders for mask in masks)
    labelled = {_area(image) for image in pairs}
    if missing := [image for image in bare if not pairs or (_area(image) in labelled and not is_voc)]:
        hint = f" No image was found for {few(spare)}." if spare else ""
        raise InputError(
            f"{path}: There is no mask for {few(image.name for image in missing)}.{hint} Add a mask with the image's "
            "name, all 0 if the image shows no class, or take the image out of the examples."
        )
    notes = [f"{few(image.name for image in bare)}: Left out, as it has no mask."] * bool(bare)
    return pairs, notes + [f"{few(spare)}: Left out, as it has no image."] * bool(spare)


def _area(image: Source) -> object:
    """Images of one area must all have a mask, or none. A study's other series and a screenshot need none."""
    folders, kind = Name.of(image).folders, kind_of(image.paths[0])
    if folders and fold(folders[0]) == "images":
        return folders[0]
    return image if kind == "dicom" else (folders, kind in ("photo", "tiff"))
