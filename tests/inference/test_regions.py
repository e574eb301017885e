import numpy as np

from fewseg.inference.regions import Box, main_regions


def test_regions_come_largest_first_and_specks_are_left_out():
    mask = np.zeros((10, 20), bool)
    mask[0, 0] = mask[2:4, 2:6] = mask[5:10, 10:20] = True

    (first, whole), (second, _) = main_regions(mask, most=5, least_share=0.1)

    assert (first, second) == (Box(0.5, 0.5, 1, 1), Box(0.1, 0.2, 0.3, 0.4))
    assert whole[first.slices(mask.shape)].sum() == whole.sum() == 50
    assert main_regions(np.zeros((3, 3), bool), most=5, least_share=0) == []


def test_a_margin_is_as_wide_as_it_is_high_and_ends_with_the_picture():
    window = Box(0.4, 0.1, 0.5, 0.5).widened(0.5, (100, 400))

    assert window.slices((100, 400)) == (slice(0, 70), slice(140, 220))
    assert window.slices((1, 1)) == (slice(0, 1), slice(0, 1))
