"""The web server: one application behind every site, on a thread of its own."""

import asyncio
import io
import logging
import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from egosense.errors import InputError
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.live import LiveFeed
from egosense.sensors.switches import Switches
from egosense.service.web.hub import Hub
from egosense.service.web.phone_link import PhoneLink
from egosense.service.web.sites import ServerOptions, Site, open_sites

if TYPE_CHECKING:
    import uvicorn
    from starlette.types import ASGIApp

    from egosense.service.web.state import AppState

logger = logging.getLogger(__name__)

# For subscribers to get the last events. One that is stalled is not waited for.
CLOSING_SECONDS = 0.6
INSTRUCTIONS = {
    "phone page": "Scan this code with a phone on the same network, then tap Start.",
    "sensor logger": (
        "In the Sensor Logger app, switch on Accelerometer, Gravity and Gyroscope. Under Settings >"
        " Data Streaming, enable HTTP Push to this address, then start recording. On an iPhone,"
        " leave Standardise Units & Frames off, or give --imu-sign android."
    ),
}


class WebServer:
    """Its ports are taken at once. Requests wait in them until it is started."""

    def __init__(
        self,
        options: ServerOptions,
        choices: DeviceChoices | None = None,
        *,
        get_state: "Callable[[], AppState] | None" = None,
    ) -> None:
        """With no `get_state`, there is no service to ask, and so no dashboard."""
        self.hub = Hub()
        self._origins = [_parse_origin(origin) for origin in options.allowed_origins]
        self.sites = list(open_sites(options, choices, dashboard=get_state is not None))
        self._get_state = get_state
        self._servers: list[uvicorn.Server] = []
        self._thread: threading.Thread | None = None
        # Closing one end makes the other readable, which ends the wait for a first client.
        self._open_end, self._watched_end = socket.socketpair()

    @property
    def is_started(self) -> bool:
        return self._thread is not None

    def start(self, phone: PhoneLink | None = None) -> None:
        self._thread = threading.Thread(target=self._serve, args=[phone], name="web", daemon=True)
        self._thread.start()
        for site in self.sites:
            _log_addresses(site)

    def close(self) -> None:
        self.hub.close()
        self.hub.wait_for_subscribers_to_leave(CLOSING_SECONDS / 2)
        self._open_end.close()
        # Python may abort if it exits while a thread is inside an extension's import.
        while self._thread and self._thread.is_alive() and not self._servers:
            self._thread.join(0.02)
        self._watched_end.close()
        for server in self._servers:
            server.should_exit = server.force_exit = True
        if self._thread:
            self._thread.join(CLOSING_SECONDS / 2)
        if not self._servers:
            for site in self.sites:
                site.socket.close()

    def _serve(self, phone: PhoneLink | None) -> None:
        # The imports below take 25 MB, and many a run never has a client. A phone's sensors need
        # their states sent from the start.
        watched = [self._watched_end, *(site.socket for site in self.sites)]
        if phone is None and self._watched_end in select.select(watched, [], [])[0]:
            return
        import uvicorn

        from egosense.service.web.app import build_app, guarded

        app = build_app(self.hub, self._get_state, self.sites, phone)
        configs = [_config(guarded(app, site, self._origins), site) for site in self.sites]
        self._servers = list(map(uvicorn.Server, configs))

        async def serve_all() -> None:
            pump = asyncio.create_task(phone.pump()) if phone else None
            pairs = zip(self._servers, self.sites, strict=True)
            await asyncio.gather(*(server.serve([site.socket]) for server, site in pairs))
            if pump:
                pump.cancel()

        asyncio.run(serve_all())


@contextmanager
def open_live_feed(
    choices: DeviceChoices, options: ServerOptions | None = None
) -> Iterator[LiveFeed]:
    """For a command with no dashboard. A web server runs only if a phone needs it."""
    with (
        closing(LiveFeed(choices, off=Switches().off)) as feed,
        closing(WebServer(options or ServerOptions(), choices)) as server,
    ):
        if server.sites:
            server.start(PhoneLink(feed, Switches()))
        yield feed


def _config(app: "ASGIApp", site: Site) -> "uvicorn.Config":
    import uvicorn

    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        ssl_certfile=site.certificate.file if site.certificate else None,
        ssl_keyfile=site.certificate.key_file if site.certificate else None,
        ws_max_size=4096,
        # A compressor for each subscriber would cost the loop more than it saves the wire.
        ws_per_message_deflate=False,
    )
    config.load()
    if config.ssl:
        # websockets' blocking client, which `subscribe` uses, can lose its request if it is written
        # while another thread reads a TLS 1.3 session ticket.
        config.ssl.num_tickets = 0
    return config


def _log_addresses(site: Site) -> None:
    tls = site.certificate
    if site.role == "dashboard":
        # `subscribe` checks a self-made certificate against this. Browsers ignore it.
        pin = f"#sha256={tls.fingerprint.replace(':', '')}" if tls and tls.is_self_made else ""
        for url in site.urls_with_token:
            logger.info("Dashboard: %s%s", url, pin)
    else:
        import segno

        addresses, code = site.urls_with_token, io.StringIO()
        segno.make(addresses[0], micro=False).terminal(code, compact=True)
        lines = "\n".join(f"Phone: {address}" for address in addresses)
        logger.info("%s\n%s%s", INSTRUCTIONS[site.role], code.getvalue(), lines)
    if site.role == "sensor logger" and not tls:
        logger.warning("The phone's motion is not encrypted. Use a network that you trust.")
    elif tls and tls.is_self_made:
        logger.info(
            "If the app refuses the certificate, add --imu-plain-http. Its SHA-256 is %s"
            if site.role == "sensor logger"
            else "The browser will warn once, since egosense made its own certificate. Go on if "
            "that has this SHA-256 fingerprint:\n%s",
            tls.fingerprint,
        )


def _parse_origin(text: str) -> str:
    """As a browser writes it: no path, and no port if that is the scheme's own."""
    scheme, _, rest = text.strip().lower().partition("://")
    host = rest.partition("/")[0]
    if scheme not in ("http", "https") or not host or "*" in host:
        raise InputError(
            f"--allow-origin {text!r} is not one page's origin. Write it like "
            "http://localhost:5173."
        )
    return f"{scheme}://{host.removesuffix(':80' if scheme == 'http' else ':443')}"
