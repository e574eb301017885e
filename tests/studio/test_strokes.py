"""Completing masks with the real model."""

import numpy as np
import pytest

from fewseg.inference.engines import open_engine
from fewseg.inference.planes import Plane
from fewseg.inference.scale import USUAL
from fewseg.inference.strokes import Guess, complete, whole_view
from fewseg.types import Image
from tests.test_end_to_end import iou

ROWS, COLUMNS = np.ogrid[:300, :400]
RED, BLUE = (np.hypot(ROWS - 150, COLUMNS - centre) < 55 for centre in (100, 300))


@pytest.fixture(scope="module")
def completed():
    """Completes strokes, given as {(row, column): label} clicks, on a red and a blue disc."""
    pixels = np.random.default_rng(0).integers(110, 140, (300, 400, 3), np.uint8)
    pixels[RED], pixels[BLUE] = (200, 40, 40), (40, 60, 200)
    engine = open_engine()
    view = whole_view(engine.viewer, Plane.of(Image(pixels)), USUAL)

    def run(clicks, predicted=None, *, zoom=1):
        strokes = np.full((300 * zoom, 400 * zoom), -1, np.int16)
        for (row, column), label in clicks.items():
            strokes[zoom * row - 4 : zoom * row + 4, zoom * column - 4 : zoom * column + 4] = label
        guess = None if predicted is None else Guess(predicted.astype(np.uint8), np.full(strokes.shape, 0.8), (1,))
        labels = complete(engine.model, view, strokes, guess)
        np.testing.assert_array_equal(labels[strokes >= 0], strokes[strokes >= 0])
        return labels

    return run


def test_one_click_finds_the_object(completed):
    assert iou(completed({(150, 100): 7}) == 7, RED) > 0.7


def test_clicks_tell_classes_apart(completed):
    labels = completed({(150, 100): 1, (150, 300): 2, (40, 200): 0, (250, 60): 0})

    assert min(iou(labels == 1, RED), iou(labels == 2, BLUE)) > 0.7


def test_background_alone_marks_nothing(completed):
    assert not completed({(40, 200): 0}).any()


@pytest.mark.parametrize("zoom", [1, 5])
def test_a_click_removes_most_of_a_false_object_and_leaves_the_true_one_as_it_was(completed, zoom):
    red, blue = (disc.repeat(zoom, 0).repeat(zoom, 1) for disc in (RED, BLUE))

    labels = completed({(150, 300): 0}, predicted=red | blue, zoom=zoom)

    assert labels[blue].mean() < 0.3
    np.testing.assert_array_equal(labels[:, : 200 * zoom], red[:, : 200 * zoom])


def test_a_new_class_joins_a_prediction(completed):
    labels = completed({(150, 300): 2}, predicted=RED)

    assert min(iou(labels == 1, RED), iou(labels == 2, BLUE)) > 0.7
