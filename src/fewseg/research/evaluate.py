"""`fewseg evaluate`: a checkpoint, the default model or the untrained baseline, on a benchmark's episodes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fewseg.errors import InputError
from fewseg.inference.cache import FeatureCache
from fewseg.inference.engine import Engine
from fewseg.inference.trained import Trained
from fewseg.nets.baseline import MaskedAverage
from fewseg.nets.checkpoint import Checkpoint
from fewseg.nets.runtimes import choose_device
from fewseg.nets.settings import DefaultSettings, PoissonSegSettings
from fewseg.research.config import Config
from fewseg.research.data import FOLDS, check_fold, open_data
from fewseg.research.data.items import Split
from fewseg.research.episodes import Episode, load_episodes, save_episodes, scan_of, scored_episodes
from fewseg.research.methods import Method, default_method, loaded, network_method
from fewseg.research.metrics import Case, count_pixels, interval, measure_folds


def evaluate(
    config: Config,
    *,
    data: Path,
    checkpoints: Sequence[Path] = (),
    baseline: bool = False,
    fold: int | None = None,
    shots: int = 1,
    auxiliary: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    load: Path | None = None,
    save: Path | None = None,
    device: str = "auto",
    cache: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """The scores as `--json` stores them: of each checkpoint on its own fold, or else of `fold` or all folds."""
    check_fold(config.data, fold)
    if baseline and (checkpoints or isinstance(config.network, DefaultSettings)):
        raise InputError(
            "--baseline is untrained and uses a paper's backbone. Give it a paper's config and no checkpoint."
        )
    if not baseline and not checkpoints and config.data.name == "coco":
        raise InputError(
            "The shipped default model learned from COCO's classes, so it cannot be scored on them. Give a "
            "--checkpoint, such as one from `fewseg train default-coco-cpu --fold F`, or --baseline."
        )
    if load and (shots, auxiliary, episodes, seed) != (1, None, None, 0):
        raise InputError("A list of episodes settles --shots, --auxiliary, --episodes and --seed. Leave them out.")
    chosen = _by_fold([Checkpoint(folder) for folder in checkpoints], config, fold)
    if auxiliary is None:
        auxiliary = config.network.auxiliary if isinstance(config.network, PoissonSegSettings) else 0

    folds, plans = open_data(data, config.data), {}
    for number, checkpoint in chosen.items():
        split = folds(number)
        _check_unseen(checkpoint, split, config)
        if load:
            listed = load_episodes(load, number, split)
        else:
            count = episodes or config.evaluate.episodes
            listed = scored_episodes(split, shots=shots, auxiliary=auxiliary, count=count, seed=seed)
        plans[number] = split, listed
    if save:
        save_episodes(save, plans)

    cases, done, total = {}, 0, sum(len(listed) for _, listed in plans.values())
    for number, (split, listed) in plans.items():
        method, name = _method(config, chosen[number], baseline=baseline, device=device, cache=cache)
        results = []
        for episode in listed:
            progress(done, total)
            results.append(_count(method, episode))
            done += 1
        cases[number] = _cases(split, listed, results)
    facts = {"method": name, "data": config.data.name, "shots": len(listed[0].support)}
    facts |= {"auxiliary": max(len(episode.auxiliary) for episode in listed), "seed": None if load else seed}
    details = [
        {"fold": number, **_summary([own]), "classes": _by_class(own), "each_case": [asdict(case) for case in own]}
        for number, own in cases.items()
    ]
    return {**_summary(list(cases.values())), **facts, "folds": details}


def _by_fold(checkpoints: Sequence[Checkpoint], config: Config, fold: int | None) -> dict[int, Checkpoint | None]:
    """Each fold to score, with its checkpoint. Another fold's would have trained on what is scored."""
    folds = range(FOLDS[config.data.name]) if fold is None else [fold]
    chosen: dict[int, Checkpoint | None] = {}
    for checkpoint in checkpoints:
        card = checkpoint.card
        if card.data == config.data.name and card.fold not in folds:
            held = "nothing" if card.fold is None else f"fold {card.fold}"
            raise InputError(f"{checkpoint.folder} held out {held} of {card.data}, and cannot be scored on the rest.")
        for number in [card.fold] if card.data == config.data.name and card.fold is not None else folds:
            if chosen.setdefault(number, checkpoint) is not checkpoint:
                raise InputError(f"Two checkpoints are for fold {number}. Score them one at a time.")
    return dict(sorted(chosen.items())) or dict.fromkeys(folds)


def _check_unseen(checkpoint: Checkpoint | None, split: Split, config: Config) -> None:
    scored = {split.names[each] for each in split.test.classes}
    if checkpoint and (seen := sorted(scored & set(checkpoint.card.classes))):
        raise InputError(f"{checkpoint.folder} was trained on {', '.join(seen)}, which this fold scores as unseen.")
    if checkpoint and checkpoint.card.data == config.data.name and split.test.groups & set(checkpoint.card.groups):
        raise InputError(
            f"{checkpoint.folder} was trained on pictures or patients that this fold scores. Files that are added or "
            "removed move the split: score on the folder as it was, or train again."
        )


def _method(
    config: Config, checkpoint: Checkpoint | None, *, baseline: bool, device: str, cache: bool
) -> tuple[Method, str]:
    network: Any
    if baseline and not isinstance(config.network, DefaultSettings):
        network, name = MaskedAverage(config.network), "baseline"
    elif checkpoint and not isinstance(checkpoint.card.network, DefaultSettings):
        network, name = checkpoint.load(), checkpoint.card.network.name
    else:
        return default_method(
            Engine(weights=checkpoint.path if checkpoint else None, device=device, cache=cache)
        ), "default"
    return network_method(Trained(network, choose_device(device), FeatureCache() if cache else None)), name


def _count(method: Method, episode: Episode) -> list[Any]:
    masks = zip(episode.queries, method(episode), strict=True)
    return [count_pixels(marked, loaded(query).labels, episode.classes[0]) for query, marked in masks]


def _cases(split: Split, episodes: Iterable[Episode], results: Iterable[list[Any]]) -> list[Case]:
    """A case for each photo. An organ's thirds in one pair of scans make one case together."""
    cases, slices = [], defaultdict(list)
    for episode, counts in zip(episodes, results, strict=True):
        for query, count in zip(episode.queries, counts, strict=True):
            name = split.names[episode.classes[0]]
            if split.scans:
                slices[name, query.group, scan_of(query), scan_of(episode.support[0])].append(count)
            else:
                cases.append(Case(name, query.group, tuple(count.tolist())))
    for (name, group, *_), listed in slices.items():
        every = np.array(listed)
        shown = np.flatnonzero(every[:, 0] + every[:, 2])
        inside = every[shown[0] : shown[-1] + 1].sum(0) if len(shown) else np.zeros(4, int)
        cases.append(Case(name, group, tuple(inside.tolist()), int(every[:, 1].sum() - inside[1])))
    return cases


def _summary(folds: Sequence[Sequence[Case]]) -> dict[str, Any]:
    scores = measure_folds(folds)
    values = {name: float(draws[0]) for name, draws in scores.items()}
    intervals = {name: interval(draws) for name, draws in scores.items()}
    return {**values, "intervals": intervals, "cases": sum(map(len, folds))}


def _by_class(cases: Sequence[Case]) -> dict[str, Any]:
    names = sorted({case.label for case in cases})
    return {name: _summary([[case for case in cases if case.label == name]]) for name in names}
