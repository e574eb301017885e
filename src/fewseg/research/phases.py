"""How the papers' networks train: MLFCG in one phase, and PoissonSeg without Poisson learning and then with it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from lightning_fabric import Fabric
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

from fewseg.inference.cache import FeatureCache
from fewseg.inference.trained import TrunkReader
from fewseg.nets.episodic import EpisodicNetwork, Exercise
from fewseg.nets.mlfcg import Mlfcg
from fewseg.nets.poissonseg import PoissonSeg
from fewseg.research.config import Config, TrainSettings
from fewseg.research.data.items import Pool
from fewseg.research.exercises import Exercises
from fewseg.research.loop import Phase

_CLIP = 5.0
_STARTING_PICTURES = 64
_MOST_WORKERS = 8


def paper_phases(
    network: EpisodicNetwork[Any], pool: Pool, config: Config, fabric: Fabric, *, steps: int | None, cache: bool
) -> list[Phase[Sequence[Exercise]]]:
    settings = config.train
    reader = TrunkReader(network.trunk, FeatureCache() if cache else None) if settings.bank else None
    exercises = Exercises(pool, network.size, network.auxiliary, config.augment, settings, reader)
    steps = steps or (-(-settings.epochs * len(exercises) // settings.batch) if settings.epochs else settings.steps)
    workers = (
        0 if reader or fabric.device.type == "cpu" else min(_MOST_WORKERS, (os.cpu_count() or 1) // fabric.world_size)
    )

    def phase(name: str, count: int, *, spreading: bool) -> Phase[Sequence[Exercise]]:
        def prepare() -> Exercises:
            if isinstance(network, PoissonSeg):
                network.spreading = spreading and network.settings.poisson
            return exercises if spreading else replace(exercises, auxiliary=0)

        schedule = partial(_poly, steps=count, power=settings.power)
        return Phase(name, count, network, _optimiser(network, settings), prepare, _loss, schedule, _CLIP, workers)

    if isinstance(network, Mlfcg):
        pictures = exercises.sample(_STARTING_PICTURES)
        features = pictures if reader else map(TrunkReader(network.trunk, None), pictures)
        network.start_from(torch.cat([each[:, ::2, ::2].flatten(1).T for each in features]).float())
        return [phase("train", steps, spreading=False)]
    first = min(round(settings.first_phase * steps), steps - 1)
    return [phase("pretraining", first, spreading=False), phase("online", steps - first, spreading=True)]


def _loss(network: nn.Module, batch: Sequence[Exercise]) -> Tensor:
    loss: Tensor = network(batch)
    return loss


def _poly(step: int, *, steps: int, power: float) -> float:
    return float((1 - step / steps) ** power)


def _optimiser(network: nn.Module, settings: TrainSettings) -> Optimizer:
    """The layers that start from pretrained weights learn at `encoder_rate` times the rate of the others."""
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    backbone = [trained.pop(name) for name in list(trained) if name.startswith("encoder.")]
    groups: list[dict[str, Any]] = [
        {"params": list(trained.values())},
        {"params": backbone, "lr": settings.rate * settings.encoder_rate},
    ]
    if settings.optimiser == "sgd":
        return SGD(groups, settings.rate, settings.momentum, weight_decay=settings.weight_decay)
    return AdamW(groups, settings.rate, (settings.momentum, 0.999), weight_decay=settings.weight_decay)
