"""The real model on drawn pictures whose true masks are known."""

from functools import cache
from itertools import product

import nibabel
import numpy as np
import pytest
import skimage.data
from scipy.ndimage import gaussian_filter
from skimage.draw import disk, line

from fewseg.errors import InputError
from fewseg.inference.engine import Engine
from fewseg.inference.fit import Fit
from fewseg.inference.framing import scale_for
from fewseg.inference.planes import Plane
from fewseg.ops.resampling import resample
from fewseg.types import UNLABELLED, ExampleSet, Image, LabelMap, Volume
from tests.jobs import iou


@pytest.fixture(scope="module")
def real():
    return Engine()


@cache
def scene(seed, *, shown=(3, 300), side=200):
    """A red disc (class 3) and a blue square (class 300) on a grainy ground."""
    rng = np.random.default_rng(seed)
    labels = np.zeros((side, side), np.int16)
    left, right = rng.permutation([50, 145])
    if 3 in shown:
        labels[disk((rng.integers(45, 155), left), rng.integers(24, 36))] = 3
    if 300 in shown:
        top = rng.integers(15, 125)
        labels[top : top + 55, right - 27 : right + 28] = 300
    pixels = 140 + 40 * gaussian_filter(rng.normal(size=(side, side, 1)), 1.5) + np.zeros(3)
    pixels[labels == 3] *= (1.3, 0.4, 0.4)
    pixels[labels == 300] *= (0.4, 0.6, 1.3)
    return LabelMap(str(seed), Image(pixels.clip(0, 255).astype(np.uint8)), labels)


def examples(*items):
    return ExampleSet(items, {3: "disc", 9: "never drawn", 300: "square"})


@pytest.fixture(scope="module")
def fit(real):
    return real.fit(examples(scene(0)))


def test_one_example_teaches_two_classes_to_the_pixel(real, fit):
    prediction = real.predict(fit, scene(1).picture)
    assert min(iou(prediction.labels == each, scene(1).labels == each) for each in (3, 300)) > 0.92
    assert prediction.presence["never drawn"] == 0
    assert fit.expected_iou is None


def test_an_absent_class_gets_no_mask_and_a_low_presence(real, fit):
    prediction = real.predict(fit, scene(2, shown=(3,)).picture)
    assert set(np.unique(prediction.labels)) == {0, 3}
    assert prediction.presence["square"] < 0.5 < prediction.presence["disc"]


def test_sensitivity_only_ever_adds_pixels(real, fit):
    less, more = (real.predict(fit, scene(1).picture, sensitivity=value).labels > 0 for value in (0.1, 0.9))
    assert more[less].all()
    assert more.sum() > less.sum()


def test_a_stored_fit_and_an_empty_cache_give_the_same_prediction(real, fit):
    first = real.predict(fit, scene(1).picture)
    second = Engine(cache=False).predict(Fit.from_arrays(fit.to_arrays(), fit.classes), scene(1).picture)
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.confidence, second.confidence)


@pytest.mark.parametrize("pixels", [np.zeros((1, 1), np.uint8), np.full((3, 900), np.nan), np.ones((50, 40), bool)])
def test_blank_and_odd_pictures_get_empty_masks(real, fit, pixels):
    prediction = real.predict(fit, Image(pixels))
    assert prediction.labels.shape == pixels.shape
    assert not prediction.labels.any()
    assert np.isfinite(prediction.confidence).all()


def test_the_same_scene_in_more_pixels_gives_the_same_mask(real, fit):
    large = Image(scene(1).picture.pixels.repeat(3, 0).repeat(3, 1))
    assert iou(real.predict(fit, large).labels[1::3, 1::3] == 3, scene(1).labels == 3) > 0.92


def test_what_is_unlabelled_is_not_background(real):
    labels = scene(0).labels.copy()
    labels[np.arange(200) % 50 > 15] = UNLABELLED
    partial = real.fit(examples(LabelMap("stripes", scene(0).picture, labels)))
    assert iou(real.predict(partial, scene(1).picture).labels == 3, scene(1).labels == 3) > 0.85


def test_examples_without_background_fill_every_pixel(real):
    filled = real.fit(examples(LabelMap("all", scene(0).picture, np.where(scene(0).labels, scene(0).labels, 9))))
    labels = real.predict(filled, scene(1).picture).labels
    assert labels.all()
    assert iou(labels == 9, scene(1).labels == 0) > 0.95


def test_one_class_and_nothing_else_is_refused(real):
    with pytest.raises(InputError, match=r"a\.png.*Label some background"):
        real.fit(examples(LabelMap("a.png", scene(0).picture, np.where(scene(0).labels == 3, 3, UNLABELLED))))


def test_held_out_examples_reveal_labels_that_cannot_be_learned(real):
    good = real.fit(examples(scene(0), scene(1), scene(2, shown=(3,)), scene(3, shown=())))
    bad = real.fit(examples(scene(0), LabelMap("wrong", scene(1).picture, scene(1).labels[::-1, ::-1].T)))
    assert bad.expected_iou < 0.5 < 0.9 < good.expected_iou


