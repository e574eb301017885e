import shutil
import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from fewseg.studio import worker
from fewseg.studio.app import create_server
from fewseg.studio.project import Options, open_project
from fewseg.studio.session import Session
from tests.studio.helpers import PATIENCE, TOKEN, Client, FakeModel, Tab

# Chromium would otherwise look up its maker's hosts.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


@pytest.fixture
def folder(job):
    """`a.png`, `b.png` and `sub/c.png`: bright squares on a dark ground, 32 x 48."""
    return job.inputs


@pytest.fixture
def serve(monkeypatch, engine):
    """Start a studio on a folder, with the fake model, in this process. Each start stops the one before."""
    monkeypatch.setattr(worker, "Model", FakeModel)
    monkeypatch.setattr(FakeModel, "predicted", [])

    @contextmanager
    def running(folder, **options):
        with open_project(folder, Options(**options)) as project, socket.create_server(("127.0.0.1", 0)) as listener:
            session = Session(project)
            server = create_server(session, token=TOKEN)
            thread = threading.Thread(target=server.run, args=([listener],))
            with session.running(), Client(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={TOKEN}") as client:
                thread.start()
                try:
                    yield client
                finally:
                    server.should_exit = server.force_exit = True
                    thread.join()

    with ExitStack() as stack:

        def start(folder, **options):
            stack.close()
            return stack.enter_context(running(folder, **options))

        yield start


@pytest.fixture(scope="package")
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "These tests need Chromium on the PATH. scripts/install-chromium installs it."
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def visit(chromium):
    """Open an address in a new tab. No tab may meet a script's error, or ask for anything from elsewhere."""
    context = chromium.new_context(viewport={"width": 1000, "height": 700})
    context.set_default_timeout(1000 * PATIENCE)
    faults = []
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("request", lambda request: "http://127.0.0.1:" in request.url[:22] or faults.append(request.url))

    def open_tab(address):
        page = context.new_page()
        page.goto(address)
        return Tab(page)

    yield open_tab
    context.close()
    assert faults == []
