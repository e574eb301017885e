"""Nested dataclasses of tensors and numbers as flat named arrays, for files that must run no code when loaded."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import torch
from torch import Tensor

from fewseg.types import Array


def pack(value: Any, name: str) -> dict[str, Array]:
    """Arrays under `name` and names that extend it. None leaves no trace."""
    if is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, tuple):
        parts = {"length": len(value)} | {str(index): item for index, item in enumerate(value)}
    elif isinstance(value, Tensor):
        return {name: value.contiguous().cpu().numpy()}
    else:
        return {} if value is None else {name: np.array([value])}
    return {key: array for part, item in parts.items() for key, array in pack(item, f"{name}.{part}").items()}


def unpack(kind: Any, arrays: Mapping[str, Array], name: str, *, device: torch.device | None = None) -> Any:
    """The value of type `kind` that `pack` stored under `name`, with its tensors on `device`."""

    def part(kind: Any, key: object) -> Any:
        return unpack(kind, arrays, f"{name}.{key}", device=device)

    if get_origin(kind) is UnionType:
        stored = any(key == name or key.startswith(f"{name}.") for key in arrays)
        return unpack(get_args(kind)[0], arrays, name, device=device) if stored else None
    if get_origin(kind) is tuple:
        return tuple(part(get_args(kind)[0], index) for index in range(part(int, "length")))
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{key: part(hint, key) for key, hint in get_type_hints(kind).items()})
    return torch.tensor(arrays[name], device=device) if kind is Tensor else kind(arrays[name].item())
