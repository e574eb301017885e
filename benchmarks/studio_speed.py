"""Time the studio as its user meets it: the real command, and its page in Chromium. Run this on an idle machine.

The data set has `images/` and true `masks/`. Its first images are copied to a folder, and encoded before any timing.

A stroke's time runs from the release of the button to the frame that shows the model's new mask. A refresh's runs
from the request that accepts a true mask until every prediction is new.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from speed import cpu_name

from fewseg.formats.sources import Source, find_sources
from fewseg.studio.runs import to_runs

VISIBLE = 18
STROKES = 4
POLL_SECONDS = 0.2

STOPWATCH = """() => {
    const stage = document.getElementById("stage");
    window.lap = new Promise((done) => addEventListener("pointerup", ({timeStamp}) => {
        new MutationObserver((_, observer) => {
            if (stage.ariaBusy === "true") return;
            observer.disconnect();
            requestAnimationFrame(() => done(performance.now() - timeStamp));
        }).observe(stage, {attributeFilter: ["aria-busy"]});
    }, {once: true, capture: true}));
}"""


class Studio:
    def __init__(self, address: str) -> None:
        self.address, url = address, httpx.URL(address)
        self.client = httpx.Client(base_url=url.copy_with(query=None), params=url.params, timeout=None, trust_env=False)
        self.state: dict = {"session": "", "revision": 0}
        self.cards: dict[str, dict] = {}

    def wait(self, condition: Callable[[], bool]) -> float:
        """The time at which the condition was first seen to hold, with the first cards in view."""
        while True:
            seen = {key: self.state[key] for key in ("session", "revision")}
            self.state = self.client.post("/api/sync", json=seen | {"visible": list(self.cards)[:VISIBLE]}).json()
            self.cards |= {card["id"]: card for card in self.state["cards"]}
            if problem := self.state["progress"]["problem"]:
                sys.exit(problem)
            if condition():
                return time.perf_counter()
            time.sleep(POLL_SECONDS)

    def rest(self) -> float:
        return self.wait(lambda: self.state["progress"]["phase"] == "ready")

    def refresh_seconds(self, key: str, mask: Path) -> list[float]:
        """Until the fit, until the visible predictions, and until all."""
        path, before = f"/api/items/{key}/0/labels", self.state["generation"]
        with Image.open(mask) as image:
            runs = to_runs(np.asarray(image))
        layers = self.client.get(path).json() | {"labels": runs, "accepted": runs}
        start = time.perf_counter()
        self.client.put(path, json=layers).raise_for_status()
        fitted = self.wait(lambda: self.state["generation"] > before)
        visible = self.wait(lambda: all(card["generation"] > before for card in list(self.cards.values())[:VISIBLE]))
        return [moment - start for moment in (fitted, visible, self.rest())]

    def stroke_milliseconds(self, keys: list[str]) -> list[float]:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1400, "height": 860})
            page.goto(self.address)
            return [lap for key in keys for lap in strokes(page, key)]


def strokes(page: Page, key: str) -> Iterator[float]:
    """In turn across the middle of the image, and as background near its top."""
    page.locator(f'#grid a[href="#{key}"]').click()
    page.wait_for_selector("#stage[aria-busy=false]")
    box = page.locator("#stage").bounding_box()
    for number in range(STROKES):
        button, height = ("right", 0.2) if number % 2 else ("left", 0.5)
        x, y = box["x"] + box["width"] / 2, box["y"] + height * box["height"] + 12 * number
        page.evaluate(STOPWATCH)
        page.mouse.move(x - 60, y)
        page.mouse.down(button=button)
        page.mouse.move(x + 60, y, steps=12)
        page.mouse.up(button=button)
        yield page.evaluate("() => window.lap")
    page.keyboard.press("g")


@contextmanager
def running(sources: list[Source]) -> Iterator[Studio]:
    with tempfile.TemporaryDirectory() as folder:
        for source in sources:
            shutil.copy(source.paths[0], folder)
        command = [sys.executable, "-m", "fewseg", "studio", folder, "--port", "0", "--no-browser", "--device", "cpu"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                yield Studio(server.stdout.readline().strip())
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="with one class, whose id is 1")
    parser.add_argument("--count", type=int, default=100, help="default: %(default)s")
    arguments = parser.parse_args()
    sources = find_sources([arguments.data / "images"])[: arguments.count]

    def report(name: str, laps: list[float]) -> None:
        print(f"{name}: median {statistics.median(laps):.0f} ms, slowest {max(laps):.0f} ms of {len(laps)}", flush=True)

    print(f"CPU: {cpu_name()}")
    with running(sources) as studio:
        studio.rest()
        keys = list(studio.cards)
        report("Stroke to mask, without examples", studio.stroke_milliseconds(keys[5:9]))
        for count, (key, source) in enumerate(zip(keys[:5], sources, strict=False), start=1):
            fit, visible, whole = studio.refresh_seconds(key, arguments.data / "masks" / f"{source.stem}.png")
            print(f"Example {count}: fit at {fit:.1f} s, {VISIBLE} visible at {visible:.1f} s, all at {whole:.1f} s")
        report("Stroke to mask, correcting a prediction", studio.stroke_milliseconds(keys[9:13]))


if __name__ == "__main__":
    main()
