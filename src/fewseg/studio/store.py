"""The labels on disk: an ordinary examples folder, and hidden in it the strokes that are not accepted yet.

    images/NAME.ext, masks/NAME.png, classes.json     what `fewseg segment --examples` reads
    .fewseg/studio.json                               the format's version
    .fewseg/drafts/NAME.ext/AXIS-SLICE.png            the labels of a plane that is being edited
    .fewseg/drafts/NAME.ext/basis.json                what the picture's labels were drawn on

Labels are `uint8` here, with 255 for unlabelled.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from fewseg.errors import InputError
from fewseg.files import PARTIAL_PREFIX, STATE, atomic
from fewseg.formats.labels import read_edited
from fewseg.formats.labels.legend import read_legend, reserved
from fewseg.formats.labels.reading import load_json, reading
from fewseg.formats.photo import write_png
from fewseg.formats.pictures import mask_suffix, read_mask, write_mask
from fewseg.formats.sources import Source, find_sources
from fewseg.formats.suffixes import kind_of
from fewseg.inference.folder import MASKS
from fewseg.studio.copies import copy_suffix, write_copy
from fewseg.types import Array, Picture

VERSION = 1
UNTOUCHED = 255
IMAGES = "images"

_CLASSES = "classes.json"
_HEADER = f"{STATE}/studio.json"
_BASIS = "basis.json"
_MASK_SUFFIXES = (".png", ".tif", ".nii.gz", ".nrrd", ".mha")
_DRAFT = re.compile(r"(\d)-(\d+)\.png")


@dataclass(frozen=True)
class Basis:
    """What labels were drawn on: the digest of the picture's files, and the axis across which a scan was cut."""

    files: str
    axis: int


def is_store(folder: Path) -> bool:
    return (folder / _HEADER).is_file()


class Store:
    """Each write is atomic, and at any moment the folder is a valid set of examples.

    Attributes:
        label_files: The masks that came with the pictures, and so are no pictures. None until they are looked for.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.classes: Mapping[int, str] = {}
        self.label_files: Sequence[str] | None = None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create or read the folder, and keep other studios out of it."""
        if not is_store(self.root) and self.root.is_dir() and any(each.name != STATE for each in self.root.iterdir()):
            raise InputError(
                f"{self.root} was not made by the studio, which would have to change it. "
                "Give another folder with --labels; --examples copies labels from this one."
            )
        lock = FileLock(self.root / STATE / "studio.lock", timeout=0, thread_local=False)
        try:
            (self.root / STATE).mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"Another studio has {self.root} open. Use that one, or stop it.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.root} ({error.strerror}). Give a folder with --labels.") from error
        try:
            self._load()
            yield
        finally:
            lock.release()

    def _load(self) -> None:
        if not is_store(self.root):
            self.set_label_files(None)
        with reading(self.root / _HEADER):
            header = load_json(self.root / _HEADER)
            if header["version"] > VERSION:
                raise InputError(f"It has format version {header['version']}. Upgrade fewseg to open it.")
            self.label_files = header["label_files"]
        for leftover in list(self.root.rglob(f"{PARTIAL_PREFIX}*")):
            leftover.unlink()
        for name in (IMAGES, MASKS):
            (self.root / name).mkdir(exist_ok=True)
        names = read_legend(self.root.glob(_CLASSES)).names
        self.classes = {key: name for key, name in sorted(names.items()) if key and reserved(name) is None}
        if max(self.classes, default=0) >= UNTOUCHED:
            raise InputError(f"{self.root / _CLASSES} has an id above {UNTOUCHED - 1}. Take that entry out.")

    def set_label_files(self, names: Sequence[str] | None) -> None:
        self._write_json(self.root / _HEADER, {"version": VERSION, "label_files": names})
        self.label_files = names

    def set_classes(self, classes: Mapping[int, str]) -> None:
        """The file also says what 255 is, so that no label rule has to guess."""
        ordered = dict(sorted(classes.items()))
        self._write_json(self.root / _CLASSES, {**ordered, UNTOUCHED: "unlabelled"})
        self.classes = ordered

    def _write_json(self, path: Path, content: object) -> None:
        with atomic(path) as partial:
            partial.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8", "backslashreplace")

    def examples(self) -> list[Source]:
        """The copies in `images/`."""
        images = self.root / IMAGES
        return find_sources([images]) if any(map(kind_of, images.rglob("[!.]*"))) else []

    def add(self, stem: str, source: Source | None, picture: Picture, labels: Array) -> Source:
        """Make an example of a picture. Its mask is in place first, as a mask without an image is passed over."""
        name = stem + copy_suffix(source, picture)
        path = self.root / IMAGES / name
        with atomic(path) as partial:
            write_copy(partial, source, picture)
            self.write(Source((partial,), name, stem), picture, labels)
        return Source((path,), name, stem)

    def remove(self, example: Source, picture: Picture) -> None:
        mask = self._mask(example, picture)
        for path in (*example.paths, mask):
            path.unlink(missing_ok=True)

    def read(self, example: Source, picture: Picture) -> Array:
        return read_edited(self._mask(example, picture), example, picture, {**self.classes, UNTOUCHED: "\0"})

    def write(self, example: Source, picture: Picture, labels: Array) -> None:
        write_mask(self._mask(example, picture), labels, example, picture)

    def _mask(self, example: Source, picture: Picture) -> Path:
        return self.root / MASKS / (example.stem + mask_suffix(example, picture))

    def files(self, name: str, example: Source | None) -> list[Path]:
        """All that holds labels of a picture."""
        masks = [self.root / MASKS / (example.stem + suffix) for suffix in _MASK_SUFFIXES] if example else []
        return [*filter(Path.is_file, masks), *sorted(self.drafts(name).values())]

    def drafts(self, name: str) -> dict[tuple[int, int], Path]:
        """The files of a picture's drafts, by axis and slice. A photo's is at (0, 0)."""
        found = ((_DRAFT.fullmatch(path.name), path) for path in self._drafts(name).glob("*.png"))
        return {(int(match[1]), int(match[2])): path for match, path in found if match}

    def read_draft(self, name: str, axis: int, index: int) -> Array | None:
        path = self._draft(name, axis, index)
        return read_mask(Source((path,), str(path), path.stem)).values if path.is_file() else None

    def write_draft(self, name: str, axis: int, index: int, labels: Array | None) -> None:
        """None deletes it."""
        path = self._draft(name, axis, index)
        if labels is None:
            path.unlink(missing_ok=True)
        else:
            with atomic(path) as partial:
                write_png(partial, labels, coloured=False)

    def read_basis(self, name: str) -> Basis | None:
        path = self._drafts(name) / _BASIS
        if not path.is_file():
            return None
        with reading(path):
            return Basis(**load_json(path))

    def write_basis(self, name: str, basis: Basis) -> None:
        self._write_json(self._drafts(name) / _BASIS, asdict(basis))

    def move_drafts(self, name: str, to: str) -> Path:
        """Returns their new folder."""
        for path in [*self.drafts(name).values(), *self._drafts(name).glob(_BASIS)]:
            self._drafts(to).mkdir(parents=True, exist_ok=True)
            path.replace(self._drafts(to) / path.name)
        return self._drafts(to)

    def _drafts(self, name: str) -> Path:
        return self.root / STATE / "drafts" / name

    def _draft(self, name: str, axis: int, index: int) -> Path:
        return self._drafts(name) / f"{axis}-{index}.png"
