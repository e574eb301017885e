import numpy as np
import pytest
from sklearn.metrics import f1_score, jaccard_score

from fewseg.research.metrics import Case, count_pixels, interval, measure_folds
from fewseg.types import UNLABELLED


def test_the_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    cases, pixels = [], {1: [], 2: [], 3: []}
    for number in range(30):
        label, shape = 1 + number % 3, rng.integers(5, 40, 2)
        labels = rng.choice([UNLABELLED, 0, 1, 2, 3], shape)
        marked = (labels == label) ^ (rng.random(shape) < rng.random() / 2)
        cases.append(Case(f"class {label}", str(number), tuple(count_pixels(marked, labels, label))))
        pixels[label].append(np.stack([labels == label, marked])[:, labels != UNLABELLED])

    scores = {name: draws[0] / 100 for name, draws in measure_folds([cases]).items()}

    pooled = [np.hstack(each) for each in pixels.values()]
    assert scores == pytest.approx(
        {
            "miou": np.mean([jaccard_score(*each) for each in pooled]),
            "fb_iou": jaccard_score(*np.hstack(pooled), average="macro"),
            "dice": np.mean([[f1_score(*each) for each in listed] for listed in pixels.values()]),
        }
    )


def test_whole_scan_dice_counts_the_strays_and_folds_count_alike():
    good, poor = Case("a", "1", (10, 0, 0, 90), strays=20), Case("b", "2", (0, 5, 10, 85), strays=0)
    scores = measure_folds([[good], [poor, poor, poor]])
    assert (scores["dice"][0], scores["scan_dice"][0]) == (50, 25)


def test_the_interval_covers_the_truth_about_95_times_in_100_though_cases_repeat_their_pictures():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        hits = rng.integers(20, 81, 40)
        cases = [Case("a", str(number), (hit, 0, 100 - hit, 0)) for number, hit in enumerate(hits) for _ in range(4)]
        low, high = interval(measure_folds([cases])["miou"])
        covered += low < 50 < high
    assert 88 <= covered <= 99
