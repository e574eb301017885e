"""A trained network on disk: a folder with `model.safetensors`, whose header says what it is and what it has seen.

Frozen backbone layers are left out, and come from the hub.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.nets.default import DefaultModel
from fewseg.nets.settings import DefaultSettings, MlfcgSettings, NetworkSettings

if TYPE_CHECKING:
    from fewseg.nets.episodic import EpisodicNetwork

FILE = "model.safetensors"
VERSION = 1

_KEY = "fewseg"
_FROZEN = "trunk."


class _Version(BaseModel):
    version: int = VERSION


class Card(_Version):
    """A network's structure, and the data set, fold, classes and hashed groups of pictures that it was trained on."""

    network: NetworkSettings
    data: str
    fold: int | None
    classes: tuple[str, ...]
    groups: tuple[str, ...] = ()
    recipe: dict[str, Any] = {}


def build_network(settings: NetworkSettings) -> "DefaultModel | EpisodicNetwork[Any]":
    """A network as it starts its training. The papers' modules import timm, so they wait until they are wanted."""
    if isinstance(settings, DefaultSettings):
        return DefaultModel()
    if isinstance(settings, MlfcgSettings):
        from fewseg.nets.mlfcg import Mlfcg

        return Mlfcg(settings)
    from fewseg.nets.poissonseg import PoissonSeg

    return PoissonSeg(settings)


def trained_weights(network: nn.Module) -> dict[str, Tensor]:
    state = network.state_dict()
    return {name: value.cpu().contiguous() for name, value in state.items() if not name.startswith(_FROZEN)}


def restore_weights(network: nn.Module, weights: dict[str, Tensor]) -> None:
    frozen = {name: value for name, value in network.state_dict().items() if name.startswith(_FROZEN)}
    network.load_state_dict(frozen | weights)


def save_checkpoint(folder: Path, network: nn.Module, card: Card) -> None:
    with atomic(folder / FILE) as partial:  # `save_file` would make it private, whatever the umask.
        partial.write_bytes(save(trained_weights(network), {_KEY: card.model_dump_json()}))


@dataclass(frozen=True)
class Checkpoint:
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / FILE

    @cached_property
    def card(self) -> Card:
        if not self.path.is_file():
            raise InputError(f"There is no {self.path}. Give the --out folder of a `fewseg train` that has finished.")
        try:
            with safe_open(self.path, "pt") as file:
                header = (file.metadata() or {})[_KEY]
            version = _Version.model_validate_json(header).version
            if version <= VERSION:
                return Card.model_validate_json(header)
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{self.path} is damaged, or was not written by `fewseg train`.") from error
        raise InputError(f"{self.path} has format version {version}. Upgrade fewseg to read it.")

    def load(self) -> nn.Module:
        network = build_network(self.card.network)
        try:
            restore_weights(network, load_file(self.path))
        except RuntimeError as error:
            raise InputError(f"{self.path} is damaged: its weights do not fit its header.") from error
        return network.eval().requires_grad_(False)
