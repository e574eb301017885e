"""Train and score the papers' reduced configs: python benchmarks/papers.py DATA OUT [RUN...]

DATA holds voc2007, coco, ham10000, chaos_t2 and btcv. Finished runs and scores in OUT are kept, so naming no RUN
does whatever is left, and then prints the tables of docs/mlfcg.md and docs/poissonseg.md.
"""

import json
import sys
from pathlib import Path

from fewseg.cli import main
from fewseg.research.metrics import Case, interval, measure_folds

# name: config, data, folds
RUNS = {
    "voc": ("mlfcg-pascal-cpu", "voc2007", (0, 1, 2, 3)),
    "voc-b1": ("mlfcg-pascal-cpu-b1", "voc2007", (0, 1)),
    "voc-b2": ("mlfcg-pascal-cpu-b2", "voc2007", (0, 1)),
    "coco": ("mlfcg-coco-cpu", "coco", (0,)),
    "coco-default": ("default-coco-cpu", "coco", (0,)),
    "skin": ("poissonseg-isic-cpu", "ham10000", (0,)),
    "skin-baseline": ("poissonseg-isic-cpu-baseline", "ham10000", (0,)),
    "skin-pl": ("poissonseg-isic-cpu-pl", "ham10000", (0,)),
    "skin-scc": ("poissonseg-isic-cpu-scc", "ham10000", (0,)),
    "chaos": ("poissonseg-chaos-cpu", "chaos_t2", (0,)),
    "chaos-setting2": ("poissonseg-chaos-cpu-setting2", "chaos_t2", (0,)),
    "chaos-organs": ("poissonseg-chaos-cpu-organs", "chaos_t2", (0,)),
    "btcv": ("poissonseg-btcv-cpu", "btcv", (0,)),
}
AUXILIARY = {"skin": (0, 1, 5, 10), "chaos": (0, 1, 5)}
# The default model fits for each episode, so it gets only the first ones: by data and shots.
DEFAULT_EPISODES = {
    "voc2007": {1: 100, 5: 40},
    "coco": {1: 200, 5: 80},
    "ham10000": {1: 60},
    "chaos_t2": {1: 4},
    "btcv": {1: 2},
}


def run(*arguments):
    if main([str(each) for each in arguments]):
        sys.exit(f"Failed: {arguments}")


def measure(name, data, out):
    config, folder, folds = RUNS[name.removesuffix("-default") if name not in RUNS else name]
    given = ["--data", data / folder]
    checkpoints = []
    for fold in folds if name in RUNS else ():
        run("train", config, *given, "--out", out / f"{name}-{fold}", "--fold", fold)
        checkpoints += ["--checkpoint", out / f"{name}-{fold}"]
    given += ["--fold", *folds] if len(folds) == 1 else []

    def score(title, *options):
        if not (path := out / f"{title}.json").exists():
            run("evaluate", config, *given, *options, "--json", path)

    for shots in (1,) if config.startswith("poissonseg") else (1, 5):
        fewer = ["--episodes", DEFAULT_EPISODES[folder][shots]] if name.endswith("-default") else []
        score(f"{name}.{shots}", *checkpoints, "--shots", shots, *fewer)
        if "-" not in name:
            score(f"{name}-untrained.{shots}", "--baseline", "--shots", shots)
    for count in AUXILIARY.get(name, ()):
        score(f"{name}-m{count}.1", *checkpoints, "--auxiliary", count)


def cases(path):
    return [[Case(**case) for case in fold["each_case"]] for fold in json.loads(path.read_text())["folds"]]


def report(out):
    """Each score, and how far the paper's network leads it on the very same episodes."""
    for path in sorted(out.glob("*.json")):
        name, shots = path.stem.split(".")
        own = cases(path)
        whole = [
            full[: len(part)]
            for full, part in zip(cases(out / f"{name.split('-')[0]}.{shots}.json"), own, strict=False)
        ]
        scores, network = measure_folds(own), measure_folds(whole)
        key = "miou" if name.startswith(("voc", "coco")) else "dice"
        lead = network[key] - scores[key]
        print(
            f"{name}, {shots}-shot, {sum(map(len, own))} cases:",
            *(
                "{} {:.1f} ({:.1f} to {:.1f})".format(each, draws[0], *interval(draws))
                for each, draws in scores.items()
            ),
            "| by fold",
            *(f"{measure_folds([fold])[key][0]:.1f}" for fold in own),
            "| the network leads by {:.1f} ({:.1f} to {:.1f})".format(lead[0], *interval(lead)),
        )


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:3])
    for name in sys.argv[3:] or [*RUNS, "voc-default", "skin-default", "chaos-default", "btcv-default"]:
        measure(name, data, out)
    if not sys.argv[3:]:
        report(out)
