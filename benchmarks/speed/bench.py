"""Running things in new processes, and printing what they cost.

This process stays small, because on Linux a child's peak memory starts from its parent's.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

FEWSEG = (sys.executable, "-m", "fewseg")
_ROOT = Path(__file__).parents[2]
_CALL = "import json, pkgutil, sys; print(json.dumps(pkgutil.resolve_name(sys.argv[1])(*json.loads(sys.argv[2]))))"


class FailedError(Exception):
    """A measured process did not succeed."""


@dataclass(frozen=True)
class Cost:
    """`facts` is whatever else a probe returned."""

    seconds: float
    gigabytes: float
    facts: dict[str, Any] = field(default_factory=dict)


def _cpu() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def beyond_avx2() -> list[str] | None:
    """The CPU's matrix instructions that came after AVX2. None where it is not known to have AVX2."""
    flags = _cpu().get("flags", "").split()
    later = ("avx512f", "avx512_vnni", "avx_vnni", "avx512_bf16", "amx_bf16")
    return [flag for flag in later if flag in flags] if "avx2" in flags else None


def machine() -> str:
    extras = "" if (later := beyond_avx2()) is None else f", {', '.join(later) or 'nothing'} beyond AVX2"
    return f"{_cpu().get('model name', platform.processor())}, {os.cpu_count()} cores{extras}"


def wait_for(process: subprocess.Popen) -> float:
    """The peak resident memory of a process, in GB, once it has ended."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


@dataclass
class Bench:
    """What the sections share: the data sets, a folder to work in, and a feature cache of the run's own."""

    data: Path
    work: Path
    quick: bool
    quality: str
    limits: dict[str, str] = field(default_factory=dict)
    verdicts: list[str] = field(default_factory=list)

    @property
    def cache(self) -> Path:
        return self.work / ("held-cache" if self.limits else "cache")

    @property
    def environment(self) -> dict[str, str]:
        return {"OMP_WAIT_POLICY": "PASSIVE", **os.environ, **self.limits, "FEWSEG_CACHE_DIR": str(self.cache)}

    def sizes(self, small: int) -> tuple[int, int]:
        return (1, 2) if self.quick else (small, 10 * small)

    def new(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def cool(self) -> None:
        """Forget all features, but have the encoder compiled."""
        if not (self.cache / "compiled").exists():
            self.call("probes:compile_encoder")
        shutil.rmtree(self.cache / "features", ignore_errors=True)

    def command(self, *arguments: object) -> Cost:
        """The whole of a `fewseg` command."""
        return self._run([*FEWSEG, *map(str, arguments)])[0]

    def segment(self, inputs: Path, *arguments: object, device: str = "cpu") -> Cost:
        options = ("--out", out := self.new(), "--device", device, "--quality", self.quality)
        return replace(self.command("segment", inputs, *arguments, *options), facts={"out": out})

    def call(self, name: str, *arguments: object) -> Cost:
        """A function of this package, as `module:function`. It may return facts, among them its own `seconds`."""
        given = json.dumps(arguments, default=str)
        cost, printed = self._run([sys.executable, "-c", _CALL, f"{__package__}.{name}", given])
        facts = json.loads(printed.splitlines()[-1]) or {}
        return Cost(facts.get("seconds", cost.seconds), cost.gigabytes, facts)

    def _run(self, command: list[str]) -> tuple[Cost, str]:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=out, stderr=errors, env=self.environment, cwd=_ROOT)
            peak = wait_for(process)
            cost = Cost(time.perf_counter() - start, peak)
            out.seek(0), errors.seek(0)
            if process.returncode:
                raise FailedError(f"{' '.join(command[3:])}: status {process.returncode}\n{errors.read()[-2000:]}")
            return cost, out.read()

    def row(self, what: str, interface: str, size: str, cost: Cost, before: Cost | None = None) -> Cost:
        growth = f"{cost.seconds / before.seconds:.1f}, {cost.gigabytes / before.gigabytes:.2f}" if before else ""
        seconds = f"{cost.seconds:.{1 if cost.seconds > 10 else 2 if cost.seconds > 1 else 3}f}"
        print(f"| {what} | {interface} | {size} | {seconds} | {cost.gigabytes:.2f} | {growth} |", flush=True)
        return cost

    def rows(self, what: str, interface: str, unit: str, sizes: Iterable, run: Callable[[Any], Cost]) -> list[Cost]:
        """A row for each size, with its growth over the one before."""
        costs: list[Cost] = []
        for size in sizes:
            costs.append(self.row(what, interface, f"{unit}: {size}", run(size), costs[-1] if costs else None))
        return costs

    def verdict(self, figure: str, goal: str, measured: float | str) -> None:
        self.verdicts.append(f"| {figure} | {goal} | {measured if isinstance(measured, str) else f'{measured:.2f}'} |")
