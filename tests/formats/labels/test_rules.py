import subprocess
import sys

import numpy as np
import pytest

from fewseg.errors import InputError
from fewseg.formats.labels import read_examples, read_label_maps
from fewseg.types import UNLABELLED, Example, Volume
from tests.formats.labels.builders import AFFINE, ONE, SHAPE, TWO, ball, box, lay_out, noted, photo, plain, save

BORDER = box(0, 0, 3, 64)
WITH_255 = np.where(BORDER, 255, TWO).astype(np.uint8)


def cells(count, *, dtype=np.uint16):
    labels = np.zeros((80, 80), dtype)
    for number in range(count):
        row, column = divmod(number, 20)
        labels[4 * row : 4 * row + 3, 4 * column : 4 * column + 3] = number + 1
    return labels


def test_ids_are_kept_and_named(tmp_path):
    examples = read_examples(plain(tmp_path, TWO * 7, classes={"14": "Milz", "7": "Leber", "9": "Niere"}))
    assert list(examples.classes.items()) == [(7, "Leber"), (9, "Niere"), (14, "Milz")]
    assert examples.items[0].labels.dtype == np.int16
    assert np.array_equal(examples.items[0].labels, TWO * 7)
    assert examples.notes == ()


def test_255_alone_is_the_class(tmp_path):
    examples = read_examples(plain(tmp_path, ONE * 255, ONE * 0))
    assert examples.classes == {255: "foreground"}
    assert np.array_equal(examples.items[0].labels, ONE * 255)
    assert noted(examples, "255 is the class")
    assert noted(examples, "1.png: It shows no class")


def test_255_beside_ids_of_any_example_is_unlabelled(tmp_path):
    examples = read_examples(plain(tmp_path, WITH_255, ONE * 255))
    assert list(examples.classes) == [1, 2]
    assert np.array_equal(examples.items[0].labels, np.where(BORDER, UNLABELLED, TWO.astype(int)))
    assert np.array_equal(examples.items[1].labels, -ONE.astype(int))
    assert noted(examples, "No class is labelled in masks/1.png")


@pytest.mark.parametrize(
    ("ignore_label", "classes", "expected"),
    [
        ("none", None, [0, 1, 2, 255]),
        (2, None, [0, 1, UNLABELLED, 255]),
        (0, None, [UNLABELLED, 1, 2, 255]),
        (255, None, [0, 1, 2, UNLABELLED]),
        ("auto", {"1": "a", "2": "b", "255": "c"}, [0, 1, 2, 255]),
        ("auto", {"1": "a", "2": "void", "255": "a"}, [0, 1, UNLABELLED, 1]),
        ("auto", {"background": 0, "a": 1, "b": 2}, [0, 1, 2, UNLABELLED]),
    ],
)
def test_the_option_or_the_file_settles_it(tmp_path, ignore_label, classes, expected):
    examples = read_examples(plain(tmp_path, WITH_255, classes=classes), ignore_label=ignore_label)
    assert examples.items[0].labels[[47, 10, 35, 0], [0, 10, 40, 0]].tolist() == expected
    assert set(examples.classes) == {label for label in expected if label > 0}


def test_255_that_classes_json_does_not_name_is_no_class(tmp_path):
    plain(tmp_path, ONE * 255, classes={"1": "polyp"})
    with pytest.raises(InputError, match=r"No pixel .* classes\.json does not name it.*--ignore-label none"):
        read_examples(tmp_path)
    examples = read_examples(tmp_path, ignore_label="none")
    assert examples.classes == {1: "polyp"}
    assert np.array_equal(examples.items[0].labels, ONE)


def test_high_ids_get_a_wider_type(tmp_path):
    examples = read_examples(plain(tmp_path, TWO.astype(np.uint16) * 20000))
    assert list(examples.classes) == [20000, 40000]
    assert np.array_equal(examples.items[0].labels, TWO.astype(int) * 20000)


@pytest.mark.parametrize("count", [12, 40, 300])
def test_numbered_objects_are_one_class(tmp_path, count):
    examples = read_examples(plain(tmp_path, cells(count), cells(3)))
    assert examples.classes == {1: "object"}
    assert np.array_equal(examples.items[0].labels, cells(count) > 0)
    assert np.array_equal(examples.items[1].labels, cells(3) > 0)


