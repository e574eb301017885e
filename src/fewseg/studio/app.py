"""The routes. No request names a path: pictures go by id, and the page's own files by a fixed list."""

import asyncio
import json
import math
import tempfile
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Body, Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from fewseg.errors import InputError
from fewseg.formats.exports import check_format
from fewseg.inference.folder import OutFolder
from fewseg.inference.task import save_task
from fewseg.studio.board import Card
from fewseg.studio.guard import Guard
from fewseg.studio.labelling import ConflictError
from fewseg.studio.session import NotFoundError, Session

_PAGE = Path(str(files("fewseg.studio") / "page"))
_MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATUS = {ConflictError: 409, NotFoundError: 404}
_REPORT_POLICY = "sandbox allow-scripts"
"""The report has its own policy for the rest."""

_routes = APIRouter()


def create_server(session: Session, *, token: str) -> uvicorn.Server:
    """Nothing is logged or traced, since addresses hold the token."""
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    app.state.session = session
    app.include_router(_routes)
    app.add_exception_handler(InputError, _refuse)
    app.add_exception_handler(OSError, _refuse)
    quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False}
    return uvicorn.Server(
        uvicorn.Config(Guard(app, token=token), lifespan="off", ws="none", timeout_graceful_shutdown=3, **quiet)
    )


def _json(content: object, status: int = 200) -> Response:
    """Escaped to ASCII, which also carries a file name that is not valid Unicode."""
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        return _json({"error": f"The server could not use its disk: {error.strerror or error}."}, 507)
    return _json({"error": str(error)}, next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 400))


async def _session(request: Request) -> Session:
    session: Session = request.app.state.session
    return session


Studio = Annotated[Session, Depends(_session)]


async def _card(studio: Studio, key: str) -> Card:
    return studio.card(key)


Chosen = Annotated[Card, Depends(_card)]
Text = Annotated[str, Body(embed=True)]
Texts = Annotated[list[str], Body(embed=True)]
Runs = Annotated[list[int], Body(embed=True)]


@_routes.post("/api/sync")
def sync(
    studio: Studio,
    session: Text,
    revision: Annotated[int, Body()],
    visible: Texts,
    focus: Annotated[str | None, Body()] = None,
) -> Response:
    return _json(studio.sync(session=session, revision=revision, focus=focus, visible=visible))


@_routes.get("/api/items/{key}")
def item(studio: Studio, card: Chosen) -> Response:
    return _json(studio.describe(card))


@_routes.get("/api/items/{key}/thumbnail")
def thumbnail(studio: Studio, card: Chosen) -> Response:
    return Response(studio.thumbnail(card), media_type="image/jpeg")


@_routes.get("/api/items/{key}/{index}/picture")
def picture(studio: Studio, card: Chosen, index: int, low: float = 0, high: float = 0) -> Response:
    window = (low, high) if -math.inf < low < high < math.inf else None
    content, media = studio.open(card, index).slices.render(index, window)
    return Response(content, media_type=media)


@_routes.get("/api/items/{key}/{index}/labels")
def layers(studio: Studio, card: Chosen, index: int) -> Response:
    return _json(studio.layers(card, index))


@_routes.put("/api/items/{key}/{index}/labels")
def save(studio: Studio, card: Chosen, index: int, labels: Runs, accepted: Runs, version: Text) -> Response:
    return _json({"version": studio.save(card, index, labels=labels, accepted=accepted, replaces=version)})


@_routes.post("/api/items/{key}/{index}/drawing")
def drawing(studio: Studio, card: Chosen, index: int) -> None:
    studio.expect_stroke(card, index)


@_routes.post("/api/items/{key}/{index}/proposal")
async def propose(
    studio: Studio, card: Chosen, index: int, strokes: Annotated[list[int] | None, Body(embed=True)] = None
) -> Response:
    answer = await run_in_threadpool(studio.propose, card, index, strokes)
    return _json({"labels": await asyncio.wrap_future(answer)})


@_routes.post("/api/classes")
def add_class(studio: Studio, name: Text) -> Response:
    return _json({"id": studio.add_class(name)})


@_routes.put("/api/classes/{key}")
def rename_class(studio: Studio, key: int, name: Text, was: Text) -> None:
    studio.rename_class(key, name, was=was)


@_routes.delete("/api/classes/{key}")
def delete_class(studio: Studio, key: int, was: Text) -> None:
    studio.delete_class(key, was=was)


@_routes.post("/api/export")
def export(studio: Studio, formats: Texts, overwrite: Annotated[bool, Body()] = False) -> None:
    for format in formats:
        check_format(format)
    studio.exporter.start(formats, overwrite=overwrite)


@_routes.delete("/api/export")
def stop_export(studio: Studio) -> None:
    studio.exporter.stop()


@_routes.get("/api/export/report")
def report(studio: Studio) -> Response:
    folder = OutFolder(studio.project.out, overwrite=False)
    if not folder.is_ours("report.html"):
        raise NotFoundError("There is no report yet. Export first.")
    return FileResponse(folder.root / "report.html", headers={"Content-Security-Policy": _REPORT_POLICY})


@_routes.get("/api/export/archive")
def archive(studio: Studio) -> Response:
    return _download(f"{studio.project.out.name}.zip", studio.exporter.write_archive)


@_routes.get("/api/task")
def task(studio: Studio) -> Response:
    fitted = studio.task()
    return _download(f"{studio.project.folder.name}.fewseg", lambda path: save_task(fitted, path))


def _download(name: str, write: Callable[[Path], Any]) -> Response:
    folder = tempfile.TemporaryDirectory(prefix="fewseg-")
    path = Path(folder.name, "download")
    try:
        write(path)
    except BaseException:
        folder.cleanup()
        raise
    return FileResponse(
        path, filename=name.encode(errors="replace").decode(), background=BackgroundTask(folder.cleanup)
    )


@_routes.get("/")
@_routes.get("/{name}")
def page(name: str = "index.html") -> Response:
    for file in _PAGE.iterdir():
        if file.name == name and file.suffix in _MEDIA:
            return Response(file.read_bytes(), media_type=_MEDIA[file.suffix])
    raise NotFoundError("There is no such page.")
