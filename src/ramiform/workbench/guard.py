"""Let in only this run's own page, and tell the browser to let nothing out."""

import secrets
from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MEGABYTE = 2**20
MAX_UPLOAD = 2048 * MEGABYTE
MAX_BODY = 32 * MEGABYTE  # of any other request
UPLOADS = ("/api/files", "/api/prediction")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; frame-src 'self'; frame-ancestors 'none'; base-uri 'none'; "
    "form-action 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "cache-control": "no-store",  # no patient's image is left in the browser's cache
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}
FORBIDDEN = "This address is not valid. Open the one that `ramiform serve` printed."


class Guard:
    """Serves ``app`` under /<token>/.

    The token is in the path and not in a cookie, since browsers send a cookie to every port of a
    host. ``ticket`` is a path that leads to the token just once: the browser is started with it,
    as other users of the computer can read a program's arguments.
    """

    def __init__(self, app: ASGIApp, port: int, max_upload: int = MAX_UPLOAD) -> None:
        self.app, self.max_upload = app, max_upload
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        headers = Headers(scope=scope)
        prefix = f"/{self.token}"
        limit = self.max_upload if scope["path"].removeprefix(prefix) in UPLOADS else MAX_BODY
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, _too_large(limit))
            return message

        async def secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    sent.setdefault(name, value)
            await send(message)

        answer = self._refusal(scope, headers, limit) or self.app
        await answer({**scope, "root_path": prefix}, limited, secured)

    def _refusal(self, scope: Scope, headers: Headers, limit: int) -> Response | None:
        host, first = headers.get("host", ""), [*scope["path"].split("/"), ""][1].encode()
        reading = scope["method"] in ("GET", "HEAD")
        own = f"http://{host}"
        # The Host stops a name that was re-pointed at this computer; the Origin, other sites.
        if host not in self.hosts or headers.get("origin", own if reading else None) != own:
            return PlainTextResponse(FORBIDDEN, 403)
        if self.ticket is not None and compare_digest(first, self.ticket.encode()):
            self.ticket = None
            return RedirectResponse(f"/{self.token}/")
        if not compare_digest(first, self.token.encode()):
            return PlainTextResponse(FORBIDDEN, 403)
        if scope["path"] == f"/{self.token}":
            return RedirectResponse(f"/{self.token}/")
        stated = headers.get("content-length", "0")
        if not stated.isdecimal() or int(stated) > limit:
            return JSONResponse({"error": _too_large(limit)}, 413)
        return None


def _too_large(limit: int) -> str:
    return f"That is over the limit of {limit / MEGABYTE:,.0f} MB for one request."
