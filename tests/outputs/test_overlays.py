import numpy as np

from fewseg.formats.palette import class_colour
from fewseg.outputs.overlays import draw_overlay
from fewseg.types import UNLABELLED, Image, Volume


def test_classes_are_tinted_and_unlabelled_pixels_dimmed():
    labels = np.repeat([[0, 2, UNLABELLED]], 10, axis=1).repeat(10, axis=0)
    pixels = np.full((10, 30, 3), 100, np.uint8)

    overlay = draw_overlay(Image(pixels), labels, [1, 2], side=30)

    assert overlay[5, 3].tolist() == [100] * 3
    np.testing.assert_allclose(overlay[5, 15], 70 + 0.3 * np.array(class_colour(2)), atol=1)
    assert overlay[5, 27].tolist() == [45] * 3
    assert (pixels == 100).all()


def test_a_huge_image_is_sampled_and_keeps_its_true_proportions():
    pixels, labels = (np.broadcast_to(value, (200_000, 200_000)) for value in (np.float32(1), np.uint8(0)))
    assert draw_overlay(Image(pixels, (1, 2)), labels, [1]).shape == (320, 640, 3)


def test_a_scan_shows_the_slices_that_hold_a_class_upright_in_any_axis_order():
    labels = np.zeros((20, 10, 30), np.uint8)
    labels[15:, 6:, 7] = 1  # The patient's right and front.
    affine = np.diag([1.0, 1, 3, 1])
    overlay = draw_overlay(Volume(np.zeros_like(labels), affine), labels, [1])

    assert overlay.shape == (160, 320, 3)
    assert overlay[10, 10].any()
    assert not overlay[80:].any()
    assert not overlay[:, 160:].any()
    turned = labels.transpose(2, 0, 1)
    np.testing.assert_array_equal(
        draw_overlay(Volume(np.zeros_like(turned), affine[:, [2, 0, 1, 3]]), turned, [1]), overlay
    )
