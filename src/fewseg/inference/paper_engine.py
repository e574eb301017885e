"""A checkpoint of a paper's network behind the same interface as the default model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, cast

import torch
from torch import Tensor

from fewseg.inference.cache import FeatureCache
from fewseg.inference.decide import Judge, sensitivity_shift
from fewseg.inference.digests import digest
from fewseg.inference.packing import pack, unpack
from fewseg.inference.shots import choose_sheets, shown_labels
from fewseg.inference.stacks import Cut, is_ct
from fewseg.inference.trained import Trained
from fewseg.inference.unlabelled import sample_pictures
from fewseg.nets.checkpoint import Checkpoint
from fewseg.nets.episodic import EpisodicNetwork
from fewseg.nets.runtimes import choose_device
from fewseg.ops.display import standard_greys, to_rgb
from fewseg.ops.slices import upright
from fewseg.types import Array, ExampleSet, Image, LabelMap, Picture, Prediction, Volume

_LOGIC = 1
_MOST_SHOTS = 6
"""Poisson learning's graph grows with the square of this."""


@dataclass(frozen=True, eq=False)
class PaperFit:
    classes: Mapping[int, str]
    judge: Judge
    cut: Cut
    guide: Any
    expected_iou: None = None

    def to_arrays(self) -> dict[str, Array]:
        return pack(self.judge, "judge") | pack(self.cut, "cut") | pack(self.guide, "guide")


class PaperEngine:
    """Each picture or slice is seen whole, at the size that the network was trained for."""

    def __init__(self, checkpoint: Checkpoint, *, device: str, cache: bool) -> None:
        self._checkpoint = checkpoint
        self._device = choose_device(device)
        network = cast(EpisodicNetwork[Any], checkpoint.load())
        self._trained = Trained(network, self._device, FeatureCache() if cache else None)

    @cached_property
    def fingerprint(self) -> str:
        return digest(_LOGIC, self._checkpoint.path, self._trained.network.trunk.signature)

    def describe(self) -> dict[str, str]:
        weights = f"{self._checkpoint.card.network.name} from {self._checkpoint.folder.name}"
        return {"weights": weights, "runtime": f"torch {self._device.type}", "precision": "f32"}

    def fit(self, examples: ExampleSet, unlabelled: Sequence[Callable[[], Picture]] = ()) -> PaperFit:
        """A seeded few of the unlabelled pictures, or their middle slices, are the auxiliary set."""
        trained = self._trained
        cut = Cut.of([(item.picture, item.labels) for item in examples.items if isinstance(item.picture, Volume)])
        sheets = choose_sheets([flat for item in examples.items for flat in _flat(item, cut)], cut, most=_MOST_SHOTS)
        labels = shown_labels(sheets, examples)
        judge = Judge(tuple(sorted(labels - {0})), 0 in labels)

        def middle(picture: Picture) -> Tensor:
            planes = picture.pixels[None] if isinstance(picture, Image) else _slices(picture, cut.axis(picture))
            return trained.features(to_rgb(planes[len(planes) // 2]))

        others = islice(sample_pictures(unlabelled, middle), trained.network.auxiliary * len(judge.ids))
        support = [trained.features(to_rgb(sheet.plane.pixels)) for sheet in sheets]
        guide = trained.learn(support, [sheet.labels for sheet in sheets], judge.ids, [each for _, each in others])
        return PaperFit(examples.classes, judge, cut, guide)

    def restore(self, arrays: Mapping[str, Array], classes: Mapping[int, str]) -> PaperFit:
        guide = unpack(self._trained.network.guide_type, arrays, "guide", device=self._device)
        return PaperFit(classes, unpack(Judge, arrays, "judge"), unpack(Cut, arrays, "cut"), guide)

    def predict(self, fit: PaperFit, picture: Picture, *, sensitivity: float = 0.5) -> Prediction:
        labels, confidence = fit.judge.blank(picture.shape)
        if isinstance(picture, Image):
            stacks = [each[None] for each in (picture.pixels, labels, confidence)]
        else:
            axis = fit.cut.axis(picture)
            stacks = [_slices(picture, axis), upright(labels, picture, axis), upright(confidence, picture, axis)]
        peaks = []
        for pixels, *painted in zip(*stacks, strict=True):
            logits = self._trained.logits(fit.guide, self._trained.features(to_rgb(pixels)))
            fit.judge.paint([logits + sensitivity_shift(sensitivity)], logits.shape[1], *painted)
            peaks.append(logits.amax((1, 2)))
        return Prediction(labels, confidence, fit.judge.presence(torch.stack(peaks), fit.classes))


def _slices(volume: Volume, axis: int) -> Array:
    """Upright slices, with a grey scan's values as in training."""
    voxels = upright(volume.voxels, volume, axis)
    return standard_greys(voxels, ct=is_ct(volume)) if voxels.ndim == 3 else voxels


def _flat(item: LabelMap, cut: Cut) -> Iterator[LabelMap]:
    """A photo itself, or a scan's labelled slices."""
    if isinstance(item.picture, Image):
        yield item
        return
    axis = cut.axis(item.picture, item.labels)
    for pixels, labels in zip(_slices(item.picture, axis), upright(item.labels, item.picture, axis), strict=True):
        if labels.max() >= 0:
            yield LabelMap(item.name, Image(pixels), labels)
