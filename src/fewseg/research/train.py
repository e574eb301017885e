"""`fewseg train`: from a config and a data set to a checkpoint."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.strategies.ddp import DDPStrategy

from fewseg.errors import InputError
from fewseg.files import PARTIAL_PREFIX
from fewseg.inference.digests import digest
from fewseg.inference.locks import take_lock
from fewseg.nets.checkpoint import Card, Checkpoint, build_network, save_checkpoint
from fewseg.nets.default import DefaultModel
from fewseg.nets.runtimes import choose_device
from fewseg.research.config import Config
from fewseg.research.data import check_fold, open_data
from fewseg.research.loop import STATE, Loop, Phase, check_same_run

_CORPUS = ".corpus"

_log = logging.getLogger(__name__)


def train(
    config: Config,
    *,
    data: Path,
    out: Path,
    fold: int | None = 0,
    seed: int = 0,
    steps: int | None = None,
    device: str = "auto",
    processes: int = 1,
    precision: str = "auto",
    cache: bool = True,
) -> bool:
    """Train, or go on training, and leave a checkpoint in `out`. Returns whether this is the first process.

    With several processes, each further one runs the program's own command line again.
    """
    check_fold(config.data, fold)
    fabric = _fabric(device, processes, precision)
    fold = None if config.train.withhold == "voc" else fold
    split = open_data(data, config.data)(fold)
    recipe = {**config.model_dump(mode="json", exclude={"evaluate"}), "fold": fold, "seed": seed, "steps": steps}
    recipe["pictures"] = split.train.fingerprint()

    with ExitStack() as stack:
        if fabric.is_global_zero:
            stack.enter_context(_claimed(out))
        if (checkpoint := Checkpoint(out)).path.exists():
            check_same_run(out, checkpoint.card.recipe, recipe)
            _log.info("This run has already finished.")
            return fabric.is_global_zero
        torch.manual_seed(seed)
        network = build_network(config.network)
        phases: Sequence[Phase[Any]]
        if isinstance(network, DefaultModel):
            from fewseg.research.default.training import default_phases, taught

            pool = taught(split, config)
            phases = default_phases(
                network, pool, config, fabric, corpus=out / _CORPUS / digest(recipe)[:16], seed=seed, steps=steps
            )
        else:
            from fewseg.research.phases import paper_phases

            pool = split.train
            phases = paper_phases(network, pool, config, fabric, steps=steps, cache=cache)
        fabric.launch()
        Loop(fabric, network, out, seed, recipe).run(phases)
        if fabric.is_global_zero:
            classes = tuple(split.names[each] for each in pool.classes)
            card = Card(
                network=config.network,
                data=config.data.name,
                fold=fold,
                classes=classes,
                groups=tuple(sorted(pool.groups)),
                recipe=recipe,
            )
            save_checkpoint(out, network, card)
            (out / STATE).unlink()
            shutil.rmtree(out / _CORPUS, ignore_errors=True)
    return fabric.is_global_zero


def _fabric(device: str, processes: int, precision: str) -> Fabric:
    chosen = choose_device(device)
    if processes > {"cpu": processes, "cuda": torch.cuda.device_count(), "mps": 1}[chosen.type]:
        raise InputError(
            f"There are not {processes} {chosen.type} devices here. Give fewer --processes, or --device cpu."
        )
    if precision == "auto":
        precision = "32" if chosen.type != "cuda" else "bf16" if torch.cuda.is_bf16_supported(False) else "16"
    if precision == "16" and chosen.type == "cpu":
        raise InputError("--precision 16 needs a GPU. On a CPU, choose 32 or bf16.")
    modes: dict[str, Any] = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    return Fabric(
        accelerator=chosen.type,
        devices=[chosen.index] if processes == 1 and chosen.index is not None else processes,
        strategy=DDPStrategy(find_unused_parameters=True, broadcast_buffers=False) if processes > 1 else "auto",
        precision=modes[precision],
        plugins=[LightningEnvironment()],  # Or, in a Slurm job, its number of tasks would overrule `processes`.
    )


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Keep other runs out of the folder, and clear away what a killed one left half written."""
    if not (lock := take_lock(out / ".lock", 0, out=out)):
        raise InputError(f"Another run is training in {out}. Wait for it, or use another --out.")
    try:
        for draft in out.glob(f"{PARTIAL_PREFIX}*"):
            draft.unlink()
        yield
    finally:
        lock.release()
