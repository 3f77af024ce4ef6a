"""A feed on a simulated clock, so that hours of live use pass in minutes, and repeat exactly."""

import heapq
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

from egosense.sensors.chunks import Chunk
from egosense.sensors.feed import DeviceStatus
from egosense.sensors.names import SENSORS, Sensor

# The longest chunk that it is given.
CHUNK_SECONDS = 0.25


class SimulatedFeed:
    """A chunk arrives when it ends, plus its sensor's delay. Only waiting moves the clock."""

    malformed_messages = 0

    def __init__(
        self,
        chunks: Iterable[Chunk],
        *,
        sensors: Sequence[Sensor] = SENSORS,
        delays: Mapping[Sensor, float] | None = None,
    ) -> None:
        self.seconds = 0.0
        self.open = set(sensors)
        self.unplugged: set[Sensor] = set()
        self._sensors = sensors
        self._delays = delays or {}
        self._chunks = iter(chunks)
        self._next = next(self._chunks, None)
        self._in_flight: list[tuple[float, int, Chunk]] = []
        self._numbers = itertools.count()

    def now(self) -> float:
        return self.seconds

    def receive(self, *, timeout_seconds: float) -> list[Chunk]:
        # A real wait is never quite nothing.
        until = self.seconds + timeout_seconds + 1e-6
        while self._next is not None and not self._next.start > until:
            arrival = self._next.end + self._delays.get(self._next.sensor, 0.0)
            heapq.heappush(self._in_flight, (arrival, next(self._numbers), self._next))
            self._next = next(self._chunks, None)
        first = self._in_flight[0][0] if self._in_flight else until
        self.seconds = max(self.seconds, min(first, until))
        arrived = []
        while self._in_flight and self._in_flight[0][0] <= self.seconds:
            arrived.append(heapq.heappop(self._in_flight)[2])
        return [chunk for chunk in arrived if chunk.sensor in self.open - self.unplugged]

    def complete_until(self) -> float:
        return self.seconds - CHUNK_SECONDS - max(self._delays.values(), default=0.0)

    def select(self, sensors: Collection[Sensor]) -> None:
        self.open = set(sensors)

    def statuses(self) -> Mapping[Sensor, DeviceStatus]:
        return {sensor: self._status(sensor) for sensor in self._sensors}

    def ended_at(self) -> float | None:
        return None

    def close(self) -> None:
        self.open = set()

    def _status(self, sensor: Sensor) -> DeviceStatus:
        if sensor not in self.open:
            return DeviceStatus("off", "simulated")
        if sensor in self.unplugged:
            return DeviceStatus("failed", "simulated", "It is unplugged.")
        return DeviceStatus("streaming", "simulated")
