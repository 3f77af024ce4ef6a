"""Ties the feed's steady clock to the calendar, which can jump, and notices a suspend."""

import time
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Literal

JUMP_SECONDS = 2.0


def _time_including_suspend() -> float:
    """Unlike `time.monotonic`, this goes on while Linux or macOS is suspended."""
    for name in ("CLOCK_BOOTTIME", "CLOCK_MONOTONIC"):
        if hasattr(time, name):
            return time.clock_gettime(getattr(time, name))
    return time.monotonic()


class WallClock:
    def __init__(self, now: Callable[[], float], *, speed: float) -> None:
        self.jumps = 0
        self._now = now
        self._speed = speed
        self._calendar, self._slept = self._offsets()

    def utc(self, at: float) -> str:
        seconds = self._calendar + time.monotonic() - (self._now() - at) / self._speed
        return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")

    def jump(self) -> Literal["suspend", "clock change"] | None:
        """What has happened since the last `follow`. Until then, `utc` dates things as before."""
        calendar, slept = self._offsets()
        if slept - self._slept > JUMP_SECONDS:
            return "suspend"
        return "clock change" if abs(calendar - self._calendar) > JUMP_SECONDS else None

    def follow(self) -> None:
        self.jumps += 1
        self._calendar, self._slept = self._offsets()

    def _offsets(self) -> tuple[float, float]:
        """How far the calendar, and the clock that counts a suspend, are from the steady one."""
        while True:
            steady = time.monotonic()
            offsets = time.time() - steady, _time_including_suspend() - steady
            # A pause between the readings would look like a jump.
            if time.monotonic() - steady < JUMP_SECONDS / 10:
                return offsets
