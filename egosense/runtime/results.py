"""What recognition yields. Encoded as JSON, these are the lines of `--json`."""

import json
from typing import Any, Literal

from msgspec import Struct, to_builtins

from egosense.sensors.names import Sensor

EndReason = Literal["stopped", "sensor lost", "activity removed", "source ended", "shutdown"]


class Record(Struct, frozen=True):
    def to_dict(self) -> dict[str, Any]:
        """As its JSON line reads."""
        return json.loads(json.dumps(to_builtins(self)))


class WindowResult(Record, tag="window", frozen=True, omit_defaults=True):
    source: str
    start: float
    end: float
    sensors: tuple[Sensor, ...]
    activity: str | None
    # Best first.
    scores: dict[str, float]
    # Each sensor's part of the log-odds of `activity`, or else of the best score.
    evidence: dict[Sensor, float] = {}
    # The same for each of the best few, by name.
    leading: dict[str, dict[Sensor, float]] = {}
    # Peaks: the share of the picture that moves, the sound in dBFS, and RMS acceleration in m/s².
    levels: dict[Sensor, float] = {}
    # Live only: seconds from the window's end to the line being written.
    latency: float | None = None
    # What the recording's own annotations say of this window.
    label: str | None = None
    # What each track says now, context included. None where it says nothing.
    tracks: dict[str, str | None] = {}


class EventStart(Record, tag="start", frozen=True, omit_defaults=True):
    source: str
    # The same in an event's start and end.
    id: str
    activity: str
    # The onset.
    time: float
    # Unchanged by renaming.
    activity_id: str
    decided: float
    score: float
    evidence: dict[Sensor, float]
    # Live only: `time` in ISO 8601.
    utc: str | None = None
    track: str = ""


class EventEnd(Record, tag="end", frozen=True, omit_defaults=True):
    source: str
    id: str
    activity: str
    time: float
    reason: EndReason
    activity_id: str
    decided: float
    # The event's highest.
    score: float
    utc: str | None = None
    track: str = ""


Result = WindowResult | EventStart | EventEnd
