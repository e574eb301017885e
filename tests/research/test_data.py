import numpy as np
import pytest

from fewseg.errors import InputError
from fewseg.research.config import DataSettings
from fewseg.research.data import FOLDS, open_data
from fewseg.types import UNLABELLED
from tests.jobs import iou, save
from tests.research import layouts


def opened(root, name, **settings):
    return open_data(root, DataSettings(name=name, **settings))


def everything(pool):
    return [*pool.annotated, *pool.auxiliary]


def test_pascal_trains_on_voc_and_sbd_less_vocs_val_and_scores_a_run_of_five_classes(data):
    folds = opened(data("pascal"), "pascal", least_area=2048)
    split = folds(1)

    assert [split.names[each] for each in split.test.classes] == ["bus", "car", "cat", "chair", "cow"]
    assert [item.name[-1] for item in split.train.showing[1]] == ["0", "1", "4", "5"]
    assert [item.name for item in split.test.showing[6]] == ["2008_006002", "2008_006003"]
    assert split.train.showing[3] == [], "the birds are too small"
    np.testing.assert_array_equal(split.train.showing[20][3].load().labels, layouts.photo(20, 5)[1])
    assert (split.test.showing[6][0].load().labels[0] == UNLABELLED).all()


def test_coco_numbers_its_categories_in_order_and_scores_every_fourth(data):
    split = opened(data("coco"), "coco", least_area=2048)(1)
    rgb, labels = split.test.showing[6][1].load()

    assert [split.names[each] for each in split.test.classes] == ["thing 2", "thing 6"]
    assert {item.name.split("/")[0] for item in split.test.annotated} == {"val2014"}
    assert (labels[:5] == UNLABELLED).all()
    np.testing.assert_array_equal(labels[5:], layouts.photo(6, 3)[1][5:])
    np.testing.assert_allclose(rgb[labels == 6].mean(0), layouts.COLOURS[6], atol=6)


def test_isic_merges_both_years_and_shares_out_each_diagnosis(data, caplog):
    folds = opened(data("isic"), "isic", annotated=4, auxiliary=45)
    split = folds(None)
    shares = {
        name: (len(split.train.showing[each]), len(split.train.tagged[each]))
        for each, name in split.names.items()
        if name != "scc"
    }

    assert shares == dict.fromkeys(("ak", "bcc", "df", "vasc"), (3, 2)) | dict.fromkeys(("bkl", "mel", "nv"), (4, 1))
    assert "diagnosis scc has a mask, so it is left out" in caplog.text
    assert [split.names[each] for each in folds(0).test.classes] == ["ak", "mel"]
    melanoma = folds(0).test.showing[5][0]
    np.testing.assert_array_equal(melanoma.load().labels, 5 * layouts.photo(1, int(melanoma.name[-1]))[1])
    assert (folds(0).test.tagged[1][0].load().labels == UNLABELLED).all()


def test_own_photos_with_a_diagnosis_and_no_mask_are_auxiliary(tmp_path):
    layouts.plain(tmp_path, classes=1, each=5)
    (tmp_path / "diagnosis.csv").write_text("image,diagnosis\n" + "".join(f"1-{n},Naevus\n" for n in range(5)))
    for number in (0, 3):
        (tmp_path / f"masks/1-{number}.png").unlink()
    pool = opened(tmp_path, "isic")(None).train
    assert (len(pool.annotated), {item.name for item in pool.auxiliary}) == (3, {"1-0", "1-3"})


