"""Keeps other sites' pages, which the user's browser also runs, from reading or changing a home."""

import ipaddress
import socket
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, *, host: str, read_only: bool) -> None:
        self._app, self._read_only = app, read_only
        machine = socket.gethostname().lower()
        self._names = {"localhost", host.lower(), machine, f"{machine.partition('.')[0]}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("cache-control", "no-cache")
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        app = JSONResponse({"error": refusal}, 403) if refusal else self._app
        await app(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> str | None:
        headers = request.headers
        if not self._is_own_name(headers.get("host", "")):
            return "This server does not go by that name. Use its address, or name it with --host."
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if request.method in ("GET", "HEAD"):
            is_data = request.scope["path"].startswith("/api/")
            return "Another site's page cannot read this home." if is_data and is_foreign else None
        if self._read_only:
            return "This page is read-only. Start `robo-assets review` without --read-only."
        is_foreign |= headers.get("origin", "").partition("://")[2] != headers["host"]
        if is_foreign or headers.get("content-type") != "application/json":
            return "Only the review page itself can change this home."
        return None

    def _is_own_name(self, host: str) -> bool:
        """A site could point a name of its own at this machine, but not an address."""
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name.strip("[]")).version)
        return name.lower() in self._names
