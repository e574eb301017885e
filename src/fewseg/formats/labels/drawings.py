"""Shapes that a labelling tool saved for an image: finding that image, and painting them on its grid."""

import os.path
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewseg.errors import InputError
from fewseg.formats.labels.grid import Grid, check_shape
from fewseg.formats.labels.layers import Layer, paint
from fewseg.formats.labels.marks import Draft, few
from fewseg.formats.labels.names import Name, best_of, closeness, core, fold, words
from fewseg.formats.labels.reading import reading
from fewseg.formats.pictures import read_picture
from fewseg.formats.sources import Source, stem_of
from fewseg.formats.suffixes import suffix_of
from fewseg.types import Picture

NO_AREA = "Points and lines enclose no area, and are left out."
ONLY_BOX = "An object with a box but no outline is read as unlabelled. Export the labels for segmentation."

_EXACT = (True, 1000)  # Above any `closeness`.


@dataclass(frozen=True)
class Drawing:
    """What a label file says of one image.

    Attributes:
        file: The label file.
        images: What the image may be called, likeliest first: paths from the file's folder, or only their ends.
        layers: Makes the shapes' pixels, given the image's (height, width).
        size: The (height, width) on which the shapes were drawn, if the file says.
        declared: The file's class names, in its order.
        embedded: The image itself, if the file holds a copy.
    """

    file: Path
    images: Sequence[str]
    layers: Callable[[tuple[int, ...]], Iterable[Layer]]
    size: tuple[int, int] | None = None
    declared: Sequence[str] = ()
    notes: Sequence[str] = ()
    embedded: Callable[[], bytes] | None = None


class Album:
    """The pictures under a folder, to be looked up by what a label file calls them."""

    def __init__(self, root: Path, sources: Sequence[Source]) -> None:
        self.root = root
        self.sources = sources
        self._by_path = {source.paths[0]: source for source in sources}
        self._index: dict[object, list[Source]] = defaultdict(list)
        for source in sources:
            for key in self._keys(source.paths[0]):
                self._index[key].append(source)

    @staticmethod
    def _keys(path: Path) -> list[object]:
        # Tools convert images to another format, and replace spaces and brackets in their names.
        return [("leaf", fold(path.name)), ("stem", fold(stem_of(path))), ("words", words(stem_of(path)))]

    def find(self, file: Path, references: Sequence[str]) -> tuple[Source, tuple[bool, int]] | None:
        """The picture that the label `file` means, and how close it lies to where it was said to be."""
        paths = [Path(os.path.normpath(file.parent / reference.replace("\\", "/"))) for reference in references]
        for path in paths:
            if path in self._by_path:
                return self._by_path[path], _EXACT
            if suffix_of(path) and path.is_file() and not path.is_relative_to(self.root):
                return Source((path,), path.name, stem_of(path)), _EXACT
        for path in paths:
            folder = path.parent.relative_to(self.root) if path.is_relative_to(self.root) else path.parent
            place = tuple(word for part in folder.parts for word in core(part))
            for key in self._keys(path):
                if ranks := {item: closeness(Name.of(item).place, place) for item in self._index.get(key, ())}:
                    first, *others = best_of(ranks)
                    if others:
                        raise InputError(
                            f"{file}: Its image {path.name} could be {first.name} or {others[0].name}. "
                            "Remove or rename one of those."
                        )
                    return first, ranks[first]
        return None


def read_drawings(
    drawings: Sequence[Drawing], album: Album, *, channels: Sequence[int] | None
) -> tuple[list[Draft], list[str]]:
    """An example for each image that is drawn on, and notes on what was left out."""
    found: dict[Source, list[tuple[tuple[bool, int], Drawing]]] = defaultdict(list)
    drafts, lost = [], []
    for drawing in drawings:
        if hit := album.find(drawing.file, drawing.images):
            found[hit[0]].append((hit[1], drawing))
        elif drawing.embedded:
            drafts.append(_draft(drawing.file.name, _embedded(drawing.file, drawing.embedded, channels), [drawing]))
        else:
            lost.append(drawing)
    for source in sorted(found, key=lambda source: (source.name, source.paths)):
        top = max(rank for rank, _ in found[source])
        lost += [drawing for rank, drawing in found[source] if rank != top]
        closest = [drawing for rank, drawing in found[source] if rank == top]
        drafts.append(_draft(source.name, read_picture(source, channels=channels), closest))
    if not drafts:
        raise InputError(
            f"{lost[0].file} labels {lost[0].images[0]}, but there is no such image under {album.root}. "
            "Put the images in that folder, or in a folder inside it."
        )
    notes = []
    if lost:
        notes.append(f"{few(drawing.images[0] for drawing in lost)}: Left out, as the image is missing.")
    if bare := [source.name for source in album.sources if source not in found]:
        notes.append(
            f"{few(bare)}: Left out, as nothing is drawn on it. "
            "To make it an example of background alone, draw a shape named 'background'."
        )
    return drafts, notes


def _embedded(file: Path, content: Callable[[], bytes], channels: Sequence[int] | None) -> Picture:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.png")  # Photos are told apart by content.
        with reading(file):
            path.write_bytes(content())
        return read_picture(Source((path,), f"The image inside {file}", file.stem), channels=channels)


def _draft(name: str, picture: Picture, drawings: Sequence[Drawing]) -> Draft:
    def layers() -> Iterable[Layer]:
        for drawing in drawings:
            with reading(drawing.file):
                if len(picture.shape) != 2:
                    raise InputError(f"It labels a flat image, but {name} has slices. Save a scan's labels as NIfTI.")
                check_shape(drawing.size or picture.shape, Grid(name, picture.shape))
                yield from drawing.layers(picture.shape)

    marks = paint(layers(), picture.shape, declared=(label for drawing in drawings for label in drawing.declared))
    notes = [note for drawing in drawings for note in drawing.notes]
    if len(drawings) > 1:
        notes.append("It is labelled more than once, and all its shapes are merged.")
    return Draft(name, name, picture, marks.noting(*notes))
