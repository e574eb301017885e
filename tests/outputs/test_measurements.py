import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage.measure import label, regionprops

from fewseg.outputs import regions
from fewseg.outputs.measurements import Scale, measure, scale_of, xyz_axes
from fewseg.outputs.scores import ClassPair, ClassScore, score_masks
from fewseg.outputs.tables import OBJECT_COLUMNS, object_rows
from fewseg.types import UNLABELLED, Image, Prediction, Volume


@settings(deadline=None)
@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=3, max_side=9), elements=st.integers(0, 3), fill=st.nothing()),
    st.integers(1, 9),
)
def test_regions_agree_with_scikit_image_however_the_slabs_are_cut(labels, step):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regions, "slab_ranges", lambda shape: [(at, at + step) for at in range(0, shape[0], step)])
        found = regions.find_regions(labels, 1)

    ours = np.column_stack([found.sizes, found.lows, found.highs + 1, found.centres]).round(6).tolist()
    theirs = [np.round([each.area, *each.bbox, *each.centroid], 6).tolist() for each in regionprops(label(labels == 1))]
    assert sorted(ours) == sorted(theirs)
    assert found.sizes.tolist() == sorted(found.sizes, reverse=True)


def test_findings():
    labels = np.array([[1, 1, 0, 1], [0, 0, 0, 0]], np.uint8)
    confidence = np.array([[1, 0.5, 0.9, 0.75], [0.9] * 4], np.float16)
    prediction = Prediction(labels, confidence, {"there": 0.8, "absent": 0.25})

    (there, _), (absent, _) = measure(prediction, {1: "there", 2: "absent"}, Scale(mm2=2))

    assert (there.pixels, there.share, there.area_mm2, there.volume_ml) == (3, 3 / 8, 6, None)
    assert (there.regions, there.presence, there.confidence) == (2, 0.8, 0.75)
    assert (absent.pixels, absent.area_mm2, absent.regions, absent.confidence) == (0, 0, 0, 0.75)


SHEARED = np.array([[-2.0, 0, 0, 0], [0, 2, 3, 0], [0, 0, 5, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize(
    ("picture", "pixel_size", "mm2", "ml"),
    [
        (Image(np.ones((2, 2))), None, None, None),
        (Image(np.ones((2, 2)), (2, 3)), None, 6, None),
        (Image(np.ones((2, 2)), (2, 3)), 0.5, 0.25, None),
        (Volume(np.ones((2, 2, 2)), SHEARED), 9, None, 0.02),
        (Volume(np.ones((2, 2, 2)), spacing=(5, 1, 1)), 2, None, 0.02),
        (Volume(np.ones((2, 2, 2))), 2, None, None),
    ],
)
def test_scale(picture, pixel_size, mm2, ml):
    scale = scale_of(picture, pixel_size=pixel_size)
    assert (scale.mm2, scale.ml) == pytest.approx((mm2, ml))


@pytest.mark.parametrize(
    ("picture", "index", "xyz"),
    [
        (Image(np.ones((4, 4))), (1, 2), [2, 1, None]),
        (Volume(np.ones((4, 4, 4))), (1, 2, 3), [3, 2, 1]),
        (Volume(np.ones((4, 4, 4)), np.eye(4)), (1, 2, 3), [1, 2, 3]),
    ],
)
def test_objects_are_placed_as_a_viewer_counts(picture, index, xyz):
    labels = np.zeros(picture.shape, np.uint8)
    labels[index] = 1
    [measured] = measure(Prediction(labels, labels.astype(np.float16), {"dot": 1}), {1: "dot"}, Scale())

    [row] = object_rows("file", *measured, scale=Scale(), axes=xyz_axes(picture))

    cells = dict(zip(OBJECT_COLUMNS, row, strict=True))
    assert all([cells[f"{part}_{axis}"] for axis in "xyz"] == xyz for part in ("centre", "min", "max"))


def test_scores_pool_the_files_and_leave_out_what_is_unlabelled():
    pairs = [
        (np.array([[1, 1, 1, 0]]), np.array([[1, 0, UNLABELLED, 1]])),
        (np.array([[1, 2]]), np.array([[1, 0]])),
    ]
    classes = [ClassPair("a", 1, 1), ClassPair("b", 2, None), ClassPair("c", 3, 3)]
    assert score_masks(pairs, classes) == [ClassScore("a", 2 / 4, 4 / 6), ClassScore("b", 0, 0)]
