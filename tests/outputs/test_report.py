import re

import numpy as np

from fewseg.outputs.measurements import Finding, Result
from fewseg.outputs.report import MAX_OVERLAYS, Report
from fewseg.types import ExampleSet, Image, LabelMap

EXAMPLES = ExampleSet((LabelMap("one.png", Image(np.eye(4)), np.eye(4, dtype=np.int8)),), {1: "liver"})


def result(name, confidence):
    return Result(name, "done", (Finding(1, "liver", 5, 0.1, None, 1234.5, 2, 0.9, confidence),), "overlay.jpg")


def page(folder, results, *, expected_iou=None):
    (folder / "overlay.jpg").write_bytes(b"jpeg")
    report = Report()
    for each in results:
        report.add(each)
    report.write(folder / "report.html", folder=folder, examples=EXAMPLES, expected_iou=expected_iou, facts={})
    return (folder / "report.html").read_text("utf-8")


def test_least_confident_first_with_failures_and_nothing_to_fetch(tmp_path):
    failed = Result("cut.png", "failed", message="cut.png: It is damaged.")
    results = [result("mine", None), result("sure", 1.0), failed, result("unsure", 0.55)]

    html = page(tmp_path, results, expected_iou=0.81)

    assert re.findall(r'data-name="(\w+)"', html) == ["unsure", "sure", "mine"]
    assert all(text in html for text in ("3 masks from 1 example", "1 failed", "It is damaged.", "81%", "1,234 mL"))
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', html))


def test_ten_thousand_inputs_make_a_page_of_bounded_size(tmp_path):
    results = [result(f"n{number}", 1 - number / 10_000) for number in range(10_000)]
    results += [Result(f"f{number}", "failed", message="damaged") for number in range(10_000)]

    html = page(tmp_path, results)

    assert re.findall(r'data-name="n(\d+)"', html) == [str(9_999 - rank) for rank in range(MAX_OVERLAYS)]
    assert "in 10,000 of 10,000" in html
    assert len(html) < 500_000
