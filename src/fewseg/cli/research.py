"""The commands that train and score networks."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import Parameter, validators

from fewseg.cli.printing import counted, progress_bar, say
from fewseg.errors import InputError
from fewseg.files import atomic

_POSITIVE = Parameter(validator=validators.Number(gt=0))
_NOT_NEGATIVE = Parameter(validator=validators.Number(gte=0))
Seed: TypeAlias = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**63))]

_HEADINGS = {"miou": "mIoU", "fb_iou": "FB-IoU", "dice": "Dice", "scan_dice": "whole-scan Dice"}
_METHODS = {"default": "The default model", "baseline": "The untrained masked average"}


def train(
    config: str,
    /,
    *,
    data: Path,
    out: Path,
    fold: str = "0",
    seed: Seed = 0,
    steps: Annotated[int | None, _POSITIVE] = None,
    device: str = "auto",
    processes: Annotated[int, _POSITIVE] = 1,
    precision: Literal["auto", "32", "bf16", "16"] = "auto",
    no_cache: bool = False,
) -> None:
    """Train a paper's network, or the default model.

    Run again, it goes on where it stopped.

    Args:
        config: A shipped recipe, such as mlfcg-pascal-cpu or poissonseg-chaos-cpu, or a TOML file.
        data: The data set's folder.
        out: The folder for the checkpoint and TensorBoard's logs.
        fold: The fold to hold out, counted from 0, or none.
        seed: Decides the starting weights and the episodes.
        steps: In place of the config's schedule, shared among all phases.
        device: auto, cpu, cuda or mps.
        processes: How many share each batch by DDP, each with its own GPU if there are any.
        precision: By default mixed on CUDA, and 32 elsewhere.
        no_cache: Keep no image features on disk.
    """
    if fold != "none" and not fold.isdecimal():
        raise InputError(f"--fold is {fold!r}. Give a number from 0, or none.")
    from fewseg.research.config import load_config

    recipe = load_config(config)
    from fewseg.research.train import train

    held = None if fold == "none" else int(fold)
    hardware: dict[str, Any] = {"device": device, "processes": processes, "precision": precision, "cache": not no_cache}
    if train(recipe, data=data, out=out, fold=held, seed=seed, steps=steps, **hardware):
        print(f"Checkpoint: {out}")


def evaluate(
    config: str,
    /,
    *,
    data: Path,
    checkpoints: Annotated[list[Path] | None, Parameter(name="--checkpoint")] = None,
    baseline: bool = False,
    fold: int | None = None,
    shots: Annotated[int, _POSITIVE] = 1,
    auxiliary: Annotated[int | None, _NOT_NEGATIVE] = None,
    episodes: Annotated[int | None, _POSITIVE] = None,
    seed: Seed = 0,
    json_file: Annotated[Path | None, Parameter(name="--json")] = None,
    save_episodes: Path | None = None,
    load_episodes: Path | None = None,
    device: str = "auto",
    no_cache: bool = False,
) -> None:
    """Score a checkpoint, or else the default model, on classes that it has not seen.

    Args:
        config: A shipped recipe or a TOML file, for its data set's protocol.
        data: The data set's folder.
        checkpoints: The --out of `fewseg train`. May be repeated, with one for each fold.
        baseline: Score an untrained masked-average prototype on the config's backbone.
        fold: By default each checkpoint's own, or all.
        shots: Support pictures in an episode.
        auxiliary: Auxiliary pictures in an episode, in place of the config's.
        episodes: Episodes in a fold, or pairs of scans, in place of the config's.
        seed: Decides the episodes.
        json_file: Also write the scores here.
        save_episodes: Write the list of episodes here.
        load_episodes: Score the episodes of a saved list, and draw none.
        device: auto, cpu, cuda or mps.
        no_cache: Keep no image features on disk.
    """
    for path in filter(None, (json_file, save_episodes)):
        if path.is_dir() or (path.exists() and path.suffix != ".json") or path == load_episodes:
            raise InputError(f"{path} exists and would be lost. Give a new name that ends in .json.")
    from fewseg.research.config import load_config

    recipe = load_config(config)
    from fewseg.research.evaluate import evaluate

    with progress_bar() as progress:
        scores = evaluate(
            recipe,
            data=data,
            checkpoints=checkpoints or (),
            baseline=baseline,
            fold=fold,
            shots=shots,
            auxiliary=auxiliary,
            episodes=episodes,
            seed=seed,
            load=load_episodes,
            save=save_episodes,
            device=device,
            cache=not no_cache,
            progress=lambda done, total: progress(done, 0, total),
        )
    print(*_table(scores), sep="\n")
    method = _METHODS.get(scores["method"], scores["method"])
    say(f"{method}, {counted(scores['shots'], 'shot')}. In percent, with 95% intervals.")
    if json_file:
        with atomic(json_file) as partial:
            partial.write_text(json.dumps(scores) + "\n")


def _table(scores: dict[str, Any]) -> Iterator[str]:
    shown = [name for name in _HEADINGS if name in scores]

    def row(title: str, part: dict[str, Any]) -> list[str]:
        cells = ("{:.1f} ({:.1f} to {:.1f})".format(part[name], *part["intervals"][name]) for name in shown)
        return [title, str(part["cases"]), *cells]

    rows = [["", "cases", *(_HEADINGS[name] for name in shown)]]
    for fold in scores["folds"]:
        rows += [row(f"fold {fold['fold']}", fold), *(row(f"  {name}", each) for name, each in fold["classes"].items())]
    rows += [row("mean", scores)] * (len(scores["folds"]) > 1)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(cell.ljust(width) for cell, width in zip(each, widths, strict=True)).rstrip() for each in rows)
