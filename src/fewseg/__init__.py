"""Label a few images; get masks for all the rest."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewseg.errors import InputError
    from fewseg.inference.runner import Summary, segment
    from fewseg.inference.segmenter import Segmenter
    from fewseg.types import Example, Image, Prediction, Volume

__all__ = ["Example", "Image", "InputError", "Prediction", "Segmenter", "Summary", "Volume", "segment"]

_MODULES = {
    "Example": "types",
    "Image": "types",
    "InputError": "errors",
    "Prediction": "types",
    "Segmenter": "inference.segmenter",
    "Summary": "inference.runner",
    "Volume": "types",
    "segment": "inference.runner",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        """Import each public name on first use, so that `fewseg --help` pays for none."""
        if name not in _MODULES:
            raise AttributeError(f"module 'fewseg' has no attribute {name!r}")
        return getattr(import_module(f"fewseg.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
