"""The middleware that every request passes first: the right host name, origin, token and size.

There is no cookie, since browsers send one to every port of a host. A page keeps its token in
`localStorage`, which belongs to one port, so the pages' own files are served without it.
"""

import ipaddress
import re
import socket
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import (
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from egosense.journal.uploads import LARGEST_PART_BYTES
from egosense.network import is_loopback
from egosense.sensors.phone.admission import Refusal
from egosense.sensors.phone.page import MAX_UPLOAD_BYTES
from egosense.sensors.phone.sensor_logger import MAX_BATCH_BYTES
from egosense.service.web.sites import Site

PAGE = Path(__file__).with_name("page")
# All that the phone's port serves, whatever the token. A new route is closed until it is here.
PHONE_ROUTES = re.compile(
    r"GET /|GET /page/[\w.-]+|POST /api/phone/upload|GET /api/phone/activities"
    r"|POST /api/teach|POST /api/examples/[\w-]+/undo"
    r"|(PUT|PATCH|GET|DELETE) /api/journal/upload|GET /api/phone/forgotten|POST /api/phone/lesson"
)
LOGGER_PATH = "/api/phone/sensor-logger"
LARGEST_BODIES = {
    "/api/phone/upload": MAX_UPLOAD_BYTES,
    LOGGER_PATH: MAX_BATCH_BYTES,
    "/api/journal/upload": LARGEST_PART_BYTES,
    "/api/recognise": 100 << 20,
}
LARGEST_OTHER_BODY = 64 << 10
HEADERS = {
    # A phone that is away starts its microphone's script again from a blob.
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_TOKEN_ADVICE = {
    "dashboard": "Open what `egosense dashboard` prints.",
    "phone page": "Scan the code that egosense shows.",
}
_HOME_PAGES = {"dashboard": PAGE / "index.html", "phone page": PAGE / "phone.html"}


class Guard:
    def __init__(self, app: ASGIApp, site: Site, allowed_origins: Sequence[str] = ()) -> None:
        self._app, self._site, self._origins = app, site, allowed_origins
        self._is_public = not is_loopback(site.host)
        self._names = {"localhost", site.host.lower()}
        if self._is_public:
            machine = socket.gethostname().lower()
            self._names |= {machine, f"{machine}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = HTTPConnection(scope)
        is_logger = self._site.role == "sensor logger"
        try:
            handler = self._admit_logger(request) if is_logger else self._admit(request)
            _check_size(request)
        except Refusal as refusal:
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close"})
            handler = JSONResponse({"detail": str(refusal)}, refusal.status)
            if is_logger:
                handler = PlainTextResponse(str(refusal), refusal.status)
        await handler(scope, receive, send_with_headers)

    def _admit(self, request: HTTPConnection) -> ASGIApp:
        role, route = self._site.role, f"{request.scope.get('method')} {request.scope['path']}"
        self._check_origin(request)
        if role == "phone page" and not PHONE_ROUTES.fullmatch(route):
            raise Refusal(403, "The phone's page may send and teach, and nothing else.")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        token = bearer if scheme.lower() == "bearer" else request.query_params.get("token", "")
        # Kept for streams, which end when it is revoked.
        request.state.token = token = token.strip()
        is_admitted = self._site.accepts(token)
        if route == "GET /":
            return self._home_page(request, is_admitted=is_admitted)
        if not (is_admitted or re.fullmatch(r"GET /page/[\w.-]+", route)):
            raise Refusal(401, f"This needs the token. {_TOKEN_ADVICE[role]}")
        return self._app

    def _home_page(self, request: HTTPConnection, *, is_admitted: bool) -> Response:
        """It holds no data. Its script uses the token that it has stored, or asks for one."""
        is_browser = "text/html" in request.headers.get("accept", "")
        if is_browser and not is_admitted and "token" in request.query_params:
            # So that an old address never replaces a good stored token.
            return RedirectResponse("/", status_code=303)
        page = _HOME_PAGES[self._site.role].read_bytes()
        return Response(page, 200 if is_admitted else 401, media_type="text/html")

    def _admit_logger(self, request: HTTPConnection) -> ASGIApp:
        scope = request.scope
        if not self._site.accepts(scope["path"].strip("/")):
            raise Refusal(403, "Wrong address. Copy the whole of the one that egosense printed.")
        if scope.get("method") != "POST":
            raise Refusal(
                405,
                "This address is for the Sensor Logger app's HTTP Push. To use this browser as "
                "the sensor instead, start egosense with --phone.",
            )
        scope["path"] = LOGGER_PATH
        return self._app

    def _check_origin(self, request: HTTPConnection) -> None:
        headers = request.headers
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self.knows(host):
            raise Refusal(403, "This service is not known by that host name. Name it with --host.")
        if origin is None:
            # Another page's <img> or <script> sends no Origin.
            is_foreign = headers.get("sec-fetch-site") in ("same-site", "cross-site")
            is_foreign = is_foreign and headers.get("sec-fetch-dest") != "document"
        else:
            own = f"{self._site.scheme}://{host.lower()}"
            is_foreign = origin.lower() not in (own, *self._origins)
        if is_foreign:
            raise Refusal(403, "Another page may use this service only with --allow-origin.")

    def knows(self, host: str) -> bool:
        """DNS rebinding needs a name of the attacker's, so a plain address is safe."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or self._is_public
        except ValueError:
            return False


def _check_size(request: HTTPConnection) -> None:
    if "transfer-encoding" in request.headers:
        raise Refusal(411, "Send the body whole, with a Content-Length.")
    largest = LARGEST_BODIES.get(request.scope["path"], LARGEST_OTHER_BODY)
    if int(request.headers.get("content-length", 0)) > largest:
        raise Refusal(413, f"A request may hold at most {largest >> 10:,} kB.")