def test_many_classes_are_not_taken_for_objects(tmp_path):
    names = {str(id): f"tooth {id}" for id in range(1, 13)}
    assert len(read_examples(plain(tmp_path / "named", cells(12), classes=names)).classes) == 12
    assert len(read_examples(plain(tmp_path / "same", cells(12), cells(12).T.copy())).classes) == 12
    assert len(read_examples(plain(tmp_path / "scattered", cells(60) % 12)).classes) == 11


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"1": "a",}', "malformed"),
        ('["a", "b"]', "which id"),
        ('{"1": ""}', "a name"),
        ('{"1": "a", "1": "b"}', "twice"),
        ('{"one": "a"}', "'one'"),
        ('{"70000": "a"}', "65535"),
    ],
)
def test_a_bad_classes_file_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"classes\.json: .*{message}"):
        read_examples(plain(tmp_path, ONE, classes=text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.json", '\ufeff{"1": " Leber ", "2": "Milz"}'),
        ("labelmap.txt", "# label:color_rgb:parts:actions\r\nbackground:0,0,0::\r\nLeber:1,2,3::\r\nMilz:9,9,0::"),
        ("class_names.txt", "_background_\nLeber\nMilz\n"),
        ("dataset.json", '{"labels": {"background": 0, "Leber": 1, "Milz": 2, "both": [1, 2]}}'),
        ("labels.txt", '# ITK-SnAP\n0 0 0 0 0 0 0 "Clear Label"\n 1 255 0 0 1 1 1 "Leber"\n 2 0 9 0 1 1 1 "Milz"'),
    ],
)
def test_names_come_from_the_tools_own_files(tmp_path, name, text):
    examples = read_examples(lay_out(plain(tmp_path, TWO), {name: text}))
    assert examples.classes == {1: "Leber", 2: "Milz"}
    assert np.array_equal(examples.items[0].labels, TWO)


def test_a_garbled_colour_is_not_taken_for_a_name(tmp_path):
    with pytest.raises(InputError, match=r"labelmap\.txt: Its line"):
        read_examples(lay_out(plain(tmp_path, ONE), {"labelmap.txt": "tool:250;50;83::"}))


def test_arrays_and_paths_follow_the_same_rules(tmp_path):
    plain(tmp_path, WITH_255, classes={"1": "a", "2": "b"})
    items = [
        Example(tmp_path / "images/0.png", str(tmp_path / "masks/0.png")),
        Example(photo(), np.where(BORDER, UNLABELLED, TWO.astype(int))),
        Example(Volume(ball() * 9, AFFINE), ball() > 0),
    ]
    examples = read_examples(items)
    assert examples.classes == {1: "a", 2: "b"}
    assert np.array_equal(examples.items[0].labels, examples.items[1].labels)
    assert np.array_equal(examples.items[2].labels, ball())


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([], "no examples"),
        ([Example(photo(), ONE[:10])], "example 1: Its labels are 64 x 10, but example 1 is 64 x 48"),
        ([Example(photo(), np.full(SHAPE, "a"))], "Give integers"),
        ([Example(photo(), ONE * 0)], "No pixel"),
        ([Example(np.zeros((4, 4, 9)), ONE)], "example 1: An image must have shape"),
    ],
)
def test_bad_items_are_explained(items, message):
    with pytest.raises(InputError, match=message):
        read_examples(items)


def test_masks_without_images_share_one_decision(tmp_path):
    masks = read_label_maps([plain(tmp_path, ONE * 255, TWO, classes={"1": "a", "2": "b"})])
    assert masks.classes == {1: "a", 2: "b"}
    assert [source.stem for source in masks.sources] == ["0", "1"]
    assert np.array_equal(masks.read(masks.sources[0])[0], -ONE.astype(int))


def test_a_mask_is_read_onto_the_grid_of_another(tmp_path):
    save(tmp_path / "a.nii.gz", ball())
    save(tmp_path / "b.nii.gz", ball().swapaxes(0, 1), affine=AFFINE[:, [1, 0, 2, 3]])
    masks = read_label_maps([tmp_path])
    first, grid = masks.read(masks.sources[0])
    assert np.array_equal(masks.read(masks.sources[1], onto=grid)[0], first)


def test_png_examples_import_nothing_heavy(tmp_path):
    code = (
        "import pathlib, sys; from fewseg.formats import labels; labels.read_examples(pathlib.Path(sys.argv[1]));"
        "print({'torch', 'scipy', 'nibabel', 'SimpleITK', 'pydicom', 'pycocotools', 'cv2'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, plain(tmp_path, WITH_255)], text=True).strip() == "set()"
    )
