"""The ports that the web server listens on: who each is for, and whether it has TLS."""

import errno
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from egosense.errors import InputError
from egosense.network import is_loopback, reachable_hosts
from egosense.secret_store import (
    DASHBOARD_TOKEN,
    PHONE_PAGE_TOKEN,
    SENSOR_LOGGER_TOKEN,
    is_secret,
    read_secret,
)
from egosense.sensors.devices.choices import DeviceChoices

if TYPE_CHECKING:
    from egosense.service.web.certificate import Certificate

DASHBOARD_PORT, PHONE_PAGE_PORT = 8750, 8751

Role = Literal["dashboard", "phone page", "sensor logger"]
_TOKENS: dict[Role, str] = {
    "dashboard": DASHBOARD_TOKEN,
    "phone page": PHONE_PAGE_TOKEN,
    "sensor logger": SENSOR_LOGGER_TOKEN,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerOptions:
    # With none, the dashboard stays on this machine and the phone's page is on every interface.
    host: str | None = None
    port: int | None = None
    phone_port: int | None = None
    allowed_origins: Sequence[str] = ()
    cert_file: Path | None = None
    key_file: Path | None = None


@dataclass(frozen=True, slots=True)
class Site:
    """One listening socket. Its role decides which token it takes and what it serves."""

    role: Role
    host: str
    socket: socket.socket
    certificate: "Certificate | None" = None

    @property
    def scheme(self) -> str:
        return "https" if self.certificate else "http"

    @property
    def urls(self) -> list[str]:
        port = self.socket.getsockname()[1]
        hosts = (f"[{host}]" if ":" in host else host for host in reachable_hosts(self.host))
        return [f"{self.scheme}://{host}:{port}" for host in hosts]

    @property
    def urls_with_token(self) -> list[str]:
        """The Sensor Logger app is given nothing but an address, so its token is the path."""
        prefix = "" if self.role == "sensor logger" else "?token="
        return [f"{url}/{prefix}{read_secret(_TOKENS[self.role])}" for url in self.urls]

    def accepts(self, token: str) -> bool:
        return is_secret(_TOKENS[self.role], token)


def open_sites(
    options: ServerOptions, choices: DeviceChoices | None, *, dashboard: bool
) -> Iterator[Site]:
    """The dashboard's first site is plain HTTP on loopback, for this machine's own commands."""

    def certificate() -> "Certificate":
        from egosense.service.web.certificate import load_certificate

        return load_certificate(options.cert_file, options.key_file)

    if options.host is not None and not options.host.strip():
        raise InputError("--host is empty. Give an address, or 0.0.0.0 for every interface.")
    if dashboard:
        host = options.host or "127.0.0.1"
        if is_loopback(host):
            yield Site("dashboard", host, _listen(host, options.port, DASHBOARD_PORT, "--port"))
        else:
            tls, public = certificate(), _listen(host, options.port, DASHBOARD_PORT, "--port")
            yield Site("dashboard", "127.0.0.1", _listen("127.0.0.1", 0, 0, "--port"))
            yield Site("dashboard", host, public, tls)
    if choices and choices.served_by("phone page"):
        tls, host = certificate(), options.host or "0.0.0.0"
        listener = _listen(host, options.phone_port, PHONE_PAGE_PORT, "--phone-port")
        yield Site("phone page", host, listener, tls)
    if choices and (address := choices.logger_address):
        unless_plain = None if choices.imu_plain_http else certificate()
        listener = _listen(*address, 0, "--imu phone:PORT")
        yield Site("sensor logger", address[0], listener, unless_plain)


def _listen(host: str, port: int | None, usual: int, option: str) -> socket.socket:
    """A port that was asked for must be free. With none: the usual one, or else any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, usual if port is None else port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) != errno.EADDRINUSE:
            raise InputError(
                f"Cannot listen on {host} ({error}). Give one of this machine's addresses, and "
                f"{option} a number above 1023."
            ) from error
        if port is None:
            return _listen(host, 0, 0, option)
        raise InputError(f"Port {port} is taken. Give another with {option}.") from error
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
