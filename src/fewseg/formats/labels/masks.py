"""Examples whose labels are mask files: one for an image, one for each class, or one for each slice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import pixels, seg_nrrd
from fewseg.formats.labels.grid import Grid, check_shape, grid_of, place
from fewseg.formats.labels.layers import Layer, paint
from fewseg.formats.labels.marks import BLACK, BLANK, UNKNOWN, Draft, Ink, Marks, code_type, few
from fewseg.formats.labels.names import Name, core, words
from fewseg.formats.labels.reading import reading
from fewseg.formats.pictures import read_mask, read_picture
from fewseg.formats.sources import Source, stem_of
from fewseg.formats.suffixes import kind_of, suffix_of


def read_marks(source: Source) -> Marks:
    """One mask file, on its own grid."""
    raw, path = read_mask(source), source.paths[0]
    with reading(source.name):
        segments = seg_nrrd.decode(path, raw) if suffix_of(path).endswith((".nrrd", ".nhdr")) else None
        return segments or pixels.decode(raw)


def read_placed(source: Source, grid: Grid) -> Marks:
    """One mask file or DICOM SEG, on its picture's grid."""
    if kind_of(source.paths[0]) == "dicom":
        from fewseg.formats.labels import dicom_seg

        if dicom_seg.is_segmentation(source.paths[0]):
            return dicom_seg.read(source.paths[0], grid)
    marks = read_marks(source)
    with reading(source.name):
        return place(marks, grid)


def read_pairs(pairs: Mapping[Source, Sequence[Source]], *, channels: Sequence[int] | None) -> list[Draft]:
    """Read each image with its masks."""
    whole = {image: masks for image, masks in pairs.items() if not _are_slices(image, masks)}
    by_class = any(len({_name_from_path(image, mask) for mask in masks}) > 1 for image, masks in whole.items())
    drafts = []
    for image, masks in pairs.items():
        picture = read_picture(image, channels=channels)
        grid = grid_of(picture, image.name, image)
        if image in whole:
            parts = {mask: read_placed(mask, grid) for mask in masks}
            if by_class:
                parts = {mask: _named(marks, _name_from_path(image, mask)) for mask, marks in parts.items()}
            marks = _merged(parts, grid)
        else:
            marks = _stacked(image, masks, grid)
        drafts.append(Draft(image.name, few((mask.name for mask in masks), limit=1), picture, marks))
    return drafts


def _name_from_path(image: Source, mask: Source) -> str:
    """The words of the mask's path that the image's lacks: `liver` in `masks/liver/a.png` or `a_liver_mask.png`."""
    own, other = Name.of(mask), Name.of(image)
    shared = {*other.place, *words(other.leaf)}
    rest = [word for word in (*own.place, *core(own.stem)) if word not in shared]
    return "foreground" if all(map(str.isdecimal, rest)) else " ".join(rest)


def _painted(marks: Marks) -> dict[int, Ink]:
    return {code: ink for code, ink in marks.inks.items() if ink.id != 0 and ink.colour != BLACK}


def _named(marks: Marks, name: str) -> Marks:
    """A mask of one value, as the class `name`."""
    inks = _painted(marks)
    if len(inks) > 1 or any(ink.name for ink in inks.values()):
        return marks
    named = {code: Ink(name=name) if code in inks else BLANK for code in marks.inks}
    return replace(marks, inks=named).noting("Each mask file is one class, named after the file.")


def _merged(parts: Mapping[Source, Marks], grid: Grid) -> Marks:
    """Several masks of one picture: of named classes, or all of the same single value."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    inks = {ink for marks in parts.values() for ink in _painted(marks).values()}
    if len(inks) > 1 and any(ink.name is None for ink in inks):
        raise InputError(
            f"{grid.name} has several masks, {few(mask.name for mask in parts)}, whose values may mean different "
            "things. Keep one mask for it, or one mask of a single value for each class."
        )

    def layers() -> Iterator[Layer]:
        for marks in parts.values():
            yield from (Layer(ink.name or "", marks.codes == code) for code, ink in _painted(marks).items())

    merged = paint(layers(), grid.shape, declared=(name for marks in parts.values() for name in marks.declared))
    if len(inks) == 1:
        merged = replace(merged, inks=dict.fromkeys(merged.inks, *inks) | ({0: BLANK} if 0 in merged.inks else {}))
    notes = [note for marks in parts.values() for note in marks.notes]
    return merged.noting("The masks of one picture are merged; where they overlap, the smaller wins.", *notes)


def _are_slices(image: Source, masks: Sequence[Source]) -> bool:
    kinds = {kind_of(mask.paths[0]) for mask in masks}
    return len(image.paths) > 1 and (kinds == {"photo"} or (kinds == {"tiff"} and len(masks) > 1))


def _stacked(image: Source, masks: Sequence[Source], grid: Grid) -> Marks:
    """2-D masks of a DICOM series, which go with its files by name, else in the order of their names."""
    files = {core(stem_of(path)): path for path in image.paths}
    notes = []
    if len(files) == len(image.paths) and all(core(Name.of(mask).stem) in files for mask in masks):
        owners = [files[core(Name.of(mask).stem)] for mask in masks]
    elif len(masks) == len(image.paths):
        masks = sorted(masks, key=lambda mask: _natural(mask.paths[0]))
        owners = sorted(image.paths, key=_natural)
        notes.append(f"Masks go with slices in the order of their names: {masks[0].name} with {owners[0].name}.")
    else:
        raise InputError(
            f"{image.name} has {len(image.paths)} slices and {len(masks)} masks, such as {masks[0].name}. "
            f"Name each mask after its slice's file, as in {stem_of(image.paths[0])}.png."
        )
    inks = {UNKNOWN: 0}
    codes = np.zeros(grid.shape, np.uint16)
    for mask, owner in zip(masks, owners, strict=True):
        marks = read_marks(mask)
        with reading(mask.name):
            check_shape(marks.codes.shape, Grid(owner.name, grid.shape[1::-1]))
        numbers = {ink: inks.setdefault(ink, len(inks)) for ink in marks.inks.values()}
        codes[..., image.paths.index(owner)] = marks.translate(numbers, dtype=np.uint16).T
        notes += marks.notes
    used = {code: ink for ink, code in inks.items() if code or not codes.all()}
    return Marks(codes.astype(code_type(len(inks))), used, notes=tuple(notes))


def _natural(path: Path) -> list[str]:
    return [word.zfill(32) if word.isdecimal() else word for word in words(stem_of(path))]
