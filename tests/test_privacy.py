"""Nothing leaves the machine once the weights are there. These tests run the real model in new processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from fewseg.inference.engines import open_engine

# Libraries keep quiet when they see these, as they would not on a user's machine.
QUIETENING = {"CI", "TF_BUILD", "JENKINS_URL", "GITHUB_ACTIONS", "DO_NOT_TRACK", "HF_HUB_OFFLINE", "DISABLE_TELEMETRY"}


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


@pytest.fixture
def guarded(tmp_path, listener):
    """Run Python for a new user with a cold cache. Returns the process and its attempts to use the network."""
    log = tmp_path / "network.log"
    (tmp_path / "home").mkdir()
    environment = {
        key: value
        for key, value in os.environ.items()
        if key not in QUIETENING and not key.upper().endswith(("_PROXY", "_TELEMETRY", "_VERBOSITY"))
    } | {
        **dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(tmp_path / "home")),
        "PYTHONPATH": str(Path(__file__).parent / "network_guard"),
        "NETWORK_GUARD_LOG": str(log),
        "FEWSEG_CACHE_DIR": str(tmp_path / "cache"),
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
        "HF_ENDPOINT": f"http://127.0.0.1:{listener.getsockname()[1]}",
    }

    def run(*arguments, **changes):
        # The pipes close only when the last child has ended, so the log is complete.
        command = [sys.executable, *arguments]
        process = subprocess.run(command, env=environment | changes, capture_output=True, text=True)
        lines = log.read_text("utf-8").splitlines()
        assert "guarded" in lines
        return process, [line for line in lines if line != "guarded"]

    return run


@pytest.mark.parametrize(
    ("attempt", "event"),
    [
        ("socket.socket().connect(('127.0.0.1', {port}))", "socket.connect"),
        ("socket.getaddrinfo('127.0.0.1', {port})", "socket.getaddrinfo"),
    ],
)
def test_the_guard_catches_a_child_whose_failure_goes_unnoticed(guarded, listener, attempt, event):
    child = "import socket; " + attempt.format(port=listener.getsockname()[1])

    process, attempts = guarded("-c", f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {child!r}])")

    assert process.returncode == 0
    assert [line.split()[0] for line in attempts] == [event]
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_a_first_run_with_the_weights_present_uses_no_network(guarded, job):
    """The best quality runs all that the fast one does, and SAM too."""
    open_engine(quality="best")

    process, attempts = guarded("-m", "fewseg", *job.arguments("--format", "coco", "--quality", "best"))

    assert process.returncode == 0, process.stderr
    assert attempts == []


def test_no_weights_and_no_network_gives_one_message(guarded, job, tmp_path):
    empty = str(tmp_path / "empty")

    process, attempts = guarded("-m", "fewseg", *job.arguments(), HF_HOME=empty, HF_HUB_CACHE=empty, FEWSEG_WEIGHTS="")

    assert attempts
    assert process.returncode == 2
    [message] = process.stderr.splitlines()
    assert "fewseg download" in message
    assert not job.out.exists()
