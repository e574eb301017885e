"""Running a batch on Ray Data. Workers read and write the shared files themselves, and send back only outcomes."""

import math
import pickle
import secrets
import shutil
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from socket import gethostname
from typing import Any

from fewseg.errors import InputError
from fewseg.files import STATE
from fewseg.formats.sources import Source
from fewseg.inference.batch import Batch, Outcome
from fewseg.inference.cluster import cause_of
from fewseg.inference.digests import digest
from fewseg.inference.engines import open_engine
from fewseg.inference.folder import TASK, OutFolder
from fewseg.inference.recipe import Recipe
from fewseg.inference.segmenter import Segmenter
from fewseg.inference.task import load_task, save_task

_CPUS = 2
"""For each worker, which then has as many lanes."""
_MAX_PARCEL = 16
_PARCELS_A_WORKER = 4
_LIVES = 2
"""How many workers may die on one input alone before it counts as failed."""

_SHARE = "Put the inputs and --out on a file system that every machine mounts at the same path."


@dataclass(frozen=True, kw_only=True)
class _Order:
    """What every worker is told.

    Attributes:
        options: The recipe but for its task, which may hold whole scans and so goes by file.
        scratch: Holds the task. It is a new folder, so a worker that sees it shares the driver's files.
    """

    options: Mapping[str, Any]
    root: Path
    overwrite: bool
    scratch: Path
    device: str
    cache: bool
    version: str


@dataclass(frozen=True)
class _Parcel:
    """A few inputs, with the sizes of their files as the driver sees them."""

    number: int
    sources: Sequence[Source]
    sizes: Sequence[list[int | None]]


