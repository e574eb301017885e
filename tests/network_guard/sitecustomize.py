"""With this folder on PYTHONPATH, every Python process logs and blocks its connections and name look-ups."""

import os
import sys

_LOG = os.environ["NETWORK_GUARD_LOG"]
_EVENTS = {
    f"socket.{name}"
    for name in ("connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr", "getnameinfo")
}


def _record(line):
    with open(_LOG, "a", encoding="utf-8") as log:  # noqa: PTH123  (Nothing is imported ahead of the program.)
        print(line, file=log)


def _guard(event, arguments):
    if event in _EVENTS:
        _record(f"{event} {arguments!r}")
        raise ConnectionRefusedError("The test blocks the network.")


sys.addaudithook(_guard)
_record("guarded")
