"""With this folder on PYTHONPATH, a Python process reaches only loopback, and has a fake engine that can die."""

import os
import sys
from pathlib import Path

NOTES = Path(os.environ["RAY_TEST_NOTES"])
LOOPBACK = {"127.0.0.1", "::1", "localhost", None}
DEADLY_SIDE = 11
"""The first worker to meet a square of this size is killed."""


def note(name, line):
    with (NOTES / name).open("a") as stream:
        print(line, file=stream)


def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in LOOPBACK:
        note("network", f"{event} {host} {sys.orig_argv[:3]}")
        raise ConnectionRefusedError("The test blocks the network.")


def install_engine(*, worker):
    from tests import fake_engine

    class Engine(fake_engine.Engine):
        def download(self):
            note("loads", os.getpid())

        def predict(self, fit, picture, **options):
            side = round((picture.pixels > 100).sum() ** 0.5)
            if side == DEADLY_SIDE and not (NOTES / "deaths").exists():
                note("deaths", side)
                os.kill(os.getpid(), 9)
            return super().predict(fit, picture, **options)

    if worker:
        fake_engine.Engine = Engine
    sys.modules.update(dict.fromkeys(fake_engine.MODULES, fake_engine))


sys.addaudithook(guard)
if any(argument.endswith("default_worker.py") for argument in sys.orig_argv):
    install_engine(worker=True)
elif "fewseg" in sys.orig_argv:
    install_engine(worker=False)