def run_on_ray(
    recipe: Recipe, folder: OutFolder, sources: Sequence[Source], *, device: str, cache: bool
) -> Generator[Outcome, None, None]:
    """As `Batch.run`, on the cluster that this process is connected to."""
    import ray

    if not sources:
        return
    count, resources = _workforce([node["Resources"] for node in ray.nodes() if node["Alive"]], device)
    size = min(math.ceil(len(sources) / (count * _PARCELS_A_WORKER)), _MAX_PARCEL)
    shares = (sources[start : start + size] for start in range(0, len(sources), size))
    rows = [
        {"parcel": pickle.dumps(_Parcel(number, share, [_sizes(source) for source in share]))}
        for number, share in enumerate(shares)
    ]
    root = folder.root.resolve()
    with _scratch(root) as scratch:
        save_task(recipe.task, scratch / TASK)
        order = _Order(
            options={name: value for name, value in vars(recipe).items() if name != "task"},
            root=root,
            overwrite=folder.overwrite,
            scratch=scratch,
            device="cuda" if device.startswith("cuda") else device,  # Ray shows each worker its own GPU alone.
            cache=cache,
            version=version("fewseg"),
        )
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
        dataset.context.enable_progress_bars = False
        dataset.context.max_errored_blocks = 0
        dataset = dataset.map(
            Worker,
            fn_constructor_args=(pickle.dumps(order),),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=count, initial_size=min(count, len(rows))),
            **resources,
        )
        try:
            yield from _in_order(dataset.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"))
        except ray.exceptions.RayError as error:
            raise InputError(
                f"Ray stopped the run ({cause_of(error)}). Check that every machine has the same "
                "fewseg[ray], and run the same command again: finished work is kept."
            ) from error


def _workforce(nodes: Sequence[Mapping[str, float]], device: str) -> tuple[int, dict[str, int]]:
    """How many workers fit on the nodes, and what each asks of Ray: a GPU where there are any, or else CPUs."""
    gpus = sum(int(node.get("GPU", 0)) for node in nodes)
    if gpus and device.startswith(("auto", "cuda")):
        return gpus, {"num_gpus": 1, "num_cpus": 0}
    if device.startswith("cuda"):
        raise InputError("The Ray cluster has no GPU. Give --device cpu, or add a node that has one.")
    cpus = [int(node.get("CPU", 0)) for node in nodes]
    if not any(cpus):
        raise InputError("The Ray cluster has no CPUs to work on. Add a node with `ray start --address`.")
    each = min(_CPUS, *filter(None, cpus))
    return sum(count // each for count in cpus), {"num_cpus": each}


def _in_order(tables: Iterator[Any]) -> Iterator[Outcome]:
    """The outcomes by the number of their parcel, in whatever order the parcels come back."""
    early, due = {}, 0
    for table in tables:
        for reply in map(pickle.loads, table["reply"].to_pylist()):
            if isinstance(reply, Exception):
                raise reply
            early[reply[0]] = reply[1]
        while due in early:
            yield from early.pop(due)
            due += 1


@contextmanager
def _scratch(root: Path) -> Iterator[Path]:
    folder = root / STATE / "ray" / secrets.token_hex(8)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)


def _sizes(source: Source) -> list[int | None]:
    def size(path: Path) -> int | None:
        try:
            return path.stat().st_size
        except OSError:
            return None

    return [size(path) for path in source.paths]


class Worker:
    """Ray keeps one in each worker process. If that dies, Ray hands its parcel on, and the ledger has what was done."""

    def __init__(self, order: bytes) -> None:
        self._order: _Order = pickle.loads(order)

    def __call__(self, row: Mapping[str, bytes]) -> dict[str, bytes]:
        parcel: _Parcel = pickle.loads(row["parcel"])
        try:
            self._check(parcel)
            return {"reply": pickle.dumps((parcel.number, self._run(parcel)))}
        except InputError as error:  # Returned, or Ray would bury the message in tracebacks.
            return {"reply": pickle.dumps(InputError(f"On the Ray worker at {gethostname()}: {error}"))}
        except OSError as error:
            return {"reply": pickle.dumps(error)}

    @cached_property
    def _batch(self) -> Batch:
        order, task = self._order, load_task(self._order.scratch / TASK)
        engine = open_engine(quality=task.quality, model=task.model, device=order.device, cache=order.cache)
        if (version("fewseg"), engine.fingerprint) != (order.version, task.fingerprint):
            raise InputError(f"fewseg or its weights differ from the driver's. Install {order.version} everywhere.")
        recipe = Recipe(task=task, **order.options)
        return recipe.batch(Segmenter(task, engine), OutFolder(order.root, overwrite=order.overwrite))

    def _check(self, parcel: _Parcel) -> None:
        """Stop the run, or each input that this machine cannot see would fail and lose its earlier mask."""
        if not self._order.scratch.is_dir():
            raise InputError(f"The driver's {self._order.root} cannot be seen. {_SHARE}")
        for source, sizes in zip(parcel.sources, parcel.sizes, strict=True):
            if _sizes(source) != sizes:
                raise InputError(f"{source.paths[0]} cannot be seen, or is not as the driver saw it. {_SHARE}")

    def _run(self, parcel: _Parcel) -> list[Outcome]:
        with self._attempt(str(parcel.number)) as deaths:
            return list(map(self._run_alone, parcel.sources) if deaths else self._batch.run(parcel.sources))

    def _run_alone(self, source: Source) -> Outcome:
        """After a death, find the input that causes it, if any does: Ray would try it without end."""
        with self._attempt(digest(source.name)) as deaths:
            if deaths >= _LIVES:
                return self._batch.fail(source, "Each Ray worker that took it died. It may need more memory.")
            [outcome] = self._batch.run([source])
            return outcome

    @contextmanager
    def _attempt(self, name: str) -> Iterator[int]:
        """Yield how many earlier attempts never ended."""
        path = self._order.scratch / name
        with path.open("ab") as marks:
            deaths = marks.tell()
            marks.write(b".")
        yield deaths
        if deaths < _LIVES:
            path.unlink()