@pytest.mark.parametrize(("layout", "name"), [("chaos_dicom", "chaos"), ("chaos_nifti", "chaos"), ("btcv", "btcv")])
def test_scans_come_out_upright_on_the_papers_grid_with_the_four_organs(data, layout, name):
    pool = opened(data(layout), name)(None).train
    first = min(item.group for item in pool.annotated)
    slices = sorted(
        (item for item in everything(pool) if item.group == first), key=lambda item: int(item.name[-2:].strip(":"))
    )
    greys, labels = (np.stack(each) for each in zip(*(item.load() for item in slices), strict=True))

    # 160 pixels of 2 mm are 256 of 1.25 mm. CT loses 32 pixels on each side.
    expected = layouts.body(256) if name == "chaos" else layouts.body(1280)[:, 256:-256:3, 256:-256:3]
    assert min(iou(labels == each, expected == each) for each in (1, 2, 3, 4)) > 0.9
    assert set(np.unique(labels)) == {0, 1, 2, 3, 4}
    assert all(np.ptp(np.percentile(greys[labels == each], [25, 75])) == 0 for each in (1, 2, 3, 4))
    assert len(pool.auxiliary) / len(everything(pool)) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        ("pascal", "pascal"),
        ("coco", "coco"),
        ("plain", "coco"),
        ("isic", "isic"),
        ("chaos_nifti", "chaos"),
        ("btcv", "btcv"),
    ],
)
def test_no_fold_has_a_class_or_a_patient_on_both_sides_and_the_folds_score_every_class(data, layout, name):
    folds = opened(data(layout), name)
    splits = [folds(fold) for fold in range(FOLDS[name])]
    for split in splits:
        assert set(split.train.classes).isdisjoint(split.test.classes)
        assert {item.group for item in everything(split.train)}.isdisjoint(
            each.group for each in everything(split.test)
        )
    assert {each for split in splits for each in split.test.classes} == set(folds(None).train.classes)


def test_setting_2_removes_the_training_slices_that_show_a_scored_organ(data):
    first, second = (opened(data("chaos_nifti"), "chaos", setting=setting)(0) for setting in (1, 2))
    assert [first.names[each] for each in first.test.classes] == ["right kidney", "left kidney"]
    assert {each for item in everything(first.train) for each in item.classes} == {1, 2, 3, 4}
    assert {each for item in everything(second.train) for each in np.unique(item.load().labels)} == {0, 1, 4}


@pytest.mark.parametrize("form", ["{},{}\n", "{};{}\n", '"{}", {}\r\n\r\n'])
def test_a_groups_table_keeps_each_group_on_one_side(tmp_path, form):
    layouts.plain(tmp_path, classes=4, each=4)
    rows = (
        form.format(f"{label}-{number}" + ".png" * (label % 2), f"video {number}")
        for label in range(1, 5)
        for number in range(4)
    )
    (tmp_path / "groups.csv").write_text(form.format("Image", "Group") + "".join(rows), encoding="utf-8-sig")

    split = opened(tmp_path, "pascal")(0)

    sides = [{item.name[-1] for item in pool.annotated} for pool in (split.train, split.test)]
    assert sorted([*sides[0], *sides[1]]) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("My videos\n", "names its columns"),
        ("image,group\n1-0,a\n", "no group for 1-1"),
        ("image,group\nx,a\nx,b", "twice"),
    ],
)
def test_a_faulty_groups_table_is_refused(tmp_path, table, message):
    (layouts.plain(tmp_path, classes=1, each=2) / "groups.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        opened(tmp_path, "pascal")


@pytest.mark.parametrize(
    ("name", "sought"),
    [
        ("pascal", "JPEGImages"),
        ("coco", "instances_"),
        ("isic", "diagnosis.csv"),
        ("chaos", "T2SPIR"),
        ("btcv", "label/"),
    ],
)
def test_a_wrong_folder_is_told_what_was_looked_for(tmp_path, name, sought):
    with pytest.raises(InputError, match=f"Looked for: .*{sought}"):
        opened(tmp_path, name)


def test_photos_under_a_config_for_scans_and_a_mask_of_another_size_are_named(tmp_path):
    layouts.plain(tmp_path, classes=1, each=1)
    with pytest.raises(InputError, match=r"1-0\.png is not a grey scan"):
        opened(tmp_path, "chaos")
    save(tmp_path / "masks/1-0.png", np.eye(9, dtype=np.uint8))
    with pytest.raises(InputError, match=r"1-0\.png has the shape"):
        opened(tmp_path, "coco")(None).train.annotated[0].load()
