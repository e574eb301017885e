"""Reading labels: any mask file and any labelling tool's export, by one set of rules.

Each format's reader gives `marks.Marks`, in which pixels have an id, a colour or a name as their file has it.
`rules.decide` looks at all of them together and numbers the classes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewseg.errors import InputError
from fewseg.formats.labels import pixels
from fewseg.formats.labels.folder import Found, read_path
from fewseg.formats.labels.grid import Grid, check_shape, grid_of, place
from fewseg.formats.labels.legend import Legend, read_legend
from fewseg.formats.labels.marks import Draft, code_type, few
from fewseg.formats.labels.masks import read_marks, read_placed
from fewseg.formats.labels.names import MASK_FOLDERS, says_mask
from fewseg.formats.labels.objects import survey
from fewseg.formats.labels.reading import reading
from fewseg.formats.labels.rules import IgnoreLabel, Numbering, by_sentence, decide
from fewseg.formats.labels.sparse import mark_untouched
from fewseg.formats.pictures import RawMask, read_picture
from fewseg.formats.sources import Source, find_sources
from fewseg.types import Array, Example, ExampleSet, Image, LabelMap, Picture, Volume

__all__ = ["Grid", "IgnoreLabel", "MaskFiles", "read_edited", "read_examples", "read_label_maps"]


def read_examples(
    examples: Path | Sequence[Example], *, ignore_label: IgnoreLabel = "auto", channels: Sequence[int] | None = None
) -> ExampleSet:
    """Read labelled examples and apply the label rules.

    Args:
        examples: A folder, a labelling tool's file with its images nearby, or images and labels one by one.
        ignore_label: The id that means unlabelled. "auto" takes 255 unless that is the only class. "none" takes
            every pixel as labelled, also on the slices of a scan that look untouched.
        channels: Which channels of the images to use.

    Raises:
        InputError: The examples are missing, damaged or ambiguous, or hold no class.
    """
    found = read_path(examples, channels=channels) if isinstance(examples, Path) else _read_items(examples, channels)
    surveys = [survey(draft.origin, draft.marks) for draft in found.drafts]
    numbering = decide(surveys, found.legend, ignore_label=ignore_label)
    notes = [*found.notes, *numbering.notes]
    items = tuple(LabelMap(draft.name, draft.picture, numbering.apply(draft.marks)) for draft in found.drafts)
    empty = [item.name for item in items if item.labels.max() <= 0]
    if len(empty) == len(items):
        where = examples if isinstance(examples, Path) else "the examples"
        raise InputError(" ".join([f"No pixel in {where} belongs to a class. Label at least one object.", *notes]))
    if empty:
        notes.append(f"{few(empty)}: It shows no class. If it is just not labelled yet, take it out of the examples.")
    if ignore_label != "none":
        scans = [(item, item.picture.voxel_size) for item in items if isinstance(item.picture, Volume)]
        decisions = [(item.name, mark_untouched(item.labels, voxel_size=size)) for item, size in scans]
        notes += by_sentence((name, note) for name, note in decisions if note)
    return ExampleSet(items, numbering.classes, tuple(notes), frozenset(map(Path.resolve, found.mask_files)))


def _read_items(examples: Sequence[Example], channels: Sequence[int] | None) -> Found:
    if not examples:
        raise InputError("There are no examples. Give at least one image with its labels.")
    drafts = [_read_item(example, number, channels) for number, example in enumerate(examples, 1)]
    masks = [Path(example.labels) for example in examples if isinstance(example.labels, str | Path)]
    return Found(drafts, _legend_near(masks), [], masks)


def _read_item(example: Example, number: int, channels: Sequence[int] | None) -> Draft:
    name, source = f"example {number}", None
    if isinstance(example.image, str | Path):
        source = _only_source(Path(example.image))
        name, picture = source.name, read_picture(source, channels=channels)
    elif isinstance(example.image, Image | Volume):
        picture = example.image
    else:
        with reading(name):
            picture = Image(np.asarray(example.image))
    grid = grid_of(picture, name, source)
    if isinstance(example.labels, str | Path):
        path = Path(example.labels)
        return Draft(name, path.name, picture, read_placed(replace(_only_source(path), name=str(path)), grid))
    with reading(name):
        values = np.asarray(example.labels)
        has_channels = values.ndim == len(picture.shape) + 1
        check_shape(values.shape[:-1] if has_channels else values.shape, grid)
        if values.dtype.kind not in "buif":
            raise InputError(f"Its labels have the type {values.dtype}. Give integers, with 0 for background.")
        return Draft(name, name, picture, pixels.decode(RawMask(values, channels=has_channels)))


def _only_source(path: Path) -> Source:
    first, *others = find_sources([path])
    if others:
        raise InputError(f"{path} holds {len(others) + 1} pictures. Give one file, or the folder of one DICOM series.")
    return first


def _legend_near(paths: Sequence[Path]) -> Legend:
    """The legend in these folders or beside these files, or one level up from a folder such as masks/."""
    folders = {(path if path.is_dir() else path.parent).resolve() for path in paths}
    folders |= {folder.parent for folder in folders if says_mask(folder.name)}
    return read_legend(file for folder in sorted(folders) for file in folder.iterdir())


def read_edited(path: Path, source: Source, picture: Picture, classes: Mapping[int, str]) -> Array:
    """The class ids in the mask of `picture`, in whichever colours, depth or axis order an editor has saved it.

    Raises:
        InputError: It does not fit the picture, or holds more than background and `classes`.
    """
    marks = read_placed(Source((path,), str(path), source.stem), grid_of(picture, source.name, source))
    numbering = decide([survey(str(path), marks)], Legend("classes.json", dict(classes)), ignore_label="none")
    if not set(numbering.numbers.values()) <= {0, *classes}:
        raise InputError(f"{path}: It holds other ids or colours than those of the classes in classes.json.")
    return marks.translate(numbering.numbers, dtype=code_type(max(classes)))


@dataclass(frozen=True)
class MaskFiles:
    """Masks without images, surveyed for the label rules and read one at a time.

    Attributes:
        sources: The masks, in order of name.
    """

    sources: Sequence[Source]
    _numbering: Numbering

    @property
    def classes(self) -> Mapping[int, str]:
        """Id to name. It is empty if the masks hold only background."""
        return self._numbering.classes

    @property
    def notes(self) -> tuple[str, ...]:
        """Each decision that the label rules took."""
        return self._numbering.notes

    def read(self, source: Source, *, onto: Grid | None = None) -> tuple[Array, Grid]:
        """One of `sources` as 0, class ids and `UNLABELLED`, and its grid.

        Args:
            source: Which mask.
            onto: The grid of another mask, to which this one is moved. One that does not fit is an `InputError`.
        """
        marks = read_marks(source)
        if onto:
            with reading(source.name):
                marks = place(marks, onto)
        return self._numbering.apply(marks), onto or Grid(source.name, marks.codes.shape, marks.affine)


def read_label_maps(paths: Sequence[Path], *, ignore_label: IgnoreLabel = "auto") -> MaskFiles:
    """Apply the label rules to masks that have no images, holding one mask in memory at a time.

    All masks are decoded once here, since the rules depend on all of them, and again by `MaskFiles.read`. Unlike
    in examples, the empty slices of a scan always count as background.

    Args:
        paths: Mask files, or folders of them. Of a folder with `masks/` or `SegmentationClass/` inside, such as
            an output folder, only that is read. A `classes.json` there or beside it names the classes.
        ignore_label: As for `read_examples`.
    """
    inner = [next((path / name for name in MASK_FOLDERS if (path / name).is_dir()), path) for path in paths]
    sources = find_sources(inner, segmentations=True)
    surveys = [survey(source.name, read_marks(source)) for source in sources]
    return MaskFiles(sources, decide(surveys, _legend_near(inner), ignore_label=ignore_label))
