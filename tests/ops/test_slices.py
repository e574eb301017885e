import itertools

import nibabel
import numpy as np
import pytest

from fewseg.ops.display import to_rgb
from fewseg.ops.slices import slice_axis, upright
from fewseg.types import Volume


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("flips", [(1, 1, 1), (-1, 1, -1), (1, -1, 1)])
def test_every_axis_order_gives_the_same_radiological_slices(order, flips):
    ras = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    stored = nibabel.Nifti1Image(ras, np.eye(4)).as_reoriented(np.c_[order, flips])
    volume = Volume(np.asarray(stored.dataobj), stored.affine)
    slices = upright(volume.voxels, volume, slice_axis(volume))
    np.testing.assert_array_equal(slices, ras[::-1, ::-1].T)


def test_a_scan_is_cut_across_its_thick_slices():
    assert slice_axis(Volume(np.zeros((4, 4, 4)), np.diag([1.0, 5, 1, 1]))) == 1


def test_raw_values_are_stretched_and_nan_is_black():
    assert to_rgb(np.array([[np.nan, 1e6, 1.2e6, 2e6]]), (1e6, 2e6))[0, :, 0].tolist() == [0, 0, 51, 255]
    assert to_rgb(np.array([[0, 0, 4095, 4095]], np.uint16))[0, :, 0].tolist() == [0, 0, 255, 255]


def test_a_few_bright_pixels_in_a_blank_picture_stay_bright():
    pixels = np.zeros((100, 100), np.float32)
    pixels[5, 5] = 0.01
    assert to_rgb(pixels)[5, 5, 0] == 255
