import base64
import io
import itertools

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from fewseg.errors import InputError
from fewseg.formats.labels import read_examples
from fewseg.types import UNLABELLED
from tests.formats.labels.builders import ONE, SHAPE, TWO, box, disc, lay_out, noted, photo

CORNERS = [[8, 5], [30, 5], [30, 25], [8, 25]]  # Of ONE.
SMALL = box(10, 12, 14, 18)


def png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def run_lengths(flat):
    return [0] * bool(flat[0]) + [len(list(run)) for _, run in itertools.groupby(flat)]


def read(root, files, given=""):
    examples = read_examples(lay_out(root, {"a.png": photo()} | files) / given)
    return examples, examples.items[0].labels


def labelme(*shapes, **fields):
    listed = [dict(zip(("label", "shape_type", "points", "mask"), shape, strict=False)) for shape in shapes]
    return {"shapes": listed, "imagePath": "a.png", "imageHeight": 48, "imageWidth": 64} | fields


RECTANGLE = ("cat", "rectangle", [[29, 24], [8, 5]])


def test_labelme_shapes_overlap_with_the_smaller_on_top(tmp_path):
    shapes = [
        ("eye", "polygon", [[12, 10], [17, 10], [17, 13], [12, 13]]),
        RECTANGLE,
        ("cat\x00\n", "rectangle", [[9, 6], [10, 7]]),
        ("_background_", "rectangle", [[20, 20], [21, 21]]),
        ("__ignore__", "mask", [[62, 1], [65, 2]], png(np.ones((2, 4), np.uint8))),
        ("tail", "line", [[0, 0], [9, 9]]),
    ]
    examples, labels = read(tmp_path, {"a.json": labelme(*shapes), "b.png": photo()})
    assert examples.classes == {1: "cat", 2: "eye"}
    assert np.array_equal(labels, ONE.astype(int) + SMALL - box(20, 20, 22, 22) - box(1, 62, 3, 64))
    assert noted(examples, "enclose no area")
    assert noted(examples, "b.png: Left out")


def test_labelme_circle(tmp_path):
    labels = read(tmp_path, {"a.json": labelme(("cat", "circle", [[25, 20], [25, 32]]))})[1]
    assert np.array_equal(labels, disc(radius=12.5))


@pytest.mark.parametrize(
    "files",
    [
        {"photos/a.png": photo(), "labels/x.json": labelme(RECTANGLE, imagePath="..\\photos\\a.png")},
        {"new.png": photo(), "new.json": labelme(RECTANGLE)},
        {"a.json": labelme(RECTANGLE, imageData=png(photo()))},
    ],
    ids=["Windows path", "renamed", "embedded"],
)
def test_labelme_finds_its_image(tmp_path, files):
    (item,) = read_examples(lay_out(tmp_path, files)).items
    assert np.array_equal(item.picture.pixels, photo())
    assert np.array_equal(item.labels, ONE)


def coco(*objects, **fields):
    return {
        "images": [
            {"id": id, "file_name": name, "height": 48, "width": 64} for id, name in ((4, "a.png"), (5, "b.png"))
        ],
        "categories": [{"id": 17, "name": "dog"}, {"id": 0, "name": "animals"}, {"id": 3, "name": "cat"}],
        "annotations": [{"image_id": 4, "category_id": 3} | item for item in objects],
    } | fields


POLYGON = {"segmentation": [np.ravel(CORNERS).tolist()]}
SECOND = np.asfortranarray(TWO == 2)


@pytest.mark.parametrize(
    "second",
    [
        [[35, 30, 60, 30, 60, 37, 35, 37], [35, 37, 60, 37, 60, 44, 35, 44]],
        {"size": SHAPE, "counts": run_lengths(SECOND.ravel("F"))},
        {"size": SHAPE, "counts": coco_mask.encode(SECOND.astype(np.uint8))["counts"].decode()},
    ],
    ids=["parts", "runs", "compressed"],
)
@pytest.mark.parametrize("given", ["", "annotations", "annotations/instances.json"])
def test_coco(tmp_path, second, given):
    content = coco(POLYGON, {"category_id": 17.0, "segmentation": second, "iscrowd": 1})
    examples, labels = read(tmp_path, {"annotations/instances.json": content}, given)
    assert examples.classes == {1: "cat", 2: "dog"}
    assert np.array_equal(labels, TWO)