def test_unlabelled_pictures_join_the_fit_and_an_unreadable_one_is_skipped(real, fit):
    def unreadable():
        raise InputError("damaged")

    wider = real.fit(examples(scene(0)), [unreadable, lambda: scene(1).picture, lambda: scene(3, shown=()).picture])
    assert len(wider.lesson.guide.summaries) == len(fit.lesson.guide.summaries) + 1
    assert iou(real.predict(wider, scene(2, shown=(3,)).picture).labels == 3, scene(2, shown=(3,)).labels == 3) > 0.92


def test_suggestions_cover_each_kind_of_picture(real):
    pictures = [scene(0).picture, scene(1).picture, scene(3, shown=()).picture, scene(4, shown=()).picture]
    assert sorted(index // 2 for index in real.suggest([lambda each=each: each for each in pictures], 2)) == [0, 1]


def test_lines_far_thinner_than_a_patch_are_found(real):
    def cracked(seed):
        rng = np.random.default_rng(seed)
        labels = np.zeros((300, 300), np.int16)
        for _ in range(3):
            rows, columns = line(rng.integers(298), 0, rng.integers(298), 299)
            labels[rows, columns] = labels[rows + 1, columns] = 3
        return LabelMap("", Image((150 - 70 * (labels > 0) + rng.normal(0, 8, labels.shape)).astype(np.uint8)), labels)

    labels = real.predict(real.fit(examples(cracked(0))), cracked(1).picture).labels
    assert iou(labels == 3, cracked(1).labels == 3) > 0.7


def test_left_stays_left_in_a_scan_of_another_axis_order_spacing_and_brightness(real):
    def body(depth, shift):
        x, y, z = np.meshgrid(*(np.linspace(-1, 1, size) for size in (96, 96, depth)), indexing="ij")
        left, right = (((x - at) / 0.22) ** 2 + ((y - shift) / 0.28) ** 2 + (z / 0.75) ** 2 < 1 for at in (-0.42, 0.42))
        voxels = 100 * (x**2 + y**2 < 0.85) + 150 * (left | right) + np.random.default_rng(depth).normal(0, 6, x.shape)
        return voxels.astype(np.float32), left, np.diag([3, 3, 60 / depth, 1])

    voxels, left, affine = body(8, 0)
    labels = np.full(left.shape, UNLABELLED, np.int16)
    labels[..., 4] = 3 * left[..., 4]
    fitted = real.fit(examples(LabelMap("scan", Volume(voxels, affine), labels)))
    voxels, left, affine = body(20, 0.06)
    scan, truth = (
        nibabel.Nifti1Image(each, affine).as_reoriented([[2, -1], [0, 1], [1, -1]])
        for each in (7 * voxels, left.astype(np.uint8))
    )

    prediction = real.predict(fitted, Volume(np.asarray(scan.dataobj), scan.affine))

    assert iou(prediction.labels == 3, np.asarray(truth.dataobj) == 1) > 0.8


def test_a_mosaic_of_scenes_is_seen_at_the_size_of_the_examples(real, fit):
    pixels, labels = (
        np.vstack([np.hstack([part(scene(4 * row + column + 1)) for column in range(4)]) for row in range(2)])
        for part in (lambda each: each.picture.pixels, lambda each: each.labels)
    )
    assert scale_for(real.viewer, fit.lesson, Plane.of(Image(pixels))).patches > 2 * fit.lesson.scale.patches
    assert iou(real.predict(fit, Image(pixels)).labels == 3, labels == 3) > 0.92


@pytest.mark.parametrize("side", [60, 900])
@pytest.mark.parametrize("name", ["coffee", "astronaut", "rocket"])
def test_an_unlike_photo_of_another_size_keeps_the_grid_of_the_examples(real, name, side):
    cat = resample(skimage.data.chelsea(), (200, 200))
    labels = np.zeros((200, 200), np.int16)
    labels[40:160, 50:150] = 3
    lesson = real.fit(examples(LabelMap("cat", Image(cat), labels))).lesson
    photo = Image(resample(getattr(skimage.data, name)(), (side, side)))
    assert scale_for(real.viewer, lesson, Plane.of(photo)) == lesson.scale


def test_classes_without_a_chance_are_spared_the_rounds_and_change_no_label(real, monkeypatch):
    def blocks(shown):
        labels = np.zeros((240, 240), np.int16)
        for place, label in enumerate(shown):
            labels[10 + place // 3 * 80 :, 10 + place % 3 * 80 :][:56, :56] = label
        colours = np.array([(128, 128, 128), *product((20, 235), repeat=3)])
        noise = np.random.default_rng(len(shown)).integers(20, size=(240, 240, 1))
        return LabelMap("blocks", Image((colours[labels] + noise).astype(np.uint8)), labels)

    fit = real.fit(ExampleSet((blocks(range(1, 9)),), {label: str(label) for label in range(1, 9)}))
    revised, query = [], blocks([0, 2, 0, 0, 5])
    with real.model.fusion.head.register_forward_hook(lambda _, __, logits: revised.append(len(logits))):
        spared = real.predict(fit, query.picture)
        monkeypatch.setattr("fewseg.nets.default._NO_CHANCE", -np.inf)
        whole = real.predict(fit, query.picture)
    assert revised[0] < revised[1] == 8
    np.testing.assert_array_equal(spared.labels, whole.labels)
    assert (spared.labels == query.labels).mean() > 0.98
    assert spared.presence == pytest.approx(whole.presence, abs=0.05)
