"""Chunks that have arrived and wait for the runtime, within a bound."""

import threading
from collections import Counter, deque

from egosense.sensors.chunks import Chunk
from egosense.sensors.names import SENSORS, Sensor

# A few seconds of pictures, and a minute of sound and motion in chunks of 50 ms.
_CAPACITY: dict[Sensor, int] = {"video": 32, "audio": 1200, "imu": 1200}


class Mailbox:
    """Filled by one thread and emptied by another."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[Sensor, deque[Chunk]] = {
            sensor: deque(maxlen=_CAPACITY[sensor]) for sensor in SENSORS
        }
        self._error: BaseException | None = None
        self.overflowed: Counter[Sensor] = Counter()

    def put(self, chunk: Chunk) -> None:
        with self._changed:
            waiting = self._waiting[chunk.sensor]
            self.overflowed[chunk.sensor] += len(waiting) == waiting.maxlen
            waiting.append(chunk)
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
