"""Chunks that have arrived and wait for the runtime, within a bound."""

import threading
from collections import Counter, deque

from egosense.sensors.chunks import Chunk
from egosense.sensors.names import SENSORS, Sensor

_MAX_CHUNKS: dict[Sensor, int] = {"video": 32, "audio": 5000, "imu": 5000}
_MAX_SECONDS = 60.0


class Mailbox:
    """Filled by one thread and emptied by another."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[Sensor, deque[Chunk]] = {sensor: deque() for sensor in SENSORS}
        self._error: BaseException | None = None
        self.overflowed: Counter[Sensor] = Counter()

    def put(self, chunk: Chunk) -> None:
        with self._changed:
            waiting = self._waiting[chunk.sensor]
            waiting.append(chunk)
            while (
                len(waiting) > _MAX_CHUNKS[chunk.sensor]
                or chunk.end - waiting[0].end > _MAX_SECONDS
            ):
                waiting.popleft()
                self.overflowed[chunk.sensor] += 1
            self._changed.notify()

    def fail(self, error: BaseException) -> None:
        """`take` raises this, once it has handed over what came before."""
        with self._changed:
            self._error = error
            self._changed.notify()

    def take(self, *, timeout_seconds: float) -> list[Chunk]:
        with self._changed:
            self._changed.wait_for(lambda: self._error or not self.is_empty(), timeout_seconds)
            chunks = [chunk for waiting in self._waiting.values() for chunk in waiting]
            if self._error and not chunks:
                raise self._error
            for waiting in self._waiting.values():
                waiting.clear()
        return sorted(chunks, key=lambda chunk: chunk.start)

    def purge(self, sensor: Sensor) -> None:
        with self._changed:
            self._waiting[sensor].clear()

    def is_empty(self) -> bool:
        with self._changed:
            return not any(self._waiting.values())
