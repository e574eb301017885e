"""`report.html`: one self-contained page, of bounded size however many inputs there are."""

import base64
import bisect
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewseg.formats.palette import class_colour
from fewseg.outputs.measurements import Result
from fewseg.outputs.overlays import draw_overlay, encode_jpeg
from fewseg.outputs.tables import open_text
from fewseg.types import ExampleSet

MAX_OVERLAYS = 300
_MAX_FAILURES = 200
_MAX_EXAMPLES = 12
_BARS = 20


@dataclass
class Report:
    """Gathers what the page shows, a result at a time.

    Attributes:
        shown: The least confident results, in order.
        found: Class id to the number of inputs that hold it.
        bars: A histogram of the inputs' confidence.
    """

    masks: int = 0
    failed: int = 0
    shown: list[Result] = field(default_factory=list)
    failures: list[Result] = field(default_factory=list)
    found: Counter[int] = field(default_factory=Counter)
    regions: Counter[int] = field(default_factory=Counter)
    bars: list[int] = field(default_factory=lambda: [0] * _BARS)

    def add(self, result: Result) -> None:
        if result.message:
            self.failed += 1
            self.failures.append(result)
            del self.failures[_MAX_FAILURES:]
        if result.status == "failed":
            return
        self.masks += 1
        for finding in result.findings:
            self.found[finding.class_id] += finding.pixels > 0
            self.regions[finding.class_id] += finding.regions
        if result.confidence is not None:
            self.bars[min(int(result.confidence * _BARS), _BARS - 1)] += 1
        bisect.insort(self.shown, result, key=lambda each: math.inf if each.confidence is None else each.confidence)
        del self.shown[MAX_OVERLAYS:]

    def write(
        self, path: Path, *, folder: Path, examples: ExampleSet, expected_iou: float | None, facts: Mapping[str, object]
    ) -> None:
        """Write the page. The results' overlays lie in `folder`; `facts` go in the page's foot."""
        environment = Environment(
            loader=PackageLoader("fewseg.outputs", ""),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        page = environment.get_template("report.html").generate(
            report=self,
            examples=examples,
            shown_examples=examples.items[:_MAX_EXAMPLES],
            expected_iou=expected_iou,
            facts=facts,
            colour=lambda class_id: f"#{bytes(class_colour(class_id)).hex()}",
            overlay_of=lambda result: _data_url((folder / result.overlay).read_bytes()),
            drawing_of=lambda item: _data_url(encode_jpeg(draw_overlay(item.picture, item.labels, examples.classes))),
        )
        with open_text(path, "w") as stream:
            stream.writelines(page)


def _data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
