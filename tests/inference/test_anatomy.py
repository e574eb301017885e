import numpy as np
import torch

from fewseg.inference.anatomy import Anatomy, Survey, agrees, align, find_parts
from fewseg.inference.decide import Judge
from fewseg.inference.stacks import Cut, Stack
from fewseg.types import Volume

JUDGE = Judge((1,), True)
LOOKS = torch.randn(30, 64, generator=torch.Generator().manual_seed(0))


def balls(*places):
    grid = np.indices((30, 64, 64))
    return np.any([sum((axis - at) ** 2 for axis, at in zip(grid, place, strict=True)) < 36 for place in places], 0)


def survey(mask, *, greys=None, centre=(0.5, 0.5)):
    logits = torch.from_numpy(np.where(mask, 4.0, -4.0)).half()[None]
    return Survey(logits, 200 * mask if greys is None else greys, LOOKS, centre, 5.0)


def parts_of(example, side_mm=320):
    labelled = np.zeros(example.shape, int)
    labelled[10] = example[10]
    return find_parts(JUDGE, survey(example), labelled, side_mm)


def trimmed(example, found, **facts):
    seen = survey(found, **facts)
    Anatomy(tuple(parts_of(example)), LOOKS, 5.0).trim(JUDGE, seen)
    return (seen.logits[0] > 0).numpy()


def test_a_shorter_scan_with_other_spacing_is_placed_along_the_example():
    np.testing.assert_allclose(align(LOOKS, 5.0, LOOKS[8:28:2], 10.0), np.arange(8, 28, 2), atol=0.5)


def test_an_organ_loses_its_twin_on_the_other_side_and_look_alikes_far_along_the_body():
    found = balls((11, 32, 18), (10, 30, 48), (26, 30, 16))
    greys = np.where(balls((26, 30, 16)), 150, 200 * found)
    np.testing.assert_array_equal(trimmed(balls((10, 30, 16)), found, greys=greys), balls((11, 32, 18)))


def test_of_two_candidates_the_one_in_the_organs_very_place_beats_a_slightly_larger_one():
    organ, other = balls((10, 30, 16)), balls((10, 43, 16))
    other[5:16] |= np.roll(other, 1, 2)[5:16]
    found = trimmed(organ, organ | other, greys=np.where(organ, 200, 120 * other))
    np.testing.assert_array_equal(found, organ)


def test_a_lesion_in_the_examples_place_does_not_cost_the_others_of_its_kind():
    found = balls((10, 30, 16), (24, 52, 40), (8, 10, 32))
    greys = np.random.default_rng(0).normal(90 + 60 * found, 8)
    np.testing.assert_array_equal(trimmed(balls((10, 30, 16)), found, greys=greys), found)


def test_places_count_from_the_middle_of_the_body():
    lower, where_it_was = balls((10, 50, 16)), balls((10, 30, 16))
    np.testing.assert_array_equal(
        trimmed(where_it_was, lower | where_it_was, greys=200 * lower, centre=(0.8, 0.5)), lower
    )

    voxels = np.zeros((40, 20, 3))
    voxels[4:12, 10:] = 100
    np.testing.assert_allclose(
        Stack.of(Volume(voxels, np.diag([-1, -1, 5, 1])), Cut()).centre(), (0.75, 0.2), atol=0.03
    )


def test_an_organ_ends_where_its_brightness_does():
    organ = balls((10, 30, 16))
    found = organ.copy()
    found[16:18] = organ[14]
    np.testing.assert_array_equal(trimmed(organ, found, greys=np.where(organ, 200, 80)), organ)


def test_a_pair_labelled_as_one_class_stays_a_pair():
    pair = balls((10, 30, 16), (10, 30, 48))
    np.testing.assert_array_equal(trimmed(pair, pair | balls((20, 55, 32)), greys=200 * pair), pair)


def test_lesions_elsewhere_than_the_examples_are_all_kept():
    found = balls((8, 12, 50), (24, 52, 45))
    np.testing.assert_array_equal(trimmed(balls((10, 30, 16)), found), found)


def test_scattered_or_small_things_are_no_organs():
    assert parts_of(balls((10, 10, 10), (10, 30, 30), (10, 50, 50))) == []
    assert parts_of(balls((10, 30, 30)), side_mm=100) == []


def test_another_example_must_show_the_class_in_the_same_place():
    parts = parts_of(balls((10, 30, 16)))
    assert agrees(parts, 0, balls((15, 32, 18)), (0.5, 0.5))
    assert not agrees(parts, 0, balls((15, 32, 48)), (0.5, 0.5))


def test_scans_are_cut_the_way_the_example_was_labelled():
    volume, labels = Volume(np.zeros((20, 20, 20)), np.eye(4)), np.full((20, 20, 20), -1)
    labels[:, [5, 9]] = 1
    assert Cut.of([(volume, labels)]).axis(volume) == 1
    assert Cut.of([(volume, np.ones_like(labels))]).axis(volume) == 2


def test_a_few_strokes_on_thick_slices_keep_the_scans_own_axis():
    volume, labels = Volume(np.zeros((256, 256, 20)), np.diag([1, 1, 8, 1])), np.full((256, 256, 20), -1)
    labels[100:160, 120:126, [5, 9, 13]] = 1
    assert Cut.of([(volume, labels)]).axis(volume) == 2


def test_ct_is_windowed_around_the_labelled_tissue_and_mri_by_its_own_range():
    voxels = np.full((20, 20, 20), -1000.0)
    voxels[5:15], voxels[5:7] = 40, 700
    ct = Volume(voxels, np.eye(4))
    soft, bone = (Stack.of(ct, Cut.of([(ct, (voxels == value).astype(int))])).window for value in (40, 700))
    assert -300 < soft[0] < 40 < soft[1] < 300 < bone[0] < 700 < bone[1]
    assert Stack.of(Volume(3 * (voxels + 1000), np.eye(4)), Cut(ct_window=soft)).window == (0, 5100)
