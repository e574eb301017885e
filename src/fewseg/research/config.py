"""Recipes: a network, a data set's protocol and a schedule, from a shipped or a user's TOML file."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from fewseg.errors import InputError
from fewseg.nets.settings import NetworkSettings, Settings, Share

SHIPPED = {path.stem: path for path in sorted(Path(str(files("fewseg.research") / "configs")).glob("*.toml"))}


class DataSettings(Settings):
    name: Literal["pascal", "coco", "isic", "chaos", "btcv"]
    least_area: PositiveInt = 1
    annotated: PositiveInt = 15
    auxiliary: NonNegativeInt = 45
    setting: Literal[1, 2] = 1


class AugmentSettings(Settings):
    scale: tuple[PositiveFloat, PositiveFloat] = (0.9, 1.1)
    degrees: NonNegativeFloat = 10
    shift: Share = 0.05
    flip: Share = 0.5
    blur: Share = 0.5
    light: Share = 0.0


class TrainSettings(Settings):
    """A schedule lasts `epochs`, or else `steps`. An epoch has an episode for each annotated training picture."""

    steps: PositiveInt = 1000
    epochs: PositiveInt | None = None
    batch: PositiveInt = 4
    ways: PositiveInt = 1
    shots: PositiveInt = 1
    optimiser: Literal["sgd", "adamw"] = "sgd"
    rate: PositiveFloat = 0.025
    encoder_rate: PositiveFloat = 1.0
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat = 1e-4
    power: NonNegativeFloat = 0.9
    first_phase: Share = 0.5
    superpixels: Share = 0.0
    bank: NonNegativeInt = 0
    corpus: Annotated[float, Field(gt=0)] = 1.0
    photos: PositiveInt = 539
    withhold: Literal["fold", "voc"] = "fold"


class EvaluateSettings(Settings):
    episodes: PositiveInt = 1000


class Config(Settings):
    network: NetworkSettings
    data: DataSettings
    augment: AugmentSettings = AugmentSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()


def load_config(name: str) -> Config:
    """A shipped config by name, or a file. Its `base` names another, whose settings it starts from."""
    try:
        return Config.model_validate(_tables(name, Path(), ()))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors())
        raise InputError(f"{name}: {' '.join(faults)} docs/training.md lists the settings.") from None


def _tables(name: str, folder: Path, visited: tuple[Path, ...]) -> dict[str, Any]:
    path = (SHIPPED.get(name) or folder / name).resolve()
    if not path.is_file():
        raise InputError(f"There is no config {name!r}. Give a TOML file, or one of: {', '.join(SHIPPED)}.")
    if path in visited:
        raise InputError(f"{path} has itself as its base. Name another config.")
    try:
        own = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8 ({error}). Correct it.") from error
    tables = _tables(str(own.pop("base")), path.parent, (*visited, path)) if "base" in own else {}
    for key, table in own.items():
        inherited = tables.get(key, {})
        if key == "train" and isinstance(table, dict) and "steps" in table:
            inherited.pop("epochs", None)
        tables[key] = inherited | table if isinstance(table, dict) else table
    return tables
