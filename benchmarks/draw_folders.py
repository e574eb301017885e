"""Draw jobs of 50 inputs in the suite's format: with examples taken at random, and with those that fewseg suggests.

python benchmarks/draw_folders.py ../shared/data random.json suggested.json [--seed N]
"""

import argparse
import json
from pathlib import Path

import numpy as np
from draw_jobs import class_names, job, survey

from fewseg.inference.suggest import suggest

SETS = ("isic2017", "ham10000", "lungs", "polyps", "blood_cells", "cracks")
MIXED_SETS = {"voc2007": 10, "tile_defects": 5}
"""Sets in which most pictures lack any one class, and how many classes to draw. They get one random example."""
INPUTS = 50
EXAMPLES = 5
RANDOM_DRAWS = 3


def folder_jobs(data, name, rng):
    """Jobs with random examples, then with suggested ones. All score the same pictures, which none has for example."""
    items, names = survey(data, name), class_names(data, name)
    usable = [item["pair"] for item in items if item["shows"] >= set(names)]
    folder = [usable[n] for n in rng.permutation(len(usable))[: INPUTS + EXAMPLES * (RANDOM_DRAWS + 1)]]
    by_name = {Path(pair["image"]).name: pair for pair in folder}
    suggested = [
        by_name[Path(each).name] for each in suggest([data / pair["image"] for pair in folder], count=EXAMPLES)
    ]
    drawn = [folder[n * EXAMPLES : (n + 1) * EXAMPLES] for n in range(RANDOM_DRAWS)]
    queries = [pair for pair in folder[EXAMPLES * RANDOM_DRAWS :] if pair not in suggested][:INPUTS]
    return [
        [
            job(name, number, level, list(names), names, examples[:count], queries)
            for number, examples in enumerate(choices)
            for level, count in (("one", 1), ("few", EXAMPLES))
        ]
        for choices in (drawn, [suggested])
    ]


def mixed_jobs(data, rng):
    """Folders in which at most half of the pictures show the class."""
    for name, count in MIXED_SETS.items():
        items, names = survey(data, name), class_names(data, name)
        for label in rng.permutation(list(names))[:count].tolist():
            shuffled = [items[n] for n in rng.permutation(len(items))]
            example, *showing = (item for item in shuffled if label in item["shows"])
            showing = [item for item in showing if item["group"] != example["group"]][: INPUTS // 2]
            lacking = [item for item in shuffled if not item["holds"] & ({label} if name == "voc2007" else set(names))]
            queries = [item["pair"] for item in showing + lacking][:INPUTS]
            yield job(name, label, "one", [label], names, [example["pair"]], queries)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, nargs=2)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    pairs = [folder_jobs(args.data, name, rng) for name in SETS]
    drawn, suggested = ([each for pair in pairs for each in pair[side]] for side in (0, 1))
    for out, jobs in zip(args.out, ([*drawn, *mixed_jobs(args.data, rng)], suggested), strict=True):
        out.write_text(json.dumps({"jobs": jobs}))


if __name__ == "__main__":
    main()
