"""Numbered messages for any number of subscribers.

There is one bounded history, and a subscriber is only a position in it. So a stalled one
holds no memory and delays nobody; when it falls off the end, it gets a snapshot.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import msgspec

from egosense.api.registry import SCHEMA_VERSION
from egosense.runtime.results import Result, WindowResult
from egosense.sensors.chunks import Chunk
from egosense.service.outputs.status import ActivitySummary, Status
from egosense.service.outputs.timeline import EventSpan, Timeline

HISTORY_MESSAGES = 1000
TIMELINE_SPANS = 500


class Hub:
    def __init__(self) -> None:
        # Sequence numbers count within one run.
        self.run = secrets.token_hex(4)
        self.sequence = 0
        self.status: Status | None = None
        self.activities: Sequence[ActivitySummary] = ()
        self._timeline = Timeline("", keep=TIMELINE_SPANS)
        self.is_closed = False
        # Called on the publisher's thread after each message.
        self.wakers: set[Callable[[], object]] = set()
        # The loop appends every chunk to each of these: one for each preview that is open.
        self.taps: list[deque[Chunk]] = []
        self.window: WindowResult | None = None
        self._history: deque[str] = deque(maxlen=HISTORY_MESSAGES)
        self._lock = threading.Lock()

    @property
    def sensors_on(self) -> set[str]:
        sensors = status.sensors if (status := self.status) else {}
        return {name for name, sensor in sensors.items() if sensor.on}

    def write(self, result: Result) -> None:
        """The hub is one of the loop's outputs, and through `show` one of its displays."""
        with self._lock:
            self._timeline.add(result)
            if isinstance(result, WindowResult):
                self.window = result
            self._append(msgspec.to_builtins(result))
        self._wake()

    def show(self, status: Status, activities: Sequence[ActivitySummary]) -> None:
        with self._lock:
            is_first, before = self.status is None, self.activities
            self.status, self.activities = status, activities
            if not is_first and activities is not before and activities != before:
                self._append({"type": "activities", "activities": activities})
            self._append(self._snapshot() if is_first else {"type": "status", "status": status})
        self._wake()

    def reset(self) -> None:
        """For the next source, whose times begin again. Its first status sends a snapshot."""
        with self._lock:
            self.status = self.window = None
            self._timeline = Timeline("", keep=TIMELINE_SPANS)

    def forget(self, start: float, end: float) -> None:
        """Drop a span from the snapshot. Nobody can resume from before now: they get a snapshot."""
        with self._lock:
            self._timeline.forget(start, end)
            if self.window and self.window.start < end and start < self.window.end:
                self.window = None
            self._history.clear()
            self._append(self._snapshot())
        self._wake()

    def events(self) -> list[EventSpan]:
        with self._lock:
            return list(self._timeline.events)

    def close(self) -> None:
        self.is_closed = True
        self._wake()

    def wait_for_subscribers_to_leave(self, seconds: float) -> None:
        """After `close`, each subscriber leaves once it has been sent everything."""
        deadline = time.monotonic() + seconds
        while self.wakers and time.monotonic() < deadline:
            time.sleep(0.01)

    def after(self, sequence: int | None) -> tuple[list[str], int]:
        """What follows that number, or a snapshot if that is not known; and the number reached."""
        with self._lock:
            if sequence is None or not 0 <= self.sequence - sequence <= len(self._history):
                return [self._encode(self._snapshot(), self.sequence)], self.sequence
            newest_first = list(islice(reversed(self._history), self.sequence - sequence))
            return newest_first[::-1], self.sequence

    def heartbeat(self, sequence: int) -> str:
        return self._encode({"type": "heartbeat"}, sequence)

    def _snapshot(self) -> dict[str, Any]:
        return {
            "type": "snapshot",
            "status": self.status,
            "window": self.window,
            "activities": self.activities,
            "events": list(self._timeline.events),
            "context": {track: list(spans) for track, spans in self._timeline.context.items()},
            "availability": {name: list(spans) for name, spans in self._timeline.sensors.items()},
        }

    def _append(self, body: dict[str, Any]) -> None:
        self.sequence += 1
        self._history.append(self._encode(body, self.sequence))

    def _encode(self, body: dict[str, Any], sequence: int) -> str:
        envelope = {"schema": SCHEMA_VERSION, "run": self.run, "seq": sequence}
        return msgspec.json.encode(envelope | body).decode()

    def _wake(self) -> None:
        for wake in tuple(self.wakers):
            wake()
