import numpy as np
import pytest
from PIL import Image

from fewseg.errors import InputError
from fewseg.formats.labels import read_examples
from tests.formats.labels.builders import ONE, TWO, box, lay_out, noted, photo, plain, save


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("Images/Größe [{}].JPG", "Masks/größe [{}].PNG"),
        ("images/{}/a.jpg", "masks/{}/a.png"),
        ("images/masks/{}.jpg", "masks/masks/{}.png"),
        ("images/face_mask_{}.jpg", "masks/face_mask_{}.png"),
        ("face_mask_{}.jpg", "face_mask_{}_mask.png"),
        ("x{}.jpg", "x{}_mask.png"),
        ("images/x{}.jpg", "images/x{}-Mask.png"),
        ("seg_project/x{}.jpg", "seg_project/x{}_gt.png"),
        ("ISIC_Training_Data/ISIC_00{}.jpg", "ISIC_Training_Part1_GroundTruth/ISIC_00{}_segmentation.png"),
        ("img_{}.png", "mask_00{}.png"),
        ("Imgs/x{}.jpg", "Imgs/x{}.png"),
        ("x{}.tif", "x{}.png"),
        ("case{}/image.png", "case{}/label.png"),
        ("Tile {}/images/a.jpg", "Tile {}/masks/a.png"),
        ("imagesTr/c_{}_0000.png", "labelsTr/c_{}.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("photos_2020/{}.jpg", "masks_final/{}.png"),
        ("data/x{}.jpg", "data/x{}_mask.png"),
    ],
)
def test_each_image_finds_its_own_mask(tmp_path, image, mask):
    for number, labels in ((1, ONE), (11, TWO)):
        lay_out(tmp_path, {image.format(number): photo(), mask.format(number): labels})
    lay_out(tmp_path, {".DS_Store": "x", "._a.json": "x", "Thumbs.db": "x", "README.txt": "x"})
    items = {item.name: item.labels for item in read_examples(tmp_path).items}
    assert len(items) == 2
    assert np.array_equal(items[image.format(1)], ONE)
    assert np.array_equal(items[image.format(11)], TWO)


def test_names_that_collide_keep_their_extension(tmp_path):
    files = {"images/a.jpg": photo(), "images/a.png": photo(), "masks/a.jpg.png": ONE, "masks/a.png.png": TWO}
    assert [item.labels.max() for item in read_examples(lay_out(tmp_path, files)).items] == [1, 2]


@pytest.mark.parametrize("pattern", ["masks/a_{}.png", "masks/{}/a.png", "masks/a/{}.png", "images/a_{}_mask.png"])
def test_one_mask_a_class_takes_its_name_from_the_path(tmp_path, pattern):
    cell, nucleus = box(5, 5, 40, 40), box(10, 10, 20, 20)
    files = {"images/a.png": photo(), pattern.format("cell"): cell, pattern.format("nucleus"): nucleus * np.uint8(255)}
    examples = read_examples(lay_out(tmp_path, files))
    assert examples.classes == {1: "cell", 2: "nucleus"}
    assert np.array_equal(examples.items[0].labels, cell.astype(int) + nucleus)


def test_numbered_masks_of_one_image_are_one_class(tmp_path):
    files = {"a (1).png": photo(), "a (1)_mask.png": TWO == 1, "a (1)_mask_1.png": TWO == 2}
    assert np.array_equal(read_examples(lay_out(tmp_path, files)).items[0].labels, TWO > 0)


def test_masks_without_images_and_folders_without_masks_are_left_out(tmp_path):
    files = {"masks/0_1.png": TWO, "masks/0_big.png": TWO, "masks/val/0.png": TWO, "test/5.png": photo()}
    examples = read_examples(lay_out(plain(tmp_path, ONE), files))
    assert [item.labels.max() for item in examples.items] == [1]
    assert noted(examples, "not test/")
    assert noted(examples, "masks/0_1.png, masks/0_big.png, masks/val/0.png: Left out")


def test_voc_has_masks_for_only_some_photos(tmp_path):
    files = {"JPEGImages/a.jpg": photo(), "JPEGImages/b.jpg": photo()}
    examples = read_examples(
        lay_out(tmp_path, files | {"SegmentationClass/a.png": ONE, "SegmentationObject/a.png": TWO})
    )
    assert [item.labels.max() for item in examples.items] == [1]


@pytest.mark.parametrize(("given", "count"), [("masks", 2), ("images", 2), ("classes.json", 2), ("masks/1.png", 1)])
def test_a_part_of_the_plain_layout_leads_to_the_rest(tmp_path, given, count):
    examples = read_examples(plain(tmp_path, ONE, TWO, classes={"1": "a", "2": "b"}) / given)
    assert len(examples.items) == count
    assert examples.classes == {1: "a", 2: "b"}
    assert np.array_equal(examples.items[-1].labels, TWO)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "hold no images"),
        ({"a.png": photo()}, "images but no labels"),
        ({"images/a.png": photo(), "masks/b.png": ONE}, r"no mask for images/a\.png.*masks/b\.png"),
        ({"images/a.png": photo(), "images/s/b.png": photo(), "masks/a.png": ONE}, r"no mask for images/s/b\.png"),
        ({"images/a.png": photo(), "masks/a.png": ONE[:40]}, r"masks/a\.png: .* 64 x 40, but images/a\.png is 64 x 48"),
        ({"images/a.png": photo(), "masks/a.png": ONE.T}, "Turn the labels"),
        ({"images/a.png": photo(), "masks/a.png": "text"}, r"masks/a\.png: It is damaged"),
        ({"images/a.png": photo(), "masks/a.png": ONE * 0}, "No pixel"),
        ({"images/a.png": photo(), "images/a.jpg": photo(), "masks/a.png": ONE}, "could be the mask of"),
        ({"images/a.png": photo(), "masks/a.png": TWO, "masks/a.tif": TWO}, "several masks"),
    ],
)
def test_mistakes_name_the_file(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_examples(lay_out(tmp_path, files))


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere do not exist"):
        read_examples(tmp_path / "nowhere")


def test_masks_are_in_the_frame_that_a_viewer_shows(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "images/a.jpg", photo(ONE.T.shape), exif=exif)
    assert np.array_equal(read_examples(lay_out(tmp_path, {"masks/a.png": ONE})).items[0].labels, ONE)
