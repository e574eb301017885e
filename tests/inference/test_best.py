"""`--quality best`, with its real weights, on drawn pictures whose true masks are known."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from fewseg.inference.engine import Engine
from fewseg.inference.fit import Fit
from fewseg.nets.sam import SIDE, Sam
from fewseg.types import UNLABELLED, ExampleSet, Image, LabelMap, Volume
from tests.jobs import iou


def flower(radius, row, column, side=600):
    """A red shape with seven petals on a grainy ground."""
    down, across = np.indices((side, side)) - np.array([row, column])[:, None, None]
    mask = np.hypot(down, across) < radius * (1 + 0.3 * np.cos(7 * np.arctan2(down, across)))
    pixels = 140 + 40 * gaussian_filter(np.random.default_rng(row).normal(size=(side, side, 1)), 1.5) + np.zeros(3)
    pixels[mask] *= (1.3, 0.4, 0.4)
    return LabelMap("flower", Image(pixels.clip(0, 255).astype(np.uint8)), mask.astype(np.int16))


EXAMPLES = ExampleSet((flower(110, 300, 250),), {1: "flower"})
SMALL = flower(28, 120, 470)


@pytest.fixture(scope="module")
def best():
    return Engine(quality="best")


@pytest.fixture(scope="module")
def fit(best):
    return best.fit(EXAMPLES, [lambda: flower(90, 330, 300).picture])


def test_sam_outlines_the_object_in_a_box():
    sam, drawn = Sam(device="auto"), flower(60, 130, 370, SIDE)

    [readings], [expected] = sam.outline(sam(drawn.picture.pixels), torch.tensor([[290, 50, 450, 210]]) / SIDE)

    assert iou(readings[expected.argmax()].numpy() > 0, drawn.labels[2::4, 2::4] == 1) > 0.9


def test_an_object_far_smaller_than_the_examples_is_outlined_better_than_at_fast(best, fit):
    fast = Engine()
    rough, fine = fast.predict(fast.fit(EXAMPLES), SMALL.picture), best.predict(fit, SMALL.picture)

    assert iou(fine.labels == 1, SMALL.labels == 1) > max(0.9, iou(rough.labels == 1, SMALL.labels == 1))
    assert fast.fingerprint != best.fingerprint


def test_a_stored_fit_gives_the_same_mask(best, fit):
    stored = Fit.from_arrays(fit.to_arrays(), fit.classes)

    np.testing.assert_array_equal(
        best.predict(stored, SMALL.picture).confidence, best.predict(fit, SMALL.picture).confidence
    )


@pytest.mark.parametrize("pixels", [np.zeros((1, 1), np.uint8), flower(0, 0, 0).picture.pixels])
def test_a_picture_without_the_class_stays_empty(best, fit, pixels):
    assert not best.predict(fit, Image(pixels)).labels.any()


def test_a_scan_with_oblong_voxels_is_refined_on_its_own_grid(best):
    def scan(row, column):
        drawn = flower(30, row, column, 200)
        grey, mask = (np.stack([each[::2]] * 3, 2) for each in (drawn.picture.pixels[..., 1], drawn.labels))
        return Volume(grey, np.diag([2, 1, 8, 1])), mask

    volume, labels = scan(80, 120)
    labels[..., [0, 2]] = UNLABELLED
    fit = best.fit(ExampleSet((LabelMap("scan", volume, labels),), {1: "flower"}))
    volume, truth = scan(95, 110)

    assert iou(best.predict(fit, volume).labels == 1, truth == 1) > 0.85