def test_a_slanted_coco_polygon_agrees_with_pycocotools(tmp_path):
    points = [[3.2, 4.7, 55.1, 9.3, 70.0, 40.6, 30.4, 22.2, 11.9, 45.5]]
    labels = read(tmp_path, {"c.json": coco({"segmentation": points})})[1]
    ours = coco_mask.encode(np.asfortranarray(labels, np.uint8))
    assert coco_mask.iou([ours], coco_mask.frPyObjects(points, *SHAPE), [0])[0, 0] > 0.98


@pytest.mark.parametrize(("info", "count"), [({}, 1), ({"url": "https://public.roboflow.com"}, 2)])
def test_a_coco_image_without_objects_counts_only_if_it_is_known_to_be_done(tmp_path, info, count):
    assert len(read(tmp_path, {"c.json": coco(POLYGON, info=info), "b.png": photo()})[0].items) == count


def test_a_coco_box_is_unlabelled(tmp_path):
    labels = read(tmp_path, {"c.json": coco(POLYGON, {"segmentation": [], "bbox": [35, 30, 25, 14]})})[1]
    assert np.array_equal(labels, np.array([0, 1, UNLABELLED])[TWO])


def yolo_line(number, top, left, bottom, right):
    points = np.array([[left, top], [right - 1, top], [right - 1, bottom - 1], [left, bottom - 1]]) / (64, 48)
    return f"{number} " + " ".join(f"{value:.6f}" for value in points.ravel())


YOLO = f"{yolo_line(1, 30, 35, 44, 60)} 0.93\r\n\r\n{yolo_line(0, 5, 8, 25, 30)}"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"data.yaml": "names: [no, dog]"}, ["no", "dog"]),
        ({"data.yaml": "nc: 2\nnames:\n  1: dog\n  0: cat\n"}, ["cat", "dog"]),
        ({"labels/classes.txt": "\ufeffcat\ndog\n"}, ["cat", "dog"]),
        ({}, ["class 1", "class 2"]),
    ],
)
def test_yolo(tmp_path, names, expected):
    files = {"labels/train/a.txt": YOLO, "labels/val/a.txt": "", "images/train/a.png": photo()}
    examples = read_examples(lay_out(tmp_path, files | names | {"images/val/a.png": photo()}))
    assert examples.classes == dict(enumerate(expected, 1))
    assert np.array_equal(examples.items[0].labels, TWO)
    assert not examples.items[1].labels.any()


def cvat(shapes):
    labels = "".join(f"<label><name>{name}</name></label>" for name in ("dog", "cat"))
    image = f'<image name="frames/a.png" width="64" height="48">{shapes}</image>'
    return f"<annotations><meta><task><labels>{labels}</labels></task></meta>{image}</annotations>"


PATCH = ", ".join(map(str, run_lengths(disc()[8:33, 13:38].ravel())))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ('polygon points="8.00,5.00;30,5;30,25;8,25"', ONE),
        ('box xtl="8" ytl="5" xbr="30" ybr="25"', ONE),
        ('box xtl="9" ytl="4" xbr="29" ybr="26" rotation="90"', ONE),
        ('ellipse cx="25.5" cy="20.5" rx="12.02" ry="12.02"', disc()),
        (f'mask rle="{PATCH}" left="13" top="8" width="25" height="25"', disc()),
    ],
)
def test_cvat(tmp_path, shape, expected):
    examples, labels = read(tmp_path, {"annotations.xml": cvat(f'<{shape} label="cat"/>')})
    assert examples.classes == {2: "cat"}
    assert np.array_equal(labels, expected * 2)


