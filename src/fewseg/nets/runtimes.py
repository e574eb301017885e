"""Ways to run the backbone: OpenVINO on a CPU, torch on an accelerator."""

import contextlib
import os
import sys
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.lanes import lane_count
from fewseg.quiet import quietly

_CUDA_BATCH = 16


class Runtime(Protocol):
    """`batch` pictures are best given at once, from `callers` threads side by side, or 0 if only one thread may."""

    name: str
    precision: str
    batch: int
    callers: int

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

    callers = 0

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
    """Runs in bf16 on CPUs that compute in it, and in int8 on other x86 CPUs.

    `build` gets the precision. The compiled model is kept at `stem`, so that later runs need no timm.
    """

    name = "openvino cpu"
    batch = 1

    def __init__(self, build: Callable[[str], nn.Module], stem: Path) -> None:
        self._openvino = import_openvino()
        self._core = self._openvino.Core()
        # This has OpenVINO choose. Its list of capabilities would name bf16 on CPUs that can only convert it.
        self._core.set_property("CPU", {"EXECUTION_MODE_HINT": "PERFORMANCE"})
        floats = "bf16" if self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").to_string() == "bf16" else "f32"
        is_x86 = self._core.get_property("CPU", "DEVICE_ARCHITECTURE") == "intel64"
        self.precision = "int8" if is_x86 and floats == "f32" else floats
        self._build = build
        release = self._openvino.get_version().partition("-")[0]
        self._path = stem.with_name(f"{stem.name}-{release}-{self.precision}.blob")
        self._settings = {"INFERENCE_PRECISION_HINT": floats, "ENABLE_CPU_PINNING": False}
        self._settings["INFERENCE_NUM_THREADS"] = _thread_limit()
        self.callers = lane_count()
        self._lock = threading.Lock()
        self._blob: Any = None  # The models read their weights here.
        self._models: dict[int, Any] = {}
        self._idle: defaultdict[int, list[Any]] = defaultdict(list)
        self._running, self._overlapped = 0, False

    def __call__(self, patches: Tensor, positions: Tensor) -> Tensor:
        """A lone call gets all the cores. While calls overlap each gets its own share, which wastes less."""
        with self._lock:
            streams = self.callers if self._running or self._overlapped else 1
            idle = self._idle[streams]
            request = idle.pop() if idle else self._model(streams, patches, positions).create_infer_request()
            self._overlapped = self._running > 0
            self._running += 1
        try:
            return _finished(torch.from_numpy(request.infer([patches.float().numpy(), positions.numpy()])[0]))
        finally:
            with self._lock:
                self._running -= 1
                idle.append(request)

    def _model(self, streams: int, patches: Tensor, positions: Tensor) -> Any:
        def imported() -> Any:
            return self._core.import_model(self._blob, "CPU", self._settings | {"NUM_STREAMS": streams})

        if streams not in self._models:
            try:
                self._blob = self._blob or self._stored()
                self._models[streams] = imported()
            except (OSError, RuntimeError):
                self._blob = self._compile(patches.shape[2], positions.shape[2])
                self._models[streams] = imported()
        return self._models[streams]

    def _stored(self) -> Any:
        stored = np.fromfile(self._path, np.uint8)
        if len(stored) <= 4 or zlib.crc32(stored[:-4].data).to_bytes(4) != stored[-4:].tobytes():
            raise OSError(f"{self._path} is damaged.")
        return self._openvino.Tensor(stored[:-4], shared_memory=True)

    def _compile(self, patch_values: int, width: int) -> Any:
        example = (torch.zeros(2, 9, patch_values), torch.zeros(1, 10, width))
        with quietly():
            shapes = [[-1, -1, patch_values], [1, -1, width]]
            graph = self._openvino.convert_model(self._build(self.precision), example_input=example, input=shapes)
        blob = self._core.compile_model(graph, "CPU", self._settings).export_model().getvalue()
        with contextlib.suppress(OSError), atomic(self._path) as partial:
            partial.write_bytes(blob + zlib.crc32(blob).to_bytes(4))
        return self._openvino.Tensor(np.frombuffer(blob, np.uint8).copy())
