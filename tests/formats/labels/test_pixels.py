import numpy as np
import pytest
from PIL import Image, ImageFilter

from fewseg.errors import InputError
from fewseg.formats.labels import read_examples
from fewseg.formats.palette import class_colour
from fewseg.types import UNLABELLED
from tests.formats.labels.builders import ONE, SHAPE, TWO, box, disc, noted, paletted, photo, plain

DISC = disc().astype(np.uint8)
COLOURS = np.array([(0, 0, 0), (0, 0, 255), (255, 0, 0)], np.uint8)


def blurred(pixels, radius=1.2):
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(radius)))


def layer(colour, alpha):
    return np.dstack([np.broadcast_to(np.asarray(colour, np.uint8), (*SHAPE, 3)), alpha])


def labels_of(root, *masks, **options):
    return [item.labels for item in read_examples(plain(root, *masks, **options)).items]


EXACT = {
    "0 and 1": DISC,
    "0 and 255": DISC * 255,
    "one bit": DISC > 0,
    "16 bits": DISC.astype(np.uint16) * 65535,
    "grey as RGB": np.dstack([DISC] * 3),
    "red": np.dstack([DISC * 255, DISC * 0, DISC * 0]),
    "red on white": np.dstack([DISC * 0 + 255, 255 - DISC * 255, 255 - DISC * 255]),
    "opaque RGBA": np.dstack([DISC * 255] * 3 + [DISC * 0 + 255]),
    "black layer": layer((0, 0, 0), DISC * 255),
    "faint layer": layer((200, 30, 30), DISC * 90),
    "grey layer": np.dstack([DISC * 0 + 255, DISC * 255]),
    "cut-out photo": np.dstack([photo(), DISC * 255]),
    "palette": paletted(DISC, COLOURS),
    "white first in the palette": paletted(1 - DISC, [(255, 255, 255), (0, 0, 0)]),
    "black last in the palette": paletted(1 - DISC, [(255, 0, 0), (0, 0, 0)]),
}


@pytest.mark.parametrize("form", EXACT)
def test_each_form_of_a_binary_mask_is_one_class(tmp_path, form):
    examples = read_examples(plain(tmp_path, EXACT[form]))
    (class_id,) = examples.classes
    assert np.array_equal(examples.items[0].labels, DISC.astype(int) * class_id)


@pytest.mark.parametrize(
    ("mask", "options"),
    [
        (blurred(DISC * 255), {}),
        (blurred(DISC * 255).astype(np.uint16) * 257, {}),
        (blurred(DISC * 255).astype(np.float32) / 255, {"suffix": ".tif"}),
        (blurred(EXACT["red"]), {}),
        (layer((0, 200, 0), blurred(DISC * 255)), {}),
        (DISC * 255, {"suffix": ".jpg", "quality": 60}),
        (EXACT["red"], {"suffix": ".jpg", "quality": 75}),
        (DISC * 255, {"suffix": ".webp"}),
    ],
)
def test_soft_and_lossy_masks_are_one_class(tmp_path, mask, options):
    (labels,) = labels_of(tmp_path, mask, **options)
    assert len(np.unique(labels)) == 2
    assert np.count_nonzero((labels > 0) != DISC) <= 12


def test_a_lossless_webp_keeps_small_ids(tmp_path):
    assert np.array_equal(*labels_of(tmp_path, TWO, suffix=".webp", lossless=True), TWO)


@pytest.mark.parametrize("colours", [COLOURS, np.array([0, 128, 255], np.uint8)], ids=["colours", "greys"])
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_soft_edges_grow_no_rim_of_a_third_class(tmp_path, colours, suffix):
    masks = [blurred(colours[ids], 0.8) if suffix == ".png" else colours[ids] for ids in (TWO, TWO[::-1])]
    examples = read_examples(plain(tmp_path, *masks, suffix=suffix))
    assert len(examples.classes) == 2
    for item, ids in zip(examples.items, (TWO, TWO[::-1]), strict=True):
        assert np.count_nonzero(item.labels != np.array([0, *examples.classes])[ids]) <= 16


