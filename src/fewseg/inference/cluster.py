"""`--ray ADDRESS`: joining a Ray cluster, or starting one here, with no word to anyone else."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from fewseg.errors import InputError

_CONNECT_SECONDS = 10
_ADDRESSES = "Give the head's HOST:PORT, such as head:6379; auto, for the cluster that this machine is in; or local."


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Be connected to Ray. A connection that the caller has made is used for `auto`, and left open."""
    if address not in ("auto", "local"):
        _knock(address, _endpoint(address))
    with patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"), ExitStack() as stack:
        try:
            import ray
            import ray.data
        except ImportError as error:
            raise InputError(f"--ray needs Ray Data ({error}). Install it: pip install 'fewseg[ray]'") from error

        if not ray.is_initialized():
            stack.enter_context(_unobtrusive(local=address == "local"))
            stack.callback(ray.shutdown)
            _connect(address)
        elif address not in ("auto", ray.get_runtime_context().gcs_address):
            raise InputError(f'This process is already connected to Ray. Pass ray="auto" in place of {address!r}.')
        yield


def cause_of(error: BaseException) -> str:
    """The last line of one of Ray's errors, which hold whole tracebacks."""
    return str(error.__cause__ or error).strip().rpartition("\n")[2]


def _endpoint(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if "://" in address:
        raise InputError(f"--ray is {address!r}, but Ray Data cannot run through Ray Client or HTTP. {_ADDRESSES}")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"--ray is {address!r}. {_ADDRESSES}")
    return host.strip("[]"), int(port)


def _knock(address: str, endpoint: tuple[str, int]) -> None:
    """Ray itself would go on trying a dead address for minutes."""
    try:
        socket.create_connection(endpoint, _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error}). Check the address, and try `ray status`."
        ) from error


@contextmanager
def _unobtrusive(*, local: bool) -> Iterator[None]:
    """Turn off what Ray has no option for. Should it rename one of these, `patch` raises before anything starts."""
    with ExitStack() as stack:
        # Or Ray learns this machine's address by connecting a socket to a public DNS server, and listens there.
        stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        if local:
            stack.enter_context(patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"))
            # Even with the dashboard and the statistics off, this server asks the clouds' metadata addresses.
            stack.enter_context(patch("ray._private.node.Node.start_api_server", lambda *_, **__: None))
        else:
            stack.enter_context(patch("ray._private.ray_constants.NUM_REDIS_GET_RETRIES", 1))
        log = logging.getLogger("ray.data")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        yield


def _connect(address: str) -> None:
    import ray

    # Ray asks Google's metadata server about any TPU that it finds.
    starting = {"include_dashboard": False, "resources": {"TPU": 0}} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **starting)
    except Exception as error:  # Ray raises built-in errors of many kinds, as well as its own.
        advice = "Run fewseg on one of the cluster's machines, with the same versions of Ray and Python."
        raise InputError(
            f"Ray could not start ({cause_of(error)}). Run without --ray."
            if starting
            else f"The Ray cluster {address} cannot be joined ({cause_of(error)}). {advice}"
        ) from error
