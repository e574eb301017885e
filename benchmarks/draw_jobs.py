"""Draw fresh jobs in the suite's format, so that experiments leave the suite's own jobs for confirming.

python benchmarks/draw_jobs.py ../shared/data jobs.json [--seed N] [--many-classes]
"""

import argparse
import csv
import json
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

# Task: data set, jobs, queries that show the target, queries that do not, and whether a job has all classes at once.
PHOTO_TASKS = {
    "voc": ("voc2007", 20, 6, 0, False),
    "voc_mixed": ("voc2007", 20, 4, 4, False),
    "isic": ("isic2017", 10, 6, 0, True),
    "lungs": ("lungs", 4, 5, 0, True),
    "polyps": ("polyps", 10, 6, 0, True),
    "blood_cells": ("blood_cells", 4, 5, 0, True),
    "tile_defects": ("tile_defects", 10, 5, 2, False),
    "cracks": ("cracks", 5, 4, 0, True),
    "aerial": ("aerial", 5, 4, 0, True),
}
SCAN_TASKS = {"chaos": ("chaos_t2", 3, 2), "btcv": ("btcv", 2, 2)}
SMALLEST_SHARE = {"voc2007": 0.01}


def survey(data, name):
    """Each image of a set, with the classes that it shows, those that it holds at all, and its group."""
    folder = data / name
    images, masks = ("JPEGImages", "SegmentationClass") if name == "voc2007" else ("images", "masks")
    groups = {}
    if (folder / "groups.csv").exists():
        groups = {
            row["image"]: row["group"] for row in csv.DictReader((folder / "groups.csv").read_text().splitlines())
        }
    items = []
    for path in sorted((folder / masks).iterdir()):
        labels = np.asarray(Image.open(path))
        shares = np.bincount(labels.ravel(), minlength=256)[1:255] / labels.size
        pair = {"image": f"{name}/{images}/{path.stem}.jpg", "mask": f"{name}/{masks}/{path.name}"}
        shows, holds = (set(np.flatnonzero(shares > least) + 1) for least in (SMALLEST_SHARE.get(name, 0), 0))
        items.append({"pair": pair, "shows": shows, "holds": holds, "group": groups.get(path.stem, path.stem)})
    return items


def class_names(data, name):
    return {int(key): value for key, value in json.loads((data / name / "classes.json").read_text()).items()}


def photo_jobs(data, rng):
    for task, (name, jobs, present, absent, together) in PHOTO_TASKS.items():
        items, names = survey(data, name), class_names(data, name)
        for number in range(jobs):
            classes = list(names) if together else [list(names)[number % len(names)]]
            shuffled = [items[n] for n in rng.permutation(len(items))]
            showing = [item for item in shuffled if item["shows"] & set(classes)]
            first = next(item for item in showing if item["shows"] >= set(classes))
            groups = list(dict.fromkeys(item["group"] for item in [first, *showing]))
            groups = groups[: min(5, len(groups) // 2)]
            examples = [first, *(item for item in showing if item["group"] in groups and item is not first)][:5]
            queries = [item for item in showing if item["group"] not in groups][:present]
            lacking = [item for item in shuffled if not item["holds"] & set(classes)]
            queries += [item for item in lacking if name == "voc2007" or not item["holds"]][:absent]
            for level, count in (("one", 1), ("few", 5)):
                pairs = [[item["pair"] for item in part] for part in (examples[:count], queries)]
                yield job(task, number, level, classes, names, *pairs)


def scan_jobs(data, rng):
    for task, (name, jobs, queries) in SCAN_TASKS.items():
        names = class_names(data, name)
        files = rng.permutation(sorted(path.name for path in (data / name / "masks").iterdir()))
        pairs = [{"image": f"{name}/images/{file}", "mask": f"{name}/masks/{file}"} for file in files]
        for number in range(jobs):
            example, *others = pairs[number * (1 + queries) : (number + 1) * (1 + queries)]
            labels = np.asarray(nibabel.load(data / example["mask"]).dataobj)
            spans = [np.flatnonzero((labels == label).any((0, 1))) for label in names]
            for level, places in (("one", [1 / 2]), ("few", [1 / 6, 1 / 2, 5 / 6])):
                slices = sorted({int(span[int(place * len(span))]) for span in spans for place in places})
                yield job(task, number, level, list(names), names, [example | {"slices": slices}], others)


def many_class_jobs(data, rng):
    """All of VOC's classes at once, each from the first photo that shows it."""
    items, names = survey(data, "voc2007"), class_names(data, "voc2007")
    for number in range(6):
        shuffled, examples = [items[n] for n in rng.permutation(len(items))], []
        for label in names:
            if not any(label in item["shows"] for item in examples):
                examples.append(next(item for item in shuffled if label in item["shows"]))
        queries = [item for item in shuffled if item not in examples][:60]
        pairs = [[item["pair"] for item in part] for part in (examples, queries)]
        yield job("voc_all", number, "one", list(names), names, *pairs)


def job(task, number, level, classes, names, examples, queries):
    head = {"id": f"{task}-{number}", "task": task, "level": level}
    return head | {"classes": classes, "names": [names[n] for n in classes], "examples": examples, "queries": queries}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--many-classes", action="store_true", help="draw only jobs of 20 classes")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    kinds = [many_class_jobs] if args.many_classes else [photo_jobs, scan_jobs]
    args.out.write_text(json.dumps({"jobs": [each for kind in kinds for each in kind(args.data, rng)]}))


if __name__ == "__main__":
    main()
