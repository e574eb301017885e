"""Who may talk to the server: a page that it served itself, to someone who had its token."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::([0-9]{1,5}))?")
"""Any port, since an SSH tunnel may end on another."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The token comes in the address once, and then as a cookie that scripts cannot read."""

    def __init__(self, app: ASGIApp, *, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope)
        host = request.headers.get("host", "")
        loopback = _LOOPBACK.fullmatch(host)
        cookie = f"fewseg-{loopback[1]}" if loopback else ""
        in_address = self._is_token(request.query_params.get("token"))
        answer = self._app
        if not loopback or request.headers.get("origin") not in (None, f"http://{host}"):
            answer, in_address = PlainTextResponse("The studio answers only its own page, on this machine.", 403), False
        elif not (in_address or self._is_token(request.cookies.get(cookie))):
            answer = PlainTextResponse("Open the whole address that `fewseg studio` printed, with its token.", 403)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if in_address:
                    headers.append("Set-Cookie", f"{cookie}={self._token}; Path=/; HttpOnly; SameSite=Strict")
            await send(message)

        await answer(scope, receive, send_guarded)

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(errors="replace"), self._token.encode())
