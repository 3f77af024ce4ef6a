"""The sending end of the bus."""

import secrets
from collections import Counter

import zmq

from egosense.errors import InputError
from egosense.sensors.bus import wire
from egosense.sensors.bus.sockets import Endpoint, sender_socket
from egosense.sensors.chunks import Chunk
from egosense.sensors.feed import Notice
from egosense.sensors.names import SENSORS, Sensor


def new_stream_id() -> int:
    return secrets.randbits(31)


class Publisher:
    """Numbers each sensor's messages and never blocks: the receiver counts what is missing."""

    def __init__(
        self, endpoint: Endpoint, *, stream: int | None = None, compress: bool = False
    ) -> None:
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self.socket = sender_socket(self._context, endpoint)
        self._stream = new_stream_id() if stream is None else stream
        self._compress = compress
        self._sent: Counter[Sensor] = Counter()
        self._wanted: set[Sensor] = set()
        try:
            self.socket.connect(endpoint.address)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(
                f"Cannot use the address {endpoint.address}: {error.strerror}. Give HOST:PORT."
            ) from None

    def wanted(self, *, timeout_seconds: float = 0.0) -> set[Sensor]:
        """The sensors that the receiver listens to. Anything sent before then is lost."""
        while self.socket.poll(round(timeout_seconds * 1000)):
            change = self.socket.recv()
            named = {sensor for sensor in SENSORS if sensor.encode() == change[1:]}
            self._wanted = self._wanted | named if change[:1] == b"\1" else self._wanted - named
            timeout_seconds = 0
        return self._wanted

    def send(self, chunk: Chunk) -> None:
        seq = self._next(chunk.sensor)
        message = wire.to_message(chunk, stream=self._stream, seq=seq, compress=self._compress)
        self.socket.send_multipart(wire.encode(chunk.sensor, message))

    def notify(self, sensor: Sensor, notice: Notice) -> None:
        self._sent[sensor] += notice.lost_chunks
        texts = (text[:2000] for text in (notice.device, notice.reason, notice.header))
        status = wire.Status(notice.state, *texts, stream=self._stream, seq=self._next(sensor))
        self.socket.send_multipart(wire.encode(sensor, status))

    def close(self) -> None:
        self._context.destroy()

    def _next(self, sensor: Sensor) -> int:
        self._sent[sensor] += 1
        return self._sent[sensor] - 1
