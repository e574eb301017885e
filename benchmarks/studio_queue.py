"""A simulated user corrects images in the studio's order, and in a random one.

Each data set has `images/` and true `masks/`. A trial draws a folder from it. The user replaces one image's mask at a
time by the true one, and waits for the predictions to refresh. In the studio's order the first image is the first
suggestion, and each further one the least confident.

It prints the mean over the trials of two IoUs: of the whole folder as it would be exported, corrections included, and
of the images that were not corrected.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewseg.formats.labels import read_examples
from fewseg.formats.sources import Source, find_sources
from fewseg.studio.model import Model
from fewseg.studio.project import Options
from fewseg.studio.sureness import sureness
from fewseg.types import Array, Example, ExampleSet

STEPS = (1, 3, 5, 10)


@dataclass
class Trial:
    sources: list[Source]
    truth: ExampleSet
    model: Model

    @classmethod
    def draw(cls, data: Path, size: int, seed: int) -> "Trial":
        found = find_sources([data / "images"])
        sources = [found[at] for at in sorted(np.random.default_rng(seed).permutation(len(found))[:size])]
        truth = read_examples([Example(each.paths[0], data / "masks" / f"{each.stem}.png") for each in sources])
        return cls(sources, truth, Model(Options(), lambda: None))

    def refresh(self, corrected: list[int]) -> tuple[list[float], int]:
        """Both IoUs once these images are corrected, and the head of the queue."""
        items = self.truth.items
        self.model.learn(ExampleSet(tuple(items[at] for at in sorted(corrected)), self.truth.classes), self.sources)
        predictions = {at: self.model.predict(item.picture) for at, item in enumerate(items) if at not in corrected}
        rest = sum(self.overlap(at, prediction.labels) for at, prediction in predictions.items())
        whole = rest + sum(self.overlap(at, items[at].labels) for at in corrected)
        scores = [float(np.mean(100 * both / either)) for both, either in (whole, rest)]
        return scores, min(predictions, key=lambda at: sureness(predictions[at]))

    def overlap(self, at: int, labels: Array) -> Array:
        """(2, classes) intersection and union with the truth."""
        truth = self.truth.items[at].labels
        masks = [((labels == key) & (truth >= 0), truth == key) for key in self.truth.classes]
        return np.array([[(one & other).sum(), (one | other).sum()] for one, other in masks]).T

    def by_queue(self) -> Iterator[list[float]]:
        for at, item in enumerate(self.truth.items):
            self.model.encode(str(at), item.picture)
        corrected = [int(self.model.suggest(1)[0])]
        for step in range(1, STEPS[-1] + 1):
            scores, head = self.refresh(corrected)
            corrected.append(head)
            if step in STEPS:
                yield scores

    def at_random(self, seed: int) -> Iterator[list[float]]:
        order = np.random.default_rng([seed, 1]).permutation(len(self.sources)).tolist()
        return (self.refresh(order[:step])[0] for step in STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--size", type=int, default=32, help="images in a folder; default: %(default)s")
    parser.add_argument("--trials", type=int, default=3, help="default: %(default)s")
    arguments = parser.parse_args()

    print(f"IoU of the folder (of the uncorrected images) after {', '.join(map(str, STEPS))} corrected images")
    for data in arguments.data:
        queue, chance = [], []
        for seed in range(arguments.trials):
            trial = Trial.draw(data, arguments.size, seed)
            queue.append(list(trial.by_queue()))
            chance.append(list(trial.at_random(seed)))
        for name, scores in (("queue", queue), ("random", chance)):
            cells = (f"{whole:.1f} ({rest:.1f})" for whole, rest in np.mean(scores, 0))
            print(f"{data.name:<14}{name:<8}", *cells, sep="  ")
        wins = (np.array(queue) > np.array(chance))[..., 0].sum(0)
        print(f"{data.name:<14}the queue wins {', '.join(map(str, wins))} of {arguments.trials} trials", flush=True)


if __name__ == "__main__":
    main()
