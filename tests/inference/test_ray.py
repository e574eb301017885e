"""`--ray`. Ray runs only in other processes, where `tests/ray_workers` blocks all but loopback and fakes the model."""

import os
import pickle
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

import fewseg
from fewseg.inference import workers
from fewseg.inference.inputs import find_inputs
from tests.jobs import REPOSITORY, outputs, photo, save, square

pytestmark = pytest.mark.usefixtures("engine")

CLUSTER = """
import sys
from fewseg.inference.cluster import connected
with connected("local"):
    import psutil, ray
    commands = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]
    assert not [command for command in commands if "dashboard.py" in command], "the usage reporter is running"
    print(ray.get_runtime_context().gcs_address, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes").mkdir()
    return tmp_path / "notes"


@pytest.fixture
def environment(notes):
    return {key: value for key, value in os.environ.items() if not key.upper().endswith("_PROXY")} | {
        "PYTHONPATH": os.pathsep.join([str(REPOSITORY / "tests/ray_workers"), str(REPOSITORY)]),
        "RAY_TEST_NOTES": str(notes),
        "RAY_OVERRIDE_RESOURCES": '{"CPU": 4, "GPU": 0}',
        "RAY_enable_worker_prestart": "0",
    }


@pytest.fixture
def cluster(environment):
    """The address of a cluster with room for two workers."""
    command = [sys.executable, "-c", CLUSTER]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as head:
        yield head.stdout.readline().strip()


def test_workers_that_are_killed_lose_and_repeat_nothing(job, tmp_path, cluster, environment, notes):
    assert cluster.startswith("127.0.0.1:")
    for side in range(1, 13):  # The square of 11 kills one worker.
        save(job.inputs / f"more/{side}.png", photo(square(side)))
    (job.inputs / "broken.png").write_text("not a picture")
    save(job.out / "masks/b.png", square(20))
    save(tmp_path / "single/masks/b.png", square(20))
    job.run(out=tmp_path / "single", formats="coco")

    command = [sys.executable, "-m", "fewseg", *replace(job, out="out").arguments("--format", "coco", "--ray", cluster)]
    run = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    assert run.returncode == 1, run.stderr
    assert "15 inputs done" in run.stdout
    assert "Traceback" not in run.stderr
    assert outputs(job.out) == outputs(tmp_path / "single")
    assert (notes / "deaths").read_text() == "11\n"
    loads = (notes / "loads").read_text().split()
    assert 2 <= len(loads) == len(set(loads)) <= 3, "each worker loads the model once"
    assert not (notes / "network").exists(), (notes / "network").read_text()
    assert len(job.run(formats="coco").reused) == 15


@pytest.mark.parametrize("address", ["", "head", "head:port", "127.0.0.1:99999", "ray://127.0.0.1:10001"])
def test_a_bad_address(job, address):
    with pytest.raises(fewseg.InputError, match="HOST:PORT"):
        job.run(ray=address)
    assert not job.out.exists()


def test_an_address_where_nothing_answers(job):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(fewseg.InputError, match="No Ray cluster answers"):
            job.run(ray=f"127.0.0.1:{unused.getsockname()[1]}")
    assert not job.out.exists()


def test_a_missing_extra(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(fewseg.InputError, match=r"pip install 'fewseg\[ray\]'"):
        job.run(ray="local")
    assert not job.out.exists()
    assert len(job.run().done) == len(job.run(shard="0/1").done) == 3, "no other run imports Ray"


@pytest.mark.parametrize(
    ("nodes", "device", "expected"),
    [
        ([{"CPU": 0}, {"CPU": 8}, {"CPU": 5}], "auto", (6, {"num_cpus": 2})),
        ([{"CPU": 1}], "auto", (1, {"num_cpus": 1})),
        ([{"CPU": 8, "GPU": 2}, {"CPU": 8}], "auto", (2, {"num_gpus": 1, "num_cpus": 0})),
        ([{"CPU": 8, "GPU": 2}], "cpu", (4, {"num_cpus": 2})),
    ],
)
def test_the_workers_fill_the_cluster(nodes, device, expected):
    assert workers._workforce(nodes, device) == expected


@pytest.mark.parametrize(("nodes", "device"), [([{}], "auto"), ([{"CPU": 4}], "cuda")])
def test_a_cluster_that_could_never_start_a_worker(nodes, device):
    with pytest.raises(fewseg.InputError, match="The Ray cluster has no"):
        workers._workforce(nodes, device)


@pytest.fixture
def send(job, tmp_path):
    """After a plain run, hand all its inputs to a new worker in this process, as Ray would."""
    job.run()
    sources = find_inputs([job.inputs])
    parcel = workers._Parcel(0, sources, [workers._sizes(source) for source in sources])
    shutil.copy(job.out / "task.fewseg", tmp_path)
    settings = {"formats": [], "sensitivity": 0.6, "pixel_size": None}
    options = {"overwrite": False, "device": "cpu", "cache": False, "version": workers.version("fewseg")}
    order = workers._Order(options=settings, root=job.out, scratch=tmp_path, **options)

    def send(**changes):
        worker = workers.Worker(pickle.dumps(replace(order, **changes)))
        return pickle.loads(worker({"parcel": pickle.dumps(parcel)})["reply"])

    return send


def test_a_worker_that_differs_from_the_driver_stops_the_run_and_touches_nothing(job, tmp_path, send):
    before = outputs(job.out)

    replies = [send(version="0.0.1"), send(scratch=tmp_path / "unmounted")]
    (job.inputs / "b.png").unlink()
    replies.append(send())

    assert all(isinstance(reply, fewseg.InputError) for reply in replies)
    for reply, text in zip(
        replies, ("Install 0.0.1", f"{job.out} cannot be seen", "b.png cannot be seen"), strict=True
    ):
        assert text in str(reply)
    assert outputs(job.out) == before


def test_an_input_that_kills_every_worker_fails_alone(job, send, engine, monkeypatch):
    predict = engine.predict

    def die_on_b(self, fit, picture, **options):
        if (picture.pixels > 100).sum() == 36:
            raise SystemExit
        return predict(self, fit, picture, **options)

    monkeypatch.setattr(engine, "predict", die_on_b)
    for _ in range(3):
        with pytest.raises(SystemExit):
            send()
    _, outcomes = send()

    assert [outcome.result.status for outcome in outcomes] == ["done", "failed", "done"]
    assert "more memory" in outcomes[1].result.message
    assert not (job.out / "masks/b.png").exists(), "the mask of the earlier settings would pass for a result"
