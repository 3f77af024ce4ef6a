"""A request to teach a running service, and its answer."""

from dataclasses import dataclass
from typing import ClassVar

from egosense.library.records import Kind
from egosense.library.teaching import Feedback
from egosense.sensors.names import SENSORS, Sensor


class StrictBody:
    """A request's body, in which a misspelt field is refused and not passed over."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}


@dataclass(frozen=True, slots=True)
class Label(StrictBody):
    activity: str | None = None
    kind: Kind = "example"
    words: bool = True
    sensors: tuple[Sensor, ...] = SENSORS
    track: str | None = None


@dataclass(frozen=True, slots=True)
class LiveLesson(Label):
    """What is to come after `countdown`, for `seconds`; or the `last` seconds; or a past span."""

    countdown: float = 3.0
    # 10 if left out, or 60 for background.
    seconds: float | None = None
    last: float | None = None
    start: float | None = None
    end: float | None = None
    # The status's, so that a span is never taken from a later recording than it was chosen in.
    recording: str | None = None
    # Any text. A lesson that is sent again with the same key gets the first reply again.
    key: str | None = None


@dataclass(frozen=True, slots=True)
class LiveSpan(StrictBody):
    """Another span than an event's own."""

    start: float | None = None
    end: float | None = None
    recording: str | None = None


@dataclass(frozen=True, slots=True)
class Taught:
    message: str
    example_id: str
    # Its number in `/api/changes`.
    change: int
    # Whether the activity's earlier examples recognise this one, if it has any.
    agrees: bool | None
    confusable_with: str | None

    @classmethod
    def of(cls, feedback: Feedback) -> "Taught":
        example = feedback.example
        return cls(
            str(feedback), example.id, example.change, feedback.agrees, feedback.confusable_with
        )
