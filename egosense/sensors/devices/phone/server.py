"""The HTTP server that a phone posts its batches to."""

import queue
import secrets
import socket
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from time import monotonic
from typing import Any

from egosense.sensors.devices.phone.batches import Batch, parse_batch

MAX_BODY_BYTES = 4 << 20
MAX_REQUESTS_A_SECOND = 50
MAX_CONNECTIONS = 16
# The app shows the user the text of a reply with this status.
_SHOWN = 499
# How long a phone keeps its place after its last batch.
_TURN_SECONDS = 5.0


class PushServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: tuple[str, int], *, token: str, sign: str) -> None:
        super().__init__(address, _Handler)
        self.batches: queue.SimpleQueue[tuple[Batch, bool]] = queue.SimpleQueue()
        self.token, self._sign = token, sign
        self._slots = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._lock = threading.Lock()
        self._requests: deque[float] = deque(maxlen=MAX_REQUESTS_A_SECOND)
        self._latest: Batch | None = None

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._slots.release()

    def is_too_busy(self) -> bool:
        now = monotonic()
        with self._lock:
            if len(self._requests) == MAX_REQUESTS_A_SECOND and now - self._requests[0] < 1:
                return True
            self._requests.append(now)
            return False

    def accept_batch(self, body: bytes, user_agent: str) -> tuple[int, str]:
        # The body says neither the platform nor whether "Standardise Units & Frames" is on.
        negate = self._sign == "ios" or (self._sign == "auto" and "CFNetwork" in user_agent)
        try:
            batch = parse_batch(body, arrival=monotonic(), negate=negate)
        except ValueError as error:
            return 400, f"This is not a Sensor Logger batch: {error}"
        with self._lock:
            last = self._latest
            if last and last.phone != batch.phone and batch.arrival - last.arrival < _TURN_SECONDS:
                return _SHOWN, "Another phone is already sending to egosense. Stop it first."
            if batch.samples:
                self._latest = batch
        self.batches.put((batch, negate))
        if batch.lacks_gravity:
            return _SHOWN, "egosense needs the Gravity sensor too. Switch it on in the app."
        return 200, "OK"


class _Handler(BaseHTTPRequestHandler):
    server: PushServer
    timeout = 5

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        token = self.path.partition("?")[0].strip("/")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self._reply(403, "Wrong address. Copy the whole of the one that egosense printed.")
        elif not (length.isdecimal() and len(length) < 20):
            self._reply(411, "A request needs a Content-Length.")
        elif int(length) > MAX_BODY_BYTES:
            self._reply(413, "A batch may be 4 MiB at most. Shorten the batch period.")
        elif self.server.is_too_busy():
            self._reply(429, "At most 50 requests a second. Lengthen the batch period.")
        else:
            body = self.rfile.read(int(length))
            self._reply(*self.server.accept_batch(body, self.headers.get("User-Agent", "")))
            return
        self._discard_body()

    def log_message(self, format: str, *args: Any) -> None:
        """The path holds the token."""

    def _reply(self, status: int, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _discard_body(self) -> None:
        """Closing on unread data resets the connection, and the sender never sees the reply."""
        self.connection.shutdown(socket.SHUT_WR)
        deadline = monotonic() + 1
        while monotonic() < deadline and self.connection.recv(1 << 16):
            pass
