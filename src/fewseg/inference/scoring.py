"""`fewseg score`: pairing predicted masks and classes with true ones."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from fewseg.errors import InputError
from fewseg.formats.labels import IgnoreLabel, read_label_maps
from fewseg.formats.labels.pairing import pair
from fewseg.outputs.scores import ClassPair, ClassScore, score_masks
from fewseg.types import Array

_WHITE = 255

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    """The scores over `files` pairs of masks. `missing` names the true masks that had no prediction."""

    classes: list[ClassScore]
    mean: ClassScore
    files: int
    missing: list[str]


def score_folders(predicted: Path, truth: Path, *, ignore_label: IgnoreLabel = "auto") -> Scores:
    """Score masks against true ones of the same names. Each side may be a mask, a folder or an output folder."""
    ours = read_label_maps([predicted], ignore_label="none")
    theirs = read_label_maps([truth], ignore_label=ignore_label)
    for note in theirs.notes:
        _log.warning("%s", note)
    if predicted.is_file() and truth.is_file():
        partners = {theirs.sources[0]: ours.sources[0]}
    else:
        partners = {masks[0]: source for source, masks in pair(ours.sources, theirs.sources).items() if len(masks) == 1}
    if not partners:
        raise InputError(f"No mask in {predicted} has the name of one in {truth}. Give both the same names.")

    def label_maps() -> Iterator[tuple[Array, Array]]:
        for true_source, source in partners.items():
            labels, grid = ours.read(source)
            yield labels, theirs.read(true_source, onto=grid)[0]

    classes = score_masks(label_maps(), list(_match(ours.classes, theirs.classes)))
    if not classes:
        raise InputError(f"Neither {predicted} nor {truth} holds any class, so there is nothing to score.")
    mean = ClassScore("mean", fmean(each.iou for each in classes), fmean(each.dice for each in classes))
    return Scores(classes, mean, len(partners), [source.name for source in theirs.sources if source not in partners])


def _match(predicted: Mapping[int, str], truth: Mapping[int, str]) -> Iterator[ClassPair]:
    """Pair classes by name, and the rest by id. The class of a 0/255 mask goes with the other side's only one."""
    if len(predicted) == len(truth) == 1 and _WHITE in (*predicted, *truth):
        yield ClassPair(predicted[min(predicted)], min(predicted), min(truth))
        return
    by_name = {name: key for key, name in truth.items()}
    unmatched = {key: name for key, name in truth.items() if name not in predicted.values()}
    for key, name in predicted.items():
        if name in by_name:
            yield ClassPair(name, key, by_name[name])
        elif key in unmatched:
            other = unmatched.pop(key)
            if f"class {key}" not in (name, other):
                _log.warning("The predicted %s is scored against the true %s, as both have id %d.", name, other, key)
            yield ClassPair(other if name == f"class {key}" else name, key, key)
        else:
            yield ClassPair(name, key, None)
    yield from (ClassPair(name, None, key) for key, name in unmatched.items())
