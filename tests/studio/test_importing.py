"""Labels that were made elsewhere."""

import json

import numpy as np

from fewseg.formats.labels import read_examples
from tests.jobs import contents, photo, save, square
from tests.studio.helpers import untouched


def accepted(studio):
    return {name: card["accepted"] for name, card in studio.cards().items()}


def test_an_examples_folder_opens_with_its_labels_and_is_not_changed(serve, job):
    save(job.examples / "images/bare.png", photo(square(3)))
    before = contents(job.examples)
    studio = serve(job.examples)
    assert accepted(studio) == {"bare.png": False, "one.png": True}
    assert studio.classes() == {1: "tile"}
    np.testing.assert_array_equal(studio.labels("one.png"), square(10))

    studio.accept("one.png", untouched())

    assert accepted(serve(job.examples)) == {"bare.png": False, "one.png": False}
    assert before.items() <= contents(job.examples).items()


def test_masks_beside_their_images_are_no_pictures(serve, folder):
    save(folder / "a_mask.png", 255 * square(4))

    for _ in range(2):
        studio = serve(folder)
        assert accepted(studio) == {"a.png": True, "b.png": False, "sub/c.png": False}
    np.testing.assert_array_equal(studio.labels("a.png"), square(4))


def test_the_ignored_label_applies_to_what_is_copied_and_the_studios_own_folder_goes_unmentioned(serve, job):
    save(job.examples / "masks/one.png", square(10) + 2 * square(4, at=20))

    labels = serve(job.examples, ignore_label=2).labels("one.png")

    np.testing.assert_array_equal(labels, square(10) + 255 * square(4, at=20))
    assert "fewseg-labels" not in " ".join(read_examples(job.examples).notes)


def test_a_tools_labels_open(serve, folder):
    shape = {"label": "tile", "shape_type": "rectangle", "points": [[4, 4], [9, 9]]}
    drawing = {"shapes": [shape], "imagePath": "b.png", "imageHeight": 32, "imageWidth": 48}
    (folder / "b.json").write_text(json.dumps(drawing))
    [before] = read_examples(folder).items

    studio = serve(folder)

    np.testing.assert_array_equal(studio.labels("b.png"), before.labels)
    assert [item.name for item in read_examples(folder).items] == ["b.png"]


def test_labels_kept_among_the_images_do_not_join_the_examples_around_them(serve, job):
    studio = serve(job.examples / "images")
    assert accepted(studio) == {"one.png": False}

    studio.accept("one.png", square(2))

    assert [item.labels.sum() for item in read_examples(job.examples).items] == [100]


def test_masks_that_cannot_be_read_are_reported_and_tried_again(serve, folder):
    save(folder / "a_mask.png", square(4)[:20])

    [note] = serve(folder).sync()["notes"]

    assert "a_mask.png" in note
    save(folder / "a_mask.png", square(4))
    assert accepted(serve(folder)) == {"a.png": True, "b.png": False, "sub/c.png": False}


def test_examples_from_elsewhere_are_copied_once_and_not_exported(serve, job):
    for _ in range(2):
        studio = serve(job.inputs, examples=job.examples)
        assert accepted(studio) == {"a.png": False, "b.png": False, "sub/c.png": False, "one.png": True}
    assert studio.export()["done"] == 3
    studio.put("/api/classes/1", json={"name": "slab", "was": "tile"}).raise_for_status()
    assert serve(job.inputs, examples=job.examples).classes() == {1: "slab"}


def test_the_studios_own_folder_opens_on_its_own(serve, folder):
    serve(folder).accept("a.png", square(4))
    studio = serve(folder / "fewseg-labels")
    assert accepted(studio) == {"a.png": True}

    studio.accept("a.png", square(5))

    np.testing.assert_array_equal(serve(folder).labels("a.png"), square(5))
