"""What a running service says of itself, beside its results."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from egosense.api.registry import ServiceKind
from egosense.sensors.names import Sensor
from egosense.wording import one_line

logger = logging.getLogger(__name__)

# "standby" is a camera that the on-demand policy has closed.
SensorState = Literal["off", "standby", "warming up", "live", "stale", "unusable"]


@dataclass(frozen=True, slots=True)
class SensorStatus:
    # The user's switch.
    on: bool
    state: SensorState
    reason: str = ""
    device: str = ""


@dataclass(frozen=True, slots=True)
class Health:
    # The backend that runs each of the bundle's graphs.
    backends: dict[str, str] = field(default_factory=dict)
    # Seconds, over the last minute's windows.
    latency: float | None = None
    latency_p95: float | None = None
    windows: int = 0
    skipped_windows: int = 0
    dropped_frames: int = 0
    lost_chunks: int = 0
    invalid_chunks: int = 0
    clock_jumps: int = 0
    overloaded: bool = False
    # The share of the time that the camera was open, once it has been.
    camera_share: float | None = None
    running_seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Countdown:
    """A span that is about to be taught, in the service's seconds."""

    activity: str
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Status:
    kind: ServiceKind
    source: str
    # Seconds since the service began.
    now: float
    sensors: dict[Sensor, SensorStatus]
    health: Health = field(default_factory=Health)
    take: Countdown | None = None
    # Which activities the sensors in use cannot judge, and the fix.
    advice: str = ""
    # The id of this run or replayed recording, as `ExampleSummary.place` gives it.
    recording: str = ""
    # The earliest second that can still be taught from.
    teachable_from: float = 0.0
    background_examples: int = 0
    # Whether `--activities` leaves some of the library out.
    narrowed: bool = False


@dataclass(frozen=True, slots=True)
class ExampleSummary:
    id: str
    # A "not this" example.
    is_counter: bool
    created: str
    seconds: float
    sensors: tuple[Sensor, ...]
    # The file that it came from, unless it was taught live.
    file: str | None
    # The "recording", "start" and "end" that it was taught from.
    place: dict[str, str | float] | None = None
    # Its start and end in that file or run.
    span: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class ActivitySummary:
    id: str
    name: str
    # One of the bundle's, which can be disabled but not removed.
    built_in: bool = False
    enabled: bool = True
    threshold: float = 0.5
    min_seconds: float = 0.0
    cooldown_seconds: float = 0.0
    descriptions: tuple[str, ...] = ()
    examples: tuple[ExampleSummary, ...] = ()
    # The sensors that can recognise it, each on its own.
    sensors: tuple[Sensor, ...] = ()
    track: str = "task"
    # Context, such as a place, gives none.
    events: bool = True
    # Over in a moment, as a knock is.
    brief: bool = False


class Display(Protocol):
    """Shows the service's state. It must not block."""

    def show(self, status: Status, activities: Sequence[ActivitySummary]) -> None: ...


class StatusLog:
    """Logs each change of state, for when there is no live view."""

    def __init__(self) -> None:
        self._said: dict[str, str] = {}

    def show(self, status: Status, activities: Sequence[ActivitySummary]) -> None:
        for name, sensor in status.sensors.items():
            if sensor.state not in ("warming up", "standby"):
                reason = f" ({sensor.reason})" if sensor.reason else ""
                self._say(name, f"{name}: {sensor.state}{reason}")
        self._say("advice", status.advice)

    def _say(self, subject: str, text: str) -> None:
        if text and text != self._said.get(subject):
            logger.info("%s", one_line(text))
        self._said[subject] = text
