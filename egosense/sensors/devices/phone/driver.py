"""The phone's driver: a server's batches in, chunks out."""

import math
import queue
import threading
import time
from collections.abc import Iterator

from egosense.sensors.chunks import Chunk
from egosense.sensors.devices.driver import DeviceError
from egosense.sensors.devices.phone.address import phone_token
from egosense.sensors.devices.phone.batches import PhoneSession
from egosense.sensors.devices.phone.server import PushServer
from egosense.sensors.feed import Notice

# The app sends once a second unless told otherwise.
_STOPPED_SECONDS = 2.0


class Phone:
    def __init__(self, address: tuple[str, int], *, sign: str) -> None:
        self._address, self._sign = address, sign

    def stream(self) -> Iterator[Chunk | Notice]:
        try:
            server = PushServer(self._address, token=phone_token(), sign=self._sign)
        except OSError as error:
            raise DeviceError(
                f"Cannot listen for the phone on port {self._address[1]}: {error.strerror}. "
                "Choose another, such as --imu phone:8766."
            ) from None
        with server:
            threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
            try:
                yield from _chunks(server)
            finally:
                server.shutdown()


def _chunks(server: PushServer) -> Iterator[Chunk | Notice]:
    session: PhoneSession | None = None
    name, problem, heard_at = "phone", "", -math.inf
    while True:
        try:
            batch, negated = server.batches.get(timeout=0.1)
        except queue.Empty:
            pass
        else:
            if session is None or session.name != batch.session:
                session = PhoneSession(batch.session)
            session.add(batch)
            name = "phone (iOS's sign undone)" if negated else "phone"
            problem = "Switch on the Gravity sensor in the app." if batch.lacks_gravity else ""
        lost = 0
        if session:
            for chunk in session.release(time.monotonic()):
                heard_at = time.monotonic()
                yield chunk
            lost, session.lost_batches = session.lost_batches, 0
        if time.monotonic() - heard_at < _STOPPED_SECONDS:
            yield Notice("streaming", name, lost_chunks=lost)
        elif problem or heard_at > -math.inf:
            stopped = "The phone has stopped sending. Check its Wi-Fi, and that it is recording."
            yield Notice("failed", name, problem or stopped, lost)
        else:
            yield Notice("starting", name, "Waiting for Sensor Logger to start recording.")