def brush(mask):
    """Label Studio's packing, with runs of one length width and a last run that lists its values."""
    values = np.repeat(mask.ravel() * 255, 4).tolist()
    bits = f"{len(values):032b}{7:05b}" + "1111" * 4
    bits += "".join(f"100{len(list(run)) - 1:016b}{value:08b}" for value, run in itertools.groupby(values[:-4]))
    bits += f"011{3:016b}" + "".join(f"{value:08b}" for value in values[-4:])
    return np.packbits([int(bit) for bit in bits]).tolist()


SIZE = {"original_width": 64, "original_height": 48}
PERCENT = (np.array(CORNERS) * 100 / (64, 48)).tolist()


def task(*values, image="/data/upload/3/0a1b2c3d-a.png"):
    results = [{"id": "x", "value": value} | SIZE for value in values]
    return {"data": {"image": image}, "annotations": [{"result": results}, {"result": [], "was_cancelled": True}]}


@pytest.mark.parametrize(
    "content",
    [
        [task({"points": PERCENT, "polygonlabels": ["cat"]}), {"data": {"image": "b.png"}, "annotations": []}],
        [task({"points": PERCENT}, {"labels": ["cat"]}, image="/data/local-files/?d=my%20photos/a.png")],
        [task({"rle": brush(ONE), "brushlabels": ["cat"]}, image="https://example.org/a.png?key=1")],
        [task({"imageDataURL": "data:image/png;base64," + png(np.dstack([ONE * 0, ONE * 255])), "labels": ["cat"]})],
        [
            task(
                {
                    "x": 3000 / 64,
                    "y": 500 / 48,
                    "width": 2000 / 64,
                    "height": 2200 / 48,
                    "rotation": 90,
                    "labels": ["cat"],
                }
            )
        ],
        [{"image": "a.png", "annotation_id": 1, "label": [{"points": PERCENT, "polygonlabels": ["cat"]} | SIZE]}],
    ],
    ids=["polygon", "separate label", "brush", "bitmask", "turned rectangle", "JSON-MIN"],
)
def test_label_studio(tmp_path, content):
    examples, labels = read(tmp_path, {"export.json": content, "b.png": photo()})
    assert (len(examples.items), examples.classes) == (1, {1: "cat"})
    assert np.array_equal(labels, ONE)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"shapes": [', "malformed"),
        ("a.json", labelme(RECTANGLE, imageHeight=96), "64 x 96, but a.png is 64 x 48"),
        ("a.json", labelme((None, "polygon", CORNERS)), "no name"),
        ("a.json", labelme(("cat", "spline", CORNERS)), "spline"),
        ("a.json", labelme(("cat", "polygon", [[1, 2], [None, 3], [4, 4]])), "not a position"),
        ("x.json", labelme(RECTANGLE, imagePath="gone.png"), "no such image"),
        ("c.json", coco(POLYGON | {"category_id": 9}), "category 9"),
        ("c.json", coco({"segmentation": {"size": SHAPE, "counts": [5, 5]}}), "10 pixels"),
        ("c.json", coco(POLYGON, images=[{"id": 4}]), "no 'file_name'"),
        ("a.txt", "0 8 5 30 5 30 25", "Line 1 has positions outside"),
        ("a.txt", YOLO + "\n0,0.1,0.2", "Line 4 is not numbers"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotations>&e;</annotations>', "malformed"),
        ("e.json", [task({"rle": brush(ONE)[:20], "brushlabels": ["cat"]})], "cut short"),
        ("e.json", [task({"points": PERCENT, "polygonlabels": []})], "exactly one"),
    ],
)
def test_a_flawed_file_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path, {name: content})


def test_boxes_alone_are_explained(tmp_path):
    with pytest.raises(InputError, match=r"No pixel .* a box but no outline"):
        read(tmp_path, {"a.txt": "0 0.5 0.5 0.2 0.2"})
