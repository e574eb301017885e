"""The default model's two phases: the fusion network, then the detail network on what that one makes."""

import itertools
import logging
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from lightning_fabric import Fabric
from numpy.random import default_rng
from torch import Tensor

from fewseg.errors import InputError
from fewseg.inference.cache import cache_folder
from fewseg.nets.default import DefaultModel
from fewseg.nets.encoder import Encoder
from fewseg.research.config import Config
from fewseg.research.data.items import Pool, Split
from fewseg.research.default.corpus import build_corpus
from fewseg.research.default.detail import collect_crops, detail_loss, draw_crops
from fewseg.research.default.episodes import Episodes
from fewseg.research.default.fusion import collect_samples, fusion_batches, fusion_loss
from fewseg.research.default.muon import Muon
from fewseg.research.default.scenes.coco import Coco
from fewseg.research.loop import Draw, Phase

VOC_CLASSES = frozenset(
    "airplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,motorcycle,person,"  # noqa: SIM905
    "potted plant,sheep,couch,train,tv".split(",")
)
_STREAMS = list(itertools.product(range(2), range(8)))
_SAMPLES_A_STREAM = 1000
_CROPS = 9000
_DETAIL_RATE = 4 / 3
_WARM_UP = 40
_CLIP = 2.0

_log = logging.getLogger(__name__)


def taught(split: Split, config: Config) -> Pool:
    """What training may see: the fold's training side, or all photos without the classes of PASCAL VOC."""
    if config.train.withhold == "fold":
        return split.train
    if missing := VOC_CLASSES - set(split.names.values()):
        raise InputError(f"The data lacks COCO's names for {', '.join(sorted(missing))}. Give it a classes.json.")
    return replace(split.train, classes=tuple(each for each, name in split.names.items() if name not in VOC_CLASSES))


def default_phases(
    model: DefaultModel, pool: Pool, config: Config, fabric: Fabric, *, corpus: Path, seed: int, steps: int | None
) -> list[Phase[tuple[Tensor, ...]]]:
    """`corpus` is a folder for the encoded scenes. A schedule shorter than the config's draws fewer, too."""
    settings = config.train
    steps = steps or settings.steps
    shortened = min(1, steps / settings.steps)
    share, photos = shortened * settings.corpus, round(shortened * settings.photos)

    @cache
    def episodes() -> Episodes:
        if fabric.is_global_zero:
            _log.info("Drawing and encoding the corpus.")
            encoder = Encoder(device=str(fabric.device), folder=cache_folder() / "compiled")
            build_corpus(Coco(pool), encoder, corpus, seed=seed, share=share, photos=photos)
        fabric.barrier()
        return Episodes(corpus)

    def samples() -> Draw[tuple[Tensor, ...]]:
        streams, count = (default_rng([seed, *stream]) for stream in _STREAMS), max(1, round(share * _SAMPLES_A_STREAM))
        drawn = [sample for rng in streams for sample in collect_samples(episodes(), rng, count)]
        return fusion_batches(model.fusion, episodes(), drawn)

    def crops() -> Draw[tuple[Tensor, ...]]:
        return partial(draw_crops, collect_crops(model, episodes(), default_rng(seed), max(1, round(share * _CROPS))))

    first = round(settings.first_phase * steps)
    parts = (
        ("fusion", first, model.fusion, settings.rate, samples, fusion_loss),
        ("detail", steps - first, model.detail, settings.rate * _DETAIL_RATE, crops, detail_loss),
    )
    return [
        Phase(name, count, module, Muon(module, rate), prepare, loss, partial(_ramp, steps=count), _CLIP)
        for name, count, module, rate, prepare, loss in parts
    ]


def _ramp(step: int, *, steps: int) -> float:
    return min((step + 1) / _WARM_UP, 1 - step / steps)
