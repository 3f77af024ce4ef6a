"""Results from a service that is running in another process, or on another machine."""

import hashlib
import json
import logging
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import msgspec
from websockets.exceptions import ConnectionClosedOK, InvalidStatus, WebSocketException
from websockets.sync.client import connect

from egosense.api.registry import SCHEMA_VERSION
from egosense.api.remote import Remote
from egosense.errors import InputError
from egosense.runtime.results import Result

logger = logging.getLogger(__name__)

# Several heartbeats.
SILENCE_SECONDS = 10.0
RETRY_SECONDS = 0.5


def subscribe(address: str | None = None, *, wait: bool = False) -> Iterator[Result]:
    """Yield a running service's windows and events, from now until it stops.

    `address` is the dashboard's, with its token; leave it out for a service of this user's on
    this machine. A broken connection is resumed where it left off. With `wait`, this also waits
    for a service to start, and follows it through restarts. Without, an absent or dead service
    raises `InputError`.
    """
    position, seq = "", 0
    while True:
        has_heard = False
        try:
            with suppress(ConnectionClosedOK):
                for message in _messages(address, position):
                    if position and message["type"] == "snapshot" and message["seq"] > seq + 1:
                        logger.warning("Some results were missed: the service no longer has them.")
                    has_heard, seq = True, message["seq"]
                    position = f"?run={message['run']}&since={seq}"
                    if message["type"] in ("window", "start", "end"):
                        yield msgspec.convert(message, Result)
            if not wait:
                return
        except InvalidStatus as error:
            raise InputError(
                "egosense refused this address. Give the one that `egosense dashboard` prints."
            ) from error
        except ssl.SSLCertVerificationError as error:
            raise InputError(
                f"That service's certificate is not trusted ({error.verify_message}). Give the "
                "whole address that it printed, with its #sha256."
            ) from error
        except (OSError, WebSocketException) as error:
            if not (wait or has_heard):
                raise InputError(
                    f"Cannot reach egosense ({error}). Start `egosense run`, or pass wait=True."
                ) from error
        time.sleep(RETRY_SECONDS)


def _messages(address: str | None, position: str) -> Iterator[dict]:
    remote = Remote.find() if address is None else _parse(address)
    if remote is None:
        raise ConnectionError("it is not running")
    with connect(
        f"{remote.url.replace('http', 'ws', 1)}/api/stream{position}",
        additional_headers={"Authorization": f"Bearer {remote.token}"},
        ssl=_pinned(address) if address else None,
        proxy=None,
        max_size=None,
    ) as socket:
        while True:
            message = json.loads(socket.recv(SILENCE_SECONDS))
            if message["schema"] > SCHEMA_VERSION:
                raise InputError(
                    "That service is a newer egosense than this one. Upgrade this one."
                )
            yield message


def _pinned(address: str) -> ssl.SSLContext | None:
    """Trusts the self-made certificate whose fingerprint ends the address, if one does."""
    parts = urlsplit(address)
    if parts.scheme != "https":
        return None
    if not (pin := parse_qs(parts.fragment).get("sha256")):
        return ssl.create_default_context()
    pem = ssl.get_server_certificate(
        (parts.hostname or "", parts.port or 443), timeout=SILENCE_SECONDS
    )
    if hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest() != pin[0].lower():
        raise InputError(
            "That service's certificate is not the one in this address. Copy the address that it "
            "printed as it started."
        )
    context = ssl.create_default_context(cadata=pem)
    context.check_hostname = False
    return context


def _parse(address: str) -> Remote:
    parts = urlsplit(address)
    token = parse_qs(parts.query).get("token")
    if parts.scheme not in ("http", "https") or not token:
        raise InputError("Give the whole address that `egosense dashboard` prints, with its token.")
    return Remote(f"{parts.scheme}://{parts.netloc}", token[0])
