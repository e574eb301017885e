import os
import socket

import httpx
import pytest

from fewseg.cli import main
from tests.jobs import photo, save, square
from tests.studio.helpers import TOKEN


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """The command sets a variable for its process."""
    monkeypatch.setattr(os, "environ", os.environ.copy())


def test_only_the_page_with_the_token_is_answered(serve, folder):
    studio = serve(folder)
    root, port = str(studio.base_url), studio.base_url.port
    paths = ["/", "/main.js", studio.item("a.png") + "/thumbnail", "/api/task"]

    with httpx.Client(base_url=root, trust_env=False) as stranger:
        assert {stranger.get(path).status_code for path in paths} == {403}
        assert stranger.get("/", params={"token": TOKEN[:-1] + "é"}).status_code == 403
        assert not stranger.cookies
        first = stranger.get("/", params={"token": TOKEN})
        assert "HttpOnly" in first.headers["set-cookie"]
        assert "default-src 'self'" in first.headers["content-security-policy"]
        assert stranger.get("/main.js").headers["content-type"].startswith("text/javascript")

    for headers in (
        {"Host": "studio.example"},
        {"Host": f"127.0.0.1.example:{port}"},
        {"Origin": "http://studio.example"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
    ):
        refused = studio.post("/api/classes", json={"name": "spy"}, headers=headers)
        assert refused.status_code == 403
        assert "set-cookie" not in refused.headers
    assert studio.classes() == {1: "object"}
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert studio.get("/", headers=tunnel).status_code == 200


def test_nothing_is_served_from_outside_the_folder(serve, folder, tmp_path):
    save(tmp_path / "private/x.png", photo(square(5)))
    (folder / "link.png").symlink_to(tmp_path / "private/x.png")
    (folder / "linked").symlink_to(tmp_path / "private")
    (folder / "inner.png").symlink_to(folder / "a.png")

    studio = serve(folder)

    assert set(studio.cards()) == {"a.png", "b.png", "inner.png", "sub/c.png"}
    assert "link.png" in studio.sync()["notes"][0]
    for path in (
        "/..%2Fapp.py",
        "/%2E%2E/app.py",
        "/a.png",
        "/docs",
        "/openapi.json",
        "/api/items/..%2Fa.png/thumbnail",
    ):
        assert studio.get(path).status_code == 404


@pytest.mark.parametrize(("place", "advice"), [("missing", "is not a folder"), ("empty", "No images")])
def test_a_folder_without_pictures_is_refused_and_left_alone(tmp_path, capsys, place, advice):
    (tmp_path / "empty").mkdir()

    assert main(["studio", str(tmp_path / place), "--port", "0"]) == 2

    out, err = capsys.readouterr()
    assert (out, advice in err) == ("", True)
    assert [path.name for path in tmp_path.rglob("*")] == ["empty"]


def test_a_port_in_use_is_refused(folder, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["studio", str(folder), "--port", str(taken.getsockname()[1])]) == 2
    assert "--port 0" in capsys.readouterr().err
