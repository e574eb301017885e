"""A stand-in for the `MODULES` of the model that labels each pixel by the nearest mean brightness."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fewseg.types import Image, Prediction

MODULES = ("fewseg.inference.engine",)


def brightness(picture):
    values = picture.pixels if isinstance(picture, Image) else picture.voxels
    return values if values.shape == picture.shape else values[..., 0]


@dataclass
class Fit:
    classes: dict
    means: np.ndarray
    expected_iou = 0.87

    def to_arrays(self):
        return {"means": self.means}


class Engine:
    version = "fake-1"
    fits: ClassVar = []
    """The number of unlabelled pictures that each fit was offered."""
    predictions = 0

    def __init__(self, *, quality="fast", weights=None, device="auto", cache=True):
        self.fingerprint = f"{self.version}-{quality}"

    def describe(self):
        return {"weights": "none"}

    def download(self):
        pass

    def fit(self, examples, unlabelled=()):
        self.fits.append(len(unlabelled))
        values = np.concatenate([brightness(item.picture).ravel() for item in examples.items])
        labels = np.concatenate([item.labels.ravel() for item in examples.items])
        return Fit(examples.classes, np.array([values[labels == key].mean() for key in (0, *examples.classes)]))

    def restore(self, arrays, classes):
        return Fit(classes, arrays["means"])

    def predict(self, fit, picture, *, sensitivity=0.5):
        Engine.predictions += 1
        distances = np.abs(brightness(picture)[..., None] - fit.means)
        distances[..., 0] *= sensitivity / (1 - sensitivity)
        labels = np.array([0, *fit.classes], np.uint8)[distances.argmin(-1)]
        confidence = (1 - distances.min(-1) / distances.sum(-1)).astype(np.float16)
        presence = {name: 0.9 if (labels == key).any() else 0.2 for key, name in fit.classes.items()}
        return Prediction(labels, confidence, presence)

    def suggest(self, pictures, n):
        return sorted(range(len(pictures)), key=lambda index: -brightness(pictures[index]()).mean())[:n]
