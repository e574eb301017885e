"""A tiny job on disk: bright squares on a dark ground."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import fewseg

REPOSITORY = Path(__file__).parent.parent


def square(side, *, at=4):
    """A 32 x 48 mask."""
    mask = np.zeros((32, 48), np.uint8)
    mask[at : at + side, at : at + side] = 1
    return mask


def photo(mask, *, bright=220):
    return np.where(mask > 0, bright, 20).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def load(path):
    with Image.open(path) as image:
        return np.array(image)


def table(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def outputs(out):
    """All that a run leaves for the user, less the times in it."""
    files = {name: content for name, content in contents(out).items() if not name.startswith((".fewseg/", "task."))}
    return files | {name: re.sub(rb'"finished": ".*"', b"", files[name]) for name in files.keys() & {"run.json"}}


@dataclass
class Job:
    """Inputs `a.png`, `b.png` and `sub/c.png` hold squares of 4, 6 and 8 pixels."""

    inputs: Path
    examples: Path
    out: Path

    @classmethod
    def create(cls, folder):
        job = cls(folder / "inputs", folder / "examples", folder / "out")
        save(job.examples / "images/one.png", photo(square(10)))
        save(job.examples / "masks/one.png", square(10))
        (job.examples / "classes.json").write_text('{"1": "tile"}')
        for name, side in {"a": 4, "b": 6, "sub/c": 8}.items():
            save(job.inputs / f"{name}.png", photo(square(side)))
        return job

    def run(self, **options):
        return fewseg.segment(self.inputs, **{"examples": self.examples, "out": self.out, **options})

    def arguments(self, *more):
        return ["segment", str(self.inputs), "--examples", str(self.examples), "--out", str(self.out), *more]

    def results(self):
        return {row["file"]: row for row in table(self.out / "results.csv")}
