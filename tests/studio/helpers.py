"""Two ways to use a studio, by its requests and by its page, and a stand-in for its model."""

import errno
import time
from typing import ClassVar

import httpx
import numpy as np
from playwright.sync_api import expect

from fewseg.studio.runs import from_runs, to_runs
from tests import fake_engine

TOKEN = "secret"
PATIENCE = 120
"""Seconds after which a wait counts as a hang."""


def untouched(shape=(32, 48)):
    return np.full(shape, 255, np.uint8)


def full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def until(condition):
    """The condition's value, once it is true."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


class FakeModel:
    """Predicts with the fake engine. Strokes are laid over that, or over background, and spread nowhere."""

    predicted: ClassVar = []
    """How many bright pixels each picture had, in the order of their predictions."""
    side_by_side = 3

    def __init__(self, options, pause):
        self.fit, self._names, self._pause = None, [], pause

    def encode(self, name, picture):
        self._names.append(name)

    def suggest(self, count):
        return self._names[:count]

    def learn(self, examples, unlabelled):
        self.fit = fake_engine.Engine().fit(examples)

    def forget(self):
        self.fit = None

    def predict(self, picture):
        self._pause()
        self.predicted.append(int((fake_engine.brightness(picture) > 100).sum()))
        return fake_engine.Engine().predict(self.fit, picture)

    def prepare(self, slices, index):
        pass

    def propose(self, slices, index, strokes, whole):
        guess = (
            slices.upright(fake_engine.Engine().predict(self.fit, slices.picture).labels)[index] if self.fit else None
        )
        return guess if strokes is None else np.where(strokes < 0, 0 if guess is None else guess, strokes)


class Client(httpx.Client):
    """Makes the page's requests, with pictures by name."""

    def __init__(self, address):
        url = httpx.URL(address)
        super().__init__(base_url=url.copy_with(query=None), params=url.params, trust_env=False, timeout=PATIENCE)
        self.address = address

    def sync(self, **news):
        return self.post("/api/sync", json={"session": "", "revision": 0, "visible": [], **news}).json()

    def settled(self, **news):
        """The state once the background work is done."""
        return until(lambda: (state := self.sync(**news))["progress"]["phase"] in ("ready", "failed") and state)

    def cards(self):
        return {card["name"]: card for card in self.sync()["cards"]}

    def classes(self):
        return {each["id"]: each["name"] for each in self.sync()["classes"]}

    def item(self, name):
        return f"/api/items/{self.cards()[name]['id']}"

    def labels(self, name, index=0, *, layer="labels"):
        item = self.item(name)
        size = self.get(item).json()
        return from_runs(self.get(f"{item}/{index}/labels").json()[layer], (size["height"], size["width"]), range(256))

    def draw(self, name, labels, index=0, *, accept=False, **changes):
        path = f"{self.item(name)}/{index}/labels"
        layers = self.get(path).json() | dict.fromkeys(["labels", *["accepted"] * accept], to_runs(labels))
        return self.put(path, json=layers | changes)

    def accept(self, name, labels, index=0):
        self.draw(name, labels, index, accept=True).raise_for_status()

    def export(self, *formats, overwrite=False):
        self.post("/api/export", json={"formats": formats, "overwrite": overwrite}).raise_for_status()
        return until(lambda: (run := self.sync()["export"])["phase"] != "running" and run)


class Tab:
    """Uses the page as a person does. Places on a plane are (column, row), for a plane fitted to the stage."""

    def __init__(self, page):
        self.page = page
        self._shape = self._aspect = None

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def edit(self, name, shape=(32, 48), *, aspect=1):
        self._shape, self._aspect = shape, aspect
        self["#grid .card"].filter(has=self.page.get_by_text(name, exact=True)).click()
        self.shows(name)

    def shows(self, name):
        expect(self["#name"]).to_have_text(name)
        self.wait()

    def wait(self):
        """Until the model has answered, and every edit is saved."""
        expect(self["#stage"]).to_have_attribute("aria-busy", "false")
        expect(self["#saved"]).not_to_have_text("Saving…")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def at(self, column, row):
        box, (height, width) = self["#stage"].bounding_box(), self._shape
        scale = min((box["width"] - 48) / width, (box["height"] - 48) / (height * self._aspect))
        return (
            box["x"] + box["width"] / 2 + (column - width / 2) * scale,
            box["y"] + box["height"] / 2 + (row - height / 2) * scale * self._aspect,
        )

    def stroke(self, first, *others, button="left"):
        self.page.mouse.move(*self.at(*first))
        self.page.mouse.down(button=button)
        for place in others:
            self.page.mouse.move(*self.at(*place))
        self.page.mouse.up(button=button)

    def colour(self, column, row):
        """What the stage shows there, after its next frame."""
        script = """async ([x, y]) => {
            await new Promise(requestAnimationFrame);
            const canvas = document.getElementById("canvas"), box = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data.slice(0, 3)];
        }"""
        return self.page.evaluate(script, list(self.at(column, row)))

    def is_marked(self, column, row):
        """Whether a grey picture is tinted there."""
        return np.ptp(self.colour(column, row)) > 20

    def export(self, *formats):
        self["#show-export"].click()
        for format in formats:
            self.page.get_by_label(format).check()
        self["#start-export"].click()
        expect(self["#export-text"]).to_contain_text("Exported")
