"""From strokes to an export: the real command and the real model, in Chromium."""

import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import nibabel
import numpy as np
import pytest
from playwright.sync_api import expect
from skimage import data

import fewseg
from tests.jobs import load, save
from tests.studio.helpers import Client
from tests.test_end_to_end import iou


@pytest.fixture
def command():
    """Run `fewseg studio`, and return the process and the address that it prints first."""
    with ExitStack() as stack:

        def run(folder, port=0):
            arguments = [sys.executable, "-m", "fewseg", "studio", folder, "--port", str(port), "--no-browser"]
            process = stack.enter_context(subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            address = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
            return process, address

        yield run


def test_photos_from_strokes_to_an_export_across_a_restart(command, visit, tmp_path):
    folder, coins = tmp_path / "coins", data.coins()
    pictures = {"left.png": coins[155:300, :145], "right.png": coins[155:300, 240:385]}
    for name, pixels in pictures.items():
        save(folder / name, pixels)
    server, address = command(folder)
    tab = visit(address)
    tab.edit("left.png", (145, 145))
    tab.stroke((35, 40), (52, 42))
    tab.stroke((30, 100), (60, 110))
    tab.wait()

    server.kill()
    server.wait()
    tab.stroke((74, 8), (74, 72), (5, 70), (140, 72), button="right")
    expect(tab["#saved"]).to_have_text("Not saved")
    server, address = command(folder, port=int(re.search(r":(\d+)/", address)[1]))
    visit(address).page.close()
    expect(tab["#saved"]).to_have_text("Saved")
    tab.page.reload()
    tab.shows("left.png")
    expect(tab["#status"]).to_have_text("Draft")
    assert (tab.is_marked(103, 40), tab.is_marked(130, 135)) == (True, False)

    tab.press("Enter")
    expect(tab["#status"]).to_contain_text("confident")
    tab.shows("right.png")
    tab.export("COCO")
    with tab.page.expect_download() as download:
        tab["#save-task"].click()

    out = folder / "fewseg-results"
    masks = {name: load(out / "masks" / name) for name in pictures}
    for name, pixels in pictures.items():
        assert iou(masks[name] == 1, pixels > 100) > 0.7
    np.testing.assert_array_equal(masks["left.png"], load(folder / "fewseg-labels/masks/left.png"))
    assert (out / "coco/annotations.json").is_file()
    fewseg.segment(folder, examples=folder / "fewseg-labels", out=tmp_path / "command")
    np.testing.assert_array_equal(masks["right.png"], load(tmp_path / "command/masks/right.png"))
    saved = fewseg.Segmenter.load(download.value.path())
    np.testing.assert_array_equal(masks["right.png"], saved.predict(pictures["right.png"]).labels)
    server.send_signal(signal.SIGINT)
    assert server.wait() == 0


def test_a_scan_fills_from_one_slice(command, visit, tmp_path):
    x, y, z = np.ogrid[:96, :48, :4]
    body = np.hypot((x - 48) / 44, (y - 24) / 21) < 1 + 0 * z
    organ = np.hypot(x - 62 - z, 2 * (y - 24)) < 15
    noise = np.random.default_rng(0).normal(0, 8, body.shape)
    voxels, affine = (np.where(body, 0, -1000) + 150 * organ + noise).astype(np.int16), np.diag([1.0, 2, 6, 1])
    nibabel.save(nibabel.Nifti1Image(voxels, affine), tmp_path / "ct.nii.gz")
    _, address = command(tmp_path)
    tab = visit(address)

    tab.edit("ct.nii.gz", (48, 96), aspect=2)
    expect(tab["#letters span"]).to_have_text(list("APRL"))
    soft = tab.colour(70, 24)[0]
    assert tab.colour(32, 24)[0] > soft + 50  # The organ is on the patient's right.
    with tab.page.expect_response(re.compile("picture.*low=-1350")):
        tab.page.get_by_role("button", name="Lung").click()
    tab.page.mouse.move(*tab.at(50, 10))
    tab.page.mouse.wheel(0, 100)
    expect(tab["#slice-text"]).to_have_text("Slice 2 of 4")
    tab.wait()
    assert tab.colour(70, 24)[0] > soft + 50
    tab.stroke((25, 24), (40, 24))
    tab.stroke((60, 12), (75, 24), (45, 40), (2, 45), button="right")
    tab.press("Enter")
    expect(tab["#status"]).to_have_text("Example")
    expect(tab["#activity"]).to_have_text("Predictions are up to date")
    tab["#slice"].fill("3")
    expect(tab["#status"]).to_have_text("Predicted")
    assert (tab.is_marked(31, 24), tab.is_marked(70, 24)) == (True, False)
    tab.export("3D Slicer")

    mask = nibabel.load(tmp_path / "fewseg-results/masks/ct.nii.gz")
    np.testing.assert_array_equal(mask.affine, affine)
    assert iou(np.asarray(mask.dataobj) == 1, organ) > 0.7
    assert (tmp_path / "fewseg-results/seg-nrrd/ct.seg.nrrd").is_file()
    with Client(address) as studio:
        assert studio.get(studio.item("ct.nii.gz")).json()["accepted"] == [1]
