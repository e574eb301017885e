"""The page in Chromium, with the fake model behind it."""

import os

import numpy as np
from playwright.sync_api import expect

from fewseg.studio import store
from tests.jobs import photo, save, square
from tests.studio.helpers import full, untouched


def test_the_tools_draw_exact_labels_and_undo_takes_them_back(serve, visit, folder):
    studio = serve(folder)
    tab = visit(studio.address)
    tab.edit("a.png")
    expected = untouched()

    tab["#size"].fill("2")
    tab.stroke((20.5, 2.5), (29.5, 2.5))
    tab.stroke((40.5, 20.5), (40.5, 24.5), button="right")
    expected[2, 20:30], expected[20:25, 40] = 1, 0
    tab["#class-name"].fill("leaf")
    tab.press("Enter")
    expect(tab["#classes [aria-pressed=true]"]).to_contain_text("leaf")
    tab.press("p")
    for corner in ((10, 10), (20, 10), (20, 16), (10, 16)):
        tab.stroke(corner)
    tab.press("Enter", "e")
    tab.stroke((12.5, 12.5))
    expected[10:16, 10:20] = 2
    expected[12, 12] = 255
    tab.wait()
    np.testing.assert_array_equal(studio.labels("a.png"), expected)
    assert tab.is_marked(15, 14)

    tab.press("Control+z", "Control+z")
    expect(tab["#redo"]).to_be_enabled()
    tab.wait()
    assert 2 not in studio.labels("a.png")
    tab.press("Control+y", "Control+y")
    tab["#opacity"].fill("0")
    tab.wait()
    np.testing.assert_array_equal(studio.labels("a.png"), expected)
    assert not tab.is_marked(15, 14)

    tab.press("c")
    tab["#accept"].click()
    expect(tab["#name"]).not_to_have_text("a.png")
    tab.wait()
    np.testing.assert_array_equal(studio.labels("a.png", layer="accepted"), expected)


def test_strokes_land_where_the_zoomed_and_panned_picture_is(serve, visit, folder):
    studio = serve(folder)
    tab = visit(studio.address)
    tab.edit("a.png")
    tab["#size"].fill("1")

    tab.page.mouse.move(*tab.at(8, 8))
    tab.press("+", "+", "+")  # Very nearly twice the size.
    tab.page.keyboard.down(" ")
    tab.stroke((8, 8), (18, 8))
    tab.page.keyboard.up(" ")
    tab.stroke((23, 13))
    tab.press("n")
    tab.wait()

    assert np.argwhere(studio.labels("a.png")).tolist() == [[10, 10]]


def test_the_queue_takes_the_least_confident_first_with_one_key_each(serve, visit, folder):
    save(folder / "faint.png", photo(square(8), bright=130))
    save(folder / "dim.png", photo(square(8), bright=170))
    studio = serve(folder)
    studio.accept("a.png", square(4))
    tab = visit(studio.address)
    expect(tab["#activity"]).to_have_text("Predictions are up to date")

    tab.press("r")
    tab.shows("faint.png")
    tab.press("ArrowRight")
    tab.shows("dim.png")
    tab.press("x")
    expect(tab["#name"]).not_to_have_text("dim.png")
    tab.wait()
    assert not studio.labels("dim.png", layer="accepted").any()

    tab.press("Control+z")
    tab.shows("dim.png")
    expect(tab["#status"]).to_contain_text("Predicted")
    tab.wait()
    assert not studio.cards()["dim.png"]["accepted"]
    expect(tab["#activity"]).to_have_text("Predictions are up to date")
    tab.wait()
    tab.press("Enter")
    expect(tab["#name"]).not_to_have_text("dim.png")
    tab.wait()
    np.testing.assert_array_equal(studio.labels("dim.png", layer="accepted"), square(8))


