"""`fewseg studio`: open a folder, and serve it on the loopback address until interrupted."""

import logging
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

from fewseg.errors import InputError
from fewseg.studio.project import Options, open_project

HOST = "127.0.0.1"
USUAL_PORT = 8417

_log = logging.getLogger(__name__)


def serve(folder: Path, options: Options, *, port: int | None, browser: bool, announce: Callable[[str], None]) -> None:
    """`announce` is given the address, with its token, before anything is logged.

    Args:
        port: 0 takes any free one. None takes the usual one if it is free.
    """
    with _listen(port) as listener, open_project(folder, options) as project:
        token = secrets.token_urlsafe(24)
        address = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
        announce(address)
        for note in project.notes:
            _log.warning("%s", note)
        _log.info("Labels are saved in %s as you work. Press Ctrl+C to stop.", project.store.root)

        # These take seconds to import. A browser that connects meanwhile just waits.
        from fewseg.studio.app import create_server
        from fewseg.studio.session import Session

        if browser and _has_screen():
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        session = Session(project)
        with session.running():
            create_server(session, token=token).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "ports end at 65535"
        raise InputError(f"Cannot use port {port} ({reason}). Give another, or --port 0 for any free one.") from error


def _has_screen() -> bool:
    """Without one, as over SSH, `webbrowser` would take over the terminal with a text browser."""
    return sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
