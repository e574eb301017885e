"""Ways to run the backbone: OpenVINO on a CPU, torch on an accelerator."""

import contextlib
import os
import sys
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from fewseg.errors import InputError
from fewseg.files import atomic

_CUDA_BATCH = 16


class Runtime(Protocol):
    """`batch` is the number of pictures that are best given at once."""

    name: str
    precision: str
    batch: int

    def __call__(self, patches: Tensor, positions: Tensor) -> Tensor:
        """`Backbone.forward` on `uint8` patches, as `float16` tokens of unit length. All are on the CPU."""


def _finished(tokens: Tensor) -> Tensor:
    return nn.functional.normalize(tokens.float(), dim=-1).half()


def choose_device(name: str) -> torch.device:
    """The device called `name`; "auto" prefers CUDA, then Apple's MPS."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if name != "cpu" else []
    present += ["cuda"] * bool(present) + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if name != "auto" and name not in present:
        raise InputError(f"There is no device {name!r} here. Choose from: auto, {', '.join(present)}.")
    return torch.device(present[0] if name == "auto" else name)


class TorchRuntime:
    """After running out of memory it halves its batch, and keeps to that."""

    def __init__(self, build: Callable[[], nn.Module], device: torch.device) -> None:
        self.name = f"torch {device.type}"
        self.precision = "f16" if device.type == "cuda" else "f32"
        self.batch = _CUDA_BATCH if device.type == "cuda" else 1
        self._build = build
        self._device = device
        self._module: nn.Module | None = None

    def __call__(self, patches: Tensor, positions: Tensor) -> Tensor:
        parts, done = [], 0
        while len(some := patches[done : done + self.batch]):
            try:
                parts.append(self._run(some, positions))
                done += len(some)
            except torch.OutOfMemoryError:
                if len(some) == 1:
                    raise
                self.batch = len(some) // 2
        return torch.cat(parts)

    def _run(self, patches: Tensor, positions: Tensor) -> Tensor:
        if self._module is None:
            self._module = self._build().to(self._device)
        half = torch.autocast("cuda", torch.float16) if self.precision == "f16" else contextlib.nullcontext()
        with torch.no_grad(), half:
            tokens: Tensor = self._module(patches.to(self._device).float(), positions.to(self._device))
        return _finished(tokens).cpu()


def import_openvino() -> ModuleType:
    """OpenVINO without its usage reports: it takes its own silent stub when the reporting package fails to import."""
    modules: dict[str, Any] = sys.modules
    modules["openvino_telemetry"] = None
    import openvino

    module: ModuleType = openvino
    return module


def _thread_limit() -> int:
    """What `OMP_NUM_THREADS` allows, which OpenVINO does not read itself. 0 leaves it the choice."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else 0


class OpenVinoRuntime:
    """Runs in bf16 on CPUs that have it. The compiled model is kept at `stem`, so that later runs need no timm."""

    name = "openvino cpu"
    batch = 1

    def __init__(self, build: Callable[[], nn.Module], stem: Path) -> None:
        self._openvino = import_openvino()
        self._core = self._openvino.Core()
        self.precision = "bf16" if "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
        self._build = build
        release = self._openvino.get_version().partition("-")[0]
        self._path = stem.with_name(f"{stem.name}-{release}-{self.precision}.blob")
        self._settings = {"INFERENCE_PRECISION_HINT": self.precision, "ENABLE_CPU_PINNING": False}
        self._settings["INFERENCE_NUM_THREADS"] = _thread_limit()
        self._model: Any = None

    def __call__(self, patches: Tensor, positions: Tensor) -> Tensor:
        if self._model is None:
            self._model = self._load() or self._compile(patches.shape[2], positions.shape[2])
        return _finished(torch.from_numpy(self._model([patches.float().numpy(), positions.numpy()])[0]))

    def _load(self) -> Any:
        try:
            stored = np.fromfile(self._path, np.uint8)
            if len(stored) <= 4 or zlib.crc32(stored[:-4].data).to_bytes(4) != stored[-4:].tobytes():
                return None
            self._blob = self._openvino.Tensor(stored[:-4], shared_memory=True)  # The model reads its weights here.
            return self._core.import_model(self._blob, "CPU", self._settings)
        except (OSError, RuntimeError):
            return None

    def _compile(self, patch_values: int, width: int) -> Any:
        example = (torch.zeros(2, 9, patch_values), torch.zeros(1, 10, width))
        with warnings.catch_warnings(action="ignore"):
            shapes = [[-1, -1, patch_values], [1, -1, width]]
            graph = self._openvino.convert_model(self._build(), example_input=example, input=shapes)
        model = self._core.compile_model(graph, "CPU", self._settings)
        with contextlib.suppress(OSError), atomic(self._path) as partial:
            blob = model.export_model().getvalue()
            partial.write_bytes(blob + zlib.crc32(blob).to_bytes(4))
        return model