def test_a_second_tab_cannot_silently_overwrite_the_first(serve, visit, folder):
    studio = serve(folder)
    first, second = visit(studio.address), visit(studio.address)
    for tab in (first, second):
        tab.edit("a.png")
    first.stroke((30.5, 20.5))
    first.wait()

    second.stroke((20.5, 20.5))
    expect(second["#saved"]).to_have_text("Not saved")
    assert studio.labels("a.png")[20, [20, 30]].tolist() == [255, 1]
    second.page.get_by_role("button", name="Load the other version").click()
    expect(second["#saved"]).to_have_text("Saved")
    second.wait()
    assert (second.is_marked(20.5, 20.5), second.is_marked(30.5, 20.5)) == (False, True)

    second.stroke((20.5, 20.5))
    second.wait()
    first.stroke((40.5, 20.5))
    first.page.get_by_role("button", name="Replace it with mine").click()
    expect(first["#saved"]).to_have_text("Saved")
    assert studio.labels("a.png")[20, [20, 30, 40]].tolist() == [255, 1, 1]


def test_a_class_deleted_elsewhere_leaves_no_trace_in_this_tab(serve, visit, folder):
    studio = serve(folder)
    studio.post("/api/classes", json={"name": "leaf"})
    tab = visit(studio.address)
    tab.edit("a.png")
    tab.stroke((30.5, 20.5))
    tab.wait()

    studio.request("DELETE", "/api/classes/1", json={"was": "object"})

    expect(tab["#classes .pick"]).to_have_count(2)
    expect(tab["#undo"]).to_be_disabled()
    tab.wait()
    tab.stroke((20.5, 20.5))
    expect(tab["#undo"]).to_be_enabled()
    expect(tab["#saved"]).to_have_text("Saved")
    assert studio.labels("a.png")[20, [20, 30]].tolist() == [2, 0]


def test_an_export_is_no_longer_offered_once_labels_have_changed(serve, visit, folder):
    studio = serve(folder)
    studio.accept("a.png", square(4))
    tab = visit(studio.address)
    tab.export()
    expect(tab["#export-links"]).to_be_visible()

    studio.accept("b.png", square(2))

    expect(tab["#export-text"]).to_contain_text("changed since the last export")
    expect(tab["#export-links"]).to_be_hidden()


def test_a_failed_save_is_shown_and_tried_again(serve, visit, folder, monkeypatch):
    studio = serve(folder)
    tab = visit(studio.address)
    tab.edit("a.png")

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_png", full)
        tab.stroke((30.5, 20.5))
        expect(tab[".banner.error"]).to_contain_text("No space left on device")
        expect(tab["#saved"]).to_have_text("Not saved")

    expect(tab["#saved"]).to_have_text("Saved")
    expect(tab[".banner"]).to_have_count(0)
    assert studio.labels("a.png")[20, 30] == 1


def test_names_stay_text_and_an_unreadable_file_says_so(serve, visit, folder):
    markup = "<img src=x onerror=alert(1)>"
    (folder / f"{markup}.png").write_bytes(b"no picture")
    tab = visit(serve(folder).address)

    tab["#filters"].get_by_text("Unreadable").click()
    expect(tab["#grid .card"]).to_have_text([f"Cannot be read{markup}.png"])
    tab.edit(f"{markup}.png")
    tab.page.get_by_label("Rename object").click()
    tab.page.keyboard.insert_text(markup)
    tab.press("Enter")

    expect(tab["#stage-message"]).to_contain_text(f"{markup}.png: It is damaged")
    expect(tab["#classes .pick"].last).to_contain_text(markup)
    expect(tab["#accept"]).to_be_disabled()
    expect(tab["img[src=x]"]).to_have_count(0)


def test_a_gallery_of_thousands_holds_only_the_cards_in_view(serve, visit, folder):
    for number in range(5000):
        os.link(folder / "a.png", folder / f"z{number:04}.png")
    tab = visit(serve(folder).address)
    expect(tab["#filters"]).to_contain_text("5,003")

    tab["#scroller"].evaluate("node => node.scrollTop = node.scrollHeight")

    expect(tab["#grid .card"].last).to_contain_text("z4999.png")
    assert tab["#grid .card"].count() < 40
    tab["#search"].fill("Z123")
    expect(tab["#grid .card"].first).to_contain_text("z1230.png")
