"""The studio as its user meets it: the real command, and its page in Chromium.

A stroke's time runs from the release of the button to the frame that shows the model's new mask. A refresh's runs
from the request that accepts a true mask until every prediction is new.
"""

import os
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx
import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.speed.bench import FEWSEG, Bench, Cost, FailedError, wait_for
from benchmarks.speed.inputs import Pair, copy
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
                raise FailedError(problem)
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

    def stroke_seconds(self, keys: list[str]) -> float:
        """The median."""
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1400, "height": 860})
            page.goto(self.address)
            return statistics.median(lap for key in keys for lap in strokes(page, key)) / 1000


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


def session(bench: Bench, pairs: list[Pair], *, strokes: bool) -> dict[str, Cost]:
    """Open a folder of these photos, and accept the true masks of the first few in turn."""
    folder, seconds = copy(pairs, bench.new()) / "images", {}
    command = [*FEWSEG, "studio", folder, "--port", "0", "--no-browser", "--device", "cpu", "--quality", bench.quality]
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, env=bench.environment, **pipes) as server:
        try:
            studio = Studio(server.stdout.readline().strip())
            seconds["Open, cached"] = studio.rest() - start
            keys = list(studio.cards)
            if strokes:
                seconds["Stroke to mask, without examples"] = studio.stroke_seconds(keys[5:7])
            for count, (key, mask) in enumerate(zip(keys[:5], sorted(mask for _, mask in pairs), strict=False), 1):
                laps = zip(("the fit", "the visible", "all"), studio.refresh_seconds(key, mask), strict=True)
                seconds |= {f"Accept example {count}, to {end}": lap for end, lap in laps if count in (1, 5)}
            if strokes:
                seconds["Stroke to mask, correcting"] = studio.stroke_seconds(keys[7:9])
        finally:
            os.kill(server.pid, signal.SIGTERM)
            peak = wait_for(server)
    return {what: Cost(each, peak) for what, each in seconds.items()}
