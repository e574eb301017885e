"""The one training loop. Each step depends only on the seed, its number and the state, so a run resumes exactly."""

import gc
import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from lightning_fabric import Fabric
from lightning_fabric.loggers.tensorboard import TensorBoardLogger
from numpy.random import Generator, default_rng
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader, Dataset

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.nets.checkpoint import restore_weights, trained_weights

STATE = "state.safetensors"

_SECONDS_BETWEEN_SAVES = 30
_REPORTS = 20

Batch = TypeVar("Batch")
Each = TypeVar("Each")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """One process's part of each batch."""

    rank: int = 0
    processes: int = 1

    def of(self, batch: Sequence[Each]) -> list[Each]:
        """Every process gets as many items, so a batch that does not divide repeats its first."""
        places = range(self.rank, len(batch) + -len(batch) % self.processes, self.processes)
        return [batch[place % len(batch)] for place in places]


Draw = Callable[[Generator, Part], Batch]


@dataclass(frozen=True)
class Phase(Generic[Batch]):
    """A stretch of training.

    Attributes:
        module: The part of the network that it trains.
        prepare: Called when the phase begins or resumes. It gives the function that draws a batch from a generator.
        loss: Of a batch, through the module as Fabric wraps it.
        schedule: What to multiply the learning rates by at a step of this phase.
        workers: Processes that draw batches ahead.
    """

    name: str
    steps: int
    module: nn.Module
    optimiser: Optimizer
    prepare: Callable[[], Draw[Batch]]
    loss: Callable[[nn.Module, Batch], Tensor]
    schedule: Callable[[int], float]
    clip: float
    workers: int = 0


@dataclass(frozen=True)
class _Batches(Dataset[Batch]):
    draw: Draw[Batch]
    seed: int
    part: Part

    def __getitem__(self, step: int) -> Batch:
        return self.draw(default_rng([self.seed, step]), self.part)


@dataclass
class Loop:
    """Trains `network` in `out`. A state there is taken up again if it comes from the same `recipe`."""

    fabric: Fabric
    network: nn.Module
    out: Path
    seed: int
    recipe: dict[str, Any]

    def run(self, phases: Sequence[Phase[Any]]) -> None:
        done, moments = self._restore()
        logger = TensorBoardLogger(self.out, name="", version="logs", purge_step=done + 1)
        first, total = 0, sum(phase.steps for phase in phases)
        for phase in phases:
            if left := range(max(done, first), first + phase.steps):
                self._run_phase(phase, logger, left, total, moments if done > first else {})
                gc.collect()  # The phase's DDP wrapper must let go of the weights before the next takes them.
            first += phase.steps
        logger.finalize("success")

    def _run_phase(
        self, phase: Phase[Batch], logger: TensorBoardLogger, steps: range, total: int, moments: dict[int, Any]
    ) -> None:
        fabric = self.fabric
        batches = _Batches(phase.prepare(), self.seed, Part(fabric.global_rank, fabric.world_size))
        rates = [group["lr"] for group in phase.optimiser.param_groups]
        module, optimiser = fabric.setup(phase.module.train(), phase.optimiser)
        optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
        loader = DataLoader(batches, batch_size=None, sampler=steps, num_workers=phase.workers, collate_fn=_same)
        saved, losses = time.monotonic(), []
        for step, batch in zip(steps, loader, strict=True):
            torch.manual_seed(default_rng([self.seed, step, 1 + fabric.global_rank]).integers(2**63))
            factor = phase.schedule(step - steps.stop + phase.steps)
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * factor
            optimiser.zero_grad()
            loss = phase.loss(module, fabric.to_device(batch))
            fabric.backward(loss)
            fabric.clip_gradients(module, optimiser, max_norm=phase.clip, error_if_nonfinite=False)
            optimiser.step()

            mean = torch.as_tensor(fabric.all_reduce(loss.detach()))
            if not mean.isfinite():
                raise InputError(
                    f"The loss is {mean} at step {step + 1}. Lower the config's rate, and use a new --out."
                )
            losses.append(float(mean))
            logger.log_metrics({f"{phase.name}/loss": losses[-1], f"{phase.name}/rate": rates[0] * factor}, step + 1)
            if fabric.is_global_zero and (step + 1) % -(-total // _REPORTS) == 0:
                _log.info("Step %d of %d (%s): loss %.4f", step + 1, total, phase.name, sum(losses) / len(losses))
                losses.clear()
            if fabric.is_global_zero and (step == steps[-1] or time.monotonic() > saved + _SECONDS_BETWEEN_SAVES):
                logger.save()
                self._save(step + 1, phase.optimiser)
                saved = time.monotonic()
        phase.module.cpu()

    def _save(self, done: int, optimiser: Optimizer) -> None:
        tensors = {f"network/{name}": value for name, value in trained_weights(self.network).items()}
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value.cpu().contiguous() for name, value in moments.items()}
        header = {"recipe": self.recipe, "done": done, "scaler": self.fabric.strategy.precision.state_dict()}
        with atomic(self.out / STATE) as partial:
            partial.write_bytes(save(tensors, {"fewseg": json.dumps(header)}))

    def _restore(self) -> tuple[int, dict[int, Any]]:
        """The number of steps that are done, and the optimiser's state."""
        if not (path := self.out / STATE).exists():
            return 0, {}
        parts: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        try:
            with safe_open(path, "pt") as file:
                header = json.loads(file.metadata()["fewseg"])
                for owner, name in (key.split("/") for key in list(file.keys())):
                    parts[owner][name] = file.get_tensor(f"{owner}/{name}").clone()
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged. Delete it to train from the start.") from error
        check_same_run(self.out, header["recipe"], self.recipe)
        restore_weights(self.network, parts.pop("network"))
        if header["scaler"]:
            self.fabric.strategy.precision.load_state_dict(header["scaler"])
        _log.info("Resuming after step %d.", header["done"])
        return header["done"], {int(index): moments for index, moments in parts.items()}


def check_same_run(out: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    if changed := [name for name in wanted if stored.get(name) != wanted[name]]:
        raise InputError(f"{out} holds a run that differs from this one in: {', '.join(changed)}. Use another --out.")


def _same(batch: Batch) -> Batch:
    return batch