def test_a_thin_soft_line_survives(tmp_path):
    line = box(20, 4, 22, 60)
    labels, other = labels_of(tmp_path, blurred(line * np.uint8(255), 1), blurred(DISC * 255))
    assert labels[20:22, 6:58].min() == other.max() == 255
    assert not labels[:19].any()


def test_thin_lines_of_exact_ids_stay_classes(tmp_path):
    ids = (box(5, 0, 6, 64) * 60 + box(9, 0, 10, 64) * 120 + box(13, 0, 14, 64) * 180 + box(30, 0, 40, 9) * 240).astype(
        "u1"
    )
    assert np.array_equal(labels_of(tmp_path, ids)[0], ids)


def test_colours_are_numbered_over_all_masks(tmp_path):
    first, second, third = labels_of(tmp_path, COLOURS[ONE * 2], COLOURS[TWO], paletted(1 - ONE, COLOURS[[2, 0]]))
    assert np.array_equal(first, ONE * 2)
    assert np.array_equal(second, TWO)
    assert np.array_equal(third, ONE * 2)


def test_white_is_a_class_among_colours_on_black(tmp_path):
    colours = np.array([(0, 0, 0), (255, 0, 0), (255, 255, 255)], np.uint8)
    first, second = labels_of(tmp_path, colours[TWO], colours[ONE * 2])
    assert np.array_equal(first, TWO)
    assert np.array_equal(second, ONE * 2)


def test_classes_json_names_colours(tmp_path):
    classes = {"#000000": "water", "#0000FF": "background", "#ff0000": "ignore"}
    examples = read_examples(plain(tmp_path, COLOURS[TWO], classes=classes))
    assert examples.classes == {1: "water"}
    assert np.array_equal(examples.items[0].labels, np.array([1, 0, UNLABELLED])[TWO])


def test_palettes_that_disagree_are_read_by_colour(tmp_path):
    first, second = labels_of(tmp_path, paletted(TWO, COLOURS), paletted(ONE, COLOURS[[0, 2]]))
    assert np.array_equal(first, TWO)
    assert np.array_equal(second, ONE * 2)


@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_vocs_border_is_unlabelled(tmp_path, mode):
    palette = np.zeros((256, 3), np.uint8)
    palette[[15, 255]] = (192, 128, 128), (224, 224, 192)
    examples = read_examples(plain(tmp_path, paletted(np.array([0, 15, 255])[TWO], palette).convert(mode)))
    assert np.array_equal(examples.items[0].labels, np.array([0, 15 if mode == "P" else 1, UNLABELLED])[TWO])


@pytest.mark.parametrize("edit", [lambda image: image, lambda image: image.convert("RGB")])
@pytest.mark.parametrize("ids", [(3, 7), (1, 255)])
def test_fewsegs_own_masks_keep_their_ids_through_an_editor(tmp_path, edit, ids):
    labels = np.array([0, *ids])[TWO]
    mask = edit(paletted(labels, [class_colour(id) for id in range(256)]))
    examples = read_examples(plain(tmp_path, mask, classes={str(id): f"organ {id}" for id in ids}))
    assert examples.classes == {id: f"organ {id}" for id in ids}
    assert np.array_equal(examples.items[0].labels, labels)


def test_missing_values_are_unlabelled(tmp_path):
    examples = read_examples(plain(tmp_path, np.array([0, 1, np.nan], np.float32)[TWO], suffix=".tif"))
    assert np.array_equal(examples.items[0].labels, np.array([0, 1, UNLABELLED])[TWO])
    assert noted(examples, "missing values")


@pytest.mark.parametrize(
    ("masks", "options", "message"),
    [
        ([photo()], {}, r"0\.png: It looks like an image"),
        ([photo()[..., 0]], {}, r"0\.png: It looks like an image"),
        ([TWO], {"suffix": ".jpg"}, r"0\.jpg: Lossy compression .* PNG"),
        ([blurred(TWO * 100).astype(np.float32) / 50], {"suffix": ".tif"}, "nearest-neighbour"),
        ([TWO, COLOURS[TWO]], {}, r"0\.png marks classes by id, but masks/1\.png by name or colour"),
    ],
)
def test_what_cannot_be_a_mask_is_refused(tmp_path, masks, options, message):
    with pytest.raises(InputError, match=message):
        labels_of(tmp_path, *masks, **options)
