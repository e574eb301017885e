from dataclasses import replace

import numpy as np
import pytest
import torch

from fewseg.errors import InputError
from fewseg.research.config import AugmentSettings, DataSettings, TrainSettings
from fewseg.research.data import open_data
from fewseg.research.episodes import load_episodes, save_episodes, scored_episodes
from fewseg.research.exercises import Exercises, augment, superpixels
from fewseg.research.loop import Part
from fewseg.types import UNLABELLED
from tests.jobs import iou
from tests.research import layouts


@pytest.fixture(scope="module")
def photos(data):
    return open_data(data("plain"), DataSettings(name="coco"))


@pytest.fixture(scope="module")
def scans(data):
    return open_data(data("chaos_nifti"), DataSettings(name="chaos"))


def drawn(split, **changes):
    return scored_episodes(split, **{"shots": 1, "auxiliary": 0, "count": 20, "seed": 0} | changes)


def test_a_seed_decides_the_episodes_and_more_pictures_only_add_to_them(photos):
    split = replace(photos(0), test=photos(None).train)
    few, many = drawn(split, auxiliary=1), drawn(split, shots=5, auxiliary=2)

    assert few == drawn(split, auxiliary=1) != drawn(split, auxiliary=1, seed=1)
    assert [(each.queries, each.support[0]) for each in few] == [(each.queries, each.support[0]) for each in many]
    for episode in many:
        pictures = {*episode.support, *episode.auxiliary, *episode.queries}
        assert len(pictures) == 5 + 2 + 1
        assert {item.classes for item in pictures} == {frozenset(episode.classes)}


def test_each_third_of_an_organ_takes_the_middle_slice_of_another_patients_third(scans):
    episodes = [each for each in drawn(scans(0), count=1, auxiliary=2) if each.classes == (2,)]

    def numbers(items):
        return [int(item.name.split(":")[1]) for item in items]

    # The kidney is on slices 1 to 6.
    assert [numbers(each.support) for each in episodes] == [[2], [4], [6]]
    assert [numbers(each.queries) for each in episodes] == [[0, 1, 2], [3, 4], [5, 6, 7, 8, 9, 10]]
    for each in episodes:
        assert [
            item.group != each.queries[0].group and 2 in item.classes for item in each.support + each.auxiliary
        ] == [True] * 3


def test_a_saved_list_comes_back_whole_and_serves_no_other_fold(scans, tmp_path):
    split, path = scans(0), tmp_path / "episodes.json"
    episodes = drawn(split, auxiliary=2)
    save_episodes(path, {0: (split, episodes)})

    assert load_episodes(path, 0, split) == episodes
    with pytest.raises(InputError, match="no episode of fold 1"):
        load_episodes(path, 1, scans(1))
    with pytest.raises(InputError, match="is not among what fold 0"):
        load_episodes(path, 0, scans(1))


def test_too_few_pictures_for_the_shots_are_explained(photos):
    with pytest.raises(InputError, match="at least 10 of its scored pictures"):
        drawn(photos(0), shots=9)


@pytest.mark.parametrize("seed", range(5))
def test_augmentation_moves_the_mask_with_the_picture(seed):
    rgb, labels = layouts.photo(1, 0)
    rgb = np.where(labels[..., None] > 0, np.uint8(200), rgb)
    settings = AugmentSettings(scale=(0.7, 0.8), degrees=30)

    picture, maps = augment(rgb, labels[None].astype(np.int16), settings, seed)

    assert iou(picture[0] > 110, maps[0] == 1) > 0.93
    assert iou(maps[0].numpy() == 1, labels == 1) < 0.8
    assert set(maps.unique().tolist()) == {UNLABELLED, 0, 1}


def test_a_training_episode_has_c_ways_k_shots_and_m_auxiliaries_of_training_classes(photos):
    pool = photos(None).train
    pool = replace(pool, classes=pool.classes[:3])
    settings = TrainSettings(ways=2, shots=2, batch=6)
    exercises = Exercises(pool, 48, 3, AugmentSettings(blur=0), settings, None)

    for pictures, cover in exercises(np.random.default_rng(0), Part()):
        assert len(pictures) == 2 * 2 + 1 + 2 * 3
        assert cover[:4, 1:].any(3).any(2).int().tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]
        way = int(cover[4, 1:].sum((1, 2)).argmax())
        query, support = (pictures[each][:, cover[each, 1 + way]].median(1).values for each in (4, 2 * way))
        assert query.tolist() == support.tolist() in layouts.COLOURS[1:4].tolist()


def test_a_superpixel_episode_marks_the_same_region_in_both_views(photos):
    exercises = Exercises(photos(0).train, 96, 0, AugmentSettings(blur=0), TrainSettings(superpixels=1, batch=9), None)
    batch = exercises(np.random.default_rng(0), Part())
    greys = torch.tensor([[each.pictures[n][1][each.cover[n, 1]].median() for n in (0, 1)] for each in batch]).float()

    assert (greys[:, 0] - greys[:, 1]).abs().median() < 3
    assert not any(torch.equal(*each.cover) for each in batch)


def test_the_dark_around_a_body_is_no_superpixel():
    organs = layouts.body()[6]
    regions = superpixels(np.repeat(30 + 50 * organs[..., None], 3, 2))
    assert iou(regions > 0, organs > 0) > 0.6
    assert regions[0, 0] == 0 < regions[70, 55] != regions[100, 60] > 0


@pytest.mark.parametrize(("processes", "expected"), [(1, ["abcd"]), (2, ["ac", "bd"]), (3, ["ad", "ba", "cb"])])
def test_processes_share_a_batch_evenly(processes, expected):
    assert ["".join(Part(rank, processes).of("abcd")) for rank in range(processes)] == expected
