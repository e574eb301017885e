"""`fewseg.segment` with one part of the default model taken out, for the suite's scorer:

python ../shared/suite/score.py --segment benchmarks.ablations:no_detail
"""

from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import torch

import fewseg
from fewseg.inference.scale import USUAL


def replacing(replacements):
    def segment(*arguments, **options):
        with ExitStack() as stack:
            for target, replacement in replacements.items():
                stack.enter_context(patch(f"fewseg.{target}", replacement))
            return fewseg.segment(*arguments, **options)

    return segment


no_unlabelled = partial(fewseg.segment, unlabelled="none")
no_poisson = replacing({"inference.unlabelled.cosine_similarity": lambda *_, dim: torch.ones(1)})
no_holdout = replacing({"inference.learning.hold_out": lambda *_: None})
no_anatomy = replacing({"inference.learning._anatomy": lambda *_: None})
no_detail = replacing({"nets.default.DefaultModel.candidates": staticmethod(lambda _: torch.empty(0))})
no_shortcuts = replacing({"inference.scale._MANY_CLASSES": torch.inf, "nets.default._NO_CHANCE": -torch.inf})
one_scale = replacing({"inference.learning.choose_scale": lambda *_: USUAL})
