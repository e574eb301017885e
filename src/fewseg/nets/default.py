"""The default model: guidance maps, their fusion, and detail."""

from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fewseg.nets.detail import Detail, detail_clues
from fewseg.nets.fusion import Fusion
from fewseg.nets.guidance import guidance_facts, guidance_maps
from fewseg.nets.guide import FILL, Guide
from fewseg.nets.views import View

WEIGHTS = Path(str(files("fewseg.nets") / "weights" / "default.safetensors"))
_LENIENCE = 0.3
"""Added to every logit: the cut that gives the best IoU lies below a probability of one half."""
_SURELY_PRESENT = 2.0
"""Below this logit of presence, the whole mask is held back by the difference."""
_ALWAYS_REVISED = 4
_NO_CHANCE = -3.5
"""Beyond the likeliest few classes, one whose first draft stays below this logit keeps that draft."""
_DETAILED_AT_ONCE = 150_000
"""Pixels of all classes together. Larger maps come fresh from the system each time, which costs as much as the work."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that the examples say about one view, before any learned network has weighed it."""

    view: View
    maps: Tensor
    facts: Tensor
    pixel_centre: Tensor
    pixel_logits: Tensor

    @classmethod
    def gather(cls, guide: Guide, view: View) -> "Evidence":
        logits = guide.pixels(view.pixels)
        return cls(view, guidance_maps(guide, view, logits), guidance_facts(guide, view), guide.pixels.centre, logits)


@dataclass(frozen=True, eq=False)
class Scores:
    """Logits of each class against all else: (classes, H, W) for the working pixels, (classes,) for the picture."""

    pixels: Tensor
    presence: Tensor


class DefaultModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fusion = Fusion()
        self.detail = Detail()

    @classmethod
    def load(cls, path: Path = WEIGHTS) -> "DefaultModel":
        model = cls()
        model.load_state_dict(load_file(path))
        return model.eval().requires_grad_(False)

    def coarse(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """(classes, 2, h, w) logits of cover and touch, and (classes,) of presence."""
        features = self.fusion.features(evidence.maps, evidence.facts)
        draft = self.fusion.first_draft(features)
        coarse, presence = draft.repeat(1, 2, 1, 1), draft.amax((1, 2, 3))
        chances = presence - evidence.facts[:, FILL].log()  # A thin class covers little of a patch even where it is.
        revised = (chances > _NO_CHANCE).index_fill_(0, chances.argsort(descending=True)[:_ALWAYS_REVISED], True)
        result = self.fusion.revise(features[revised], evidence.view.centred[None, 1:])
        coarse[revised], presence[revised] = torch.cat([result.cover, result.touch], 1), result.presence
        return coarse, presence

    @staticmethod
    def candidates(coarse: Tensor) -> Tensor:
        """Indices of the classes that have any chance, and so are worth the detail network's time."""
        return (coarse.amax((1, 2, 3)) > -2).nonzero()[:, 0]

    def clues(self, evidence: Evidence, coarse: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """The detail network's two inputs, for the classes at these indices."""
        maps, checks = detail_clues(
            evidence.view, coarse[classes], evidence.pixel_logits[classes], evidence.pixel_centre
        )
        facts = self.fusion.scale_facts(evidence.facts[classes])
        return maps, torch.cat([facts, 2 * checks], 1)

    def forward(self, guide: Guide, view: View) -> Scores:
        """Takes and gives tensors on the CPU, and works on the device that the weights are on."""
        if (device := self.fusion.centre.device) != view.device:
            guide, view = guide.on(device), replace(view, device=device)
        evidence = Evidence.gather(guide, view)
        coarse, presence = self.coarse(evidence)
        pixels = nn.functional.interpolate(coarse[:, :1], view.rgb.shape[:2], mode="bilinear")[:, 0]
        candidates = self.candidates(coarse)
        for classes in candidates.split(max(1, _DETAILED_AT_ONCE // pixels[0].numel())) if len(candidates) else ():
            pixels[classes] = self.detail(*self.clues(evidence, coarse, classes))[:, 0]
        pixels = pixels + (_LENIENCE + (presence - _SURELY_PRESENT).clamp(-6, 0))[:, None, None]
        return Scores(pixels.cpu(), presence.cpu())
