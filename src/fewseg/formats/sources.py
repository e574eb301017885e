"""Finding the pictures among a user's files and folders, and naming their outputs."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewseg.errors import InputError
from fewseg.formats.suffixes import SUPPORTED, is_slicer_segmentation, kind_of, suffix_of

_STRAYS = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "system volume information"}


@dataclass(frozen=True)
class Source:
    """One picture on disk.

    Attributes:
        paths: One file, or the files of a DICOM series in order of position.
        name: For display: relative, with forward slashes, and unique among the sources found together.
        stem: The name of its outputs, without extension; unique even on a disk that ignores letter case.
    """

    paths: tuple[Path, ...]
    name: str
    stem: str


@dataclass
class _Draft:
    """A source whose name may still have to grow to be unique."""

    paths: tuple[Path, ...]
    folders: tuple[str, ...]  # All above it, from the top of the disk.
    depth: int  # How many of them its name shows.
    leaf: str
    leaf_stem: str

    def within_folders(self, leaf: str) -> str:
        return "/".join((*self.folders[len(self.folders) - self.depth :], leaf))


def stem_of(path: Path) -> str:
    """A file's name without its extension, which may be double (`.nii.gz`, `.ome.tif`, `.seg.nrrd`)."""
    if suffix := suffix_of(path):
        return path.name[: -len(suffix)]
    # Scanners name files by UID or number, and the last group of digits is no extension.
    return path.name if path.suffix[1:].isdigit() else path.stem


def find_sources(inputs: Sequence[Path], *, exclude: Sequence[Path] = (), segmentations: bool = False) -> list[Source]:
    """List the pictures among files and folders, subfolders included, in order of name.

    No pixels are read: a damaged file is listed, and fails by name when it is read.

    Args:
        inputs: A file named here is listed whatever its extension; in a folder, only pictures are.
        exclude: Files and folders to pass over, such as the run's own output.
        segmentations: Whether to list 3D Slicer's too. One that is the only file named is always listed.
    """
    excluded = {path.resolve() for path in exclude}
    # A shell's `photos/*` names the output folder and the stray files too.
    wanted = [path for path in inputs if not (path.resolve() in excluded or (path.is_file() and _stray(path.name)))]
    depths: dict[Path, int] = {}
    named: set[Path] = set()
    seen = set(excluded)
    # Outer folders come first, so that names do not depend on the order of the inputs.
    for given in sorted(wanted or inputs, key=Path.resolve):
        if given.is_dir():
            root = given.resolve()
            seen.add(root)
            for path in filter(kind_of, _walk(root, seen)):
                depths.setdefault(path, len(path.parts) - len(root.parts) - 1)
        elif given.is_file():
            path = given.parent.resolve() / given.name
            depths.setdefault(path, 0)
            named.add(path)
        else:
            raise InputError(f"{given} does not exist. Check the path, and put it in quotes if it has spaces.")

    keep = named if len(named) == 1 else set()  # Of several, some may be there through a shell's `*`.
    if not segmentations:
        depths = {path: depth for path, depth in depths.items() if path in keep or not is_slicer_segmentation(path)}
    drafts = list(_drafts(depths, keep))
    if not drafts:
        places = ", ".join(map(str, inputs)) or "the inputs"
        raise InputError(f"No images or scans were found in {places}. Give {SUPPORTED} files, or folders of them.")
    _separate(drafts)
    sources = [
        Source(draft.paths, draft.within_folders(draft.leaf), draft.within_folders(draft.leaf_stem)) for draft in drafts
    ]
    return sorted(sources, key=lambda source: source.name)


def _stray(name: str) -> bool:
    return name.startswith(".") or name.lower() in _STRAYS


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The files under `folder`, following links but entering no folder twice."""
    try:
        # Links come last, so that a folder goes by its real name where it has two.
        entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed ({error.strerror}). Check that you can read it.") from error
    real_folder = folder.resolve()
    for entry in entries:
        path = folder / entry.name
        real = Path(os.path.realpath(path)) if entry.is_symlink() else real_folder / entry.name
        if _stray(entry.name) or real in seen:
            continue
        if entry.is_dir():
            seen.add(real)
            yield from _walk(path, seen)
        elif entry.is_file() or entry.is_symlink():
            yield path


def _drafts(depths: dict[Path, int], keep: set[Path]) -> Iterator[_Draft]:
    """A draft for each file or DICOM series; `depths` says how many folders below its input each file lies."""
    dicom = {path for path in depths if kind_of(path) == "dicom"}
    singles = [path for path in depths if path not in dicom]
    if dicom:
        from fewseg.formats.dicom_series import group_series

        stacks = defaultdict(list)
        for series in group_series(sorted(dicom), keep=keep):
            if len(series.paths) == 1:
                singles.append(series.paths[0])
            else:
                stacks[Path(os.path.commonpath(series.paths))].append(series)
        for folder, neighbours in stacks.items():
            for series in neighbours:
                first = series.paths[0]
                depth = max(0, depths[first] - len(first.relative_to(folder).parts))
                leaf = folder.name or "dicom"
                leaf += f"-series-{series.number}" if len(neighbours) > 1 else ""
                yield _Draft(series.paths, folder.parts[1:-1], depth, leaf, leaf)
    for path in singles:
        yield _Draft((path,), path.parts[1:-1], depths[path], path.name, stem_of(path))


def _fold(name: str) -> str:
    """What a name comes to on a disk that ignores letter case and the composition of accents."""
    return unicodedata.normalize("NFC", name).casefold()


def _separate(drafts: list[_Draft]) -> None:
    """Lengthen colliding stems by a parent folder, else the extension, else a number, until none collide."""
    drafts.sort(key=lambda draft: draft.paths)
    while True:
        by_stem = defaultdict(list)
        for draft in drafts:
            by_stem[_fold(draft.within_folders(draft.leaf_stem))].append(draft)
        collisions = [group for group in by_stem.values() if len(group) > 1]
        if not collisions:
            return
        for group in collisions:
            apart = len({_fold("/".join(draft.folders)) for draft in group}) > 1
            if apart and any(draft.depth < len(draft.folders) for draft in group):
                for draft in group:
                    draft.depth = min(draft.depth + 1, len(draft.folders))
            elif any(draft.leaf_stem != draft.leaf and draft.leaf.startswith(draft.leaf_stem) for draft in group):
                for draft in group:
                    draft.leaf_stem = draft.leaf
            else:
                for number, draft in enumerate(group, start=1):
                    draft.leaf_stem += f"-{number}"
                    if len(draft.paths) > 1:
                        draft.leaf = draft.leaf_stem
