"""What a user can say about a source, beyond its name."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.table import ungrouped

NO_IMU = Path("none")

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d\d?)?"
_TIME_UNITS = {
    r"ns|nsecs?|nanos(econds?)?": 1e-9,
    r"[uμ]s|[uμ]secs?|micros(econds?)?": 1e-6,
    r"ms|msecs?|millis(ecs?|econds?)?": 1e-3,
    r"s|secs?|seconds?": 1.0,
    r"m|mins?|minutes?": 60.0,
    r"h|hrs?|hours?": 3600.0,
}


@dataclass(frozen=True, slots=True)
class SourceOptions:
    """The `imu_` fields are the command-line options of the same names, as typed."""

    imu: Path | None = None
    imu_rate: float | None = None
    imu_units: str | None = None
    imu_columns: str | None = None
    imu_offset: float | None = None
    ego4d: Path | None = None
    imu_quaternion: str | None = None


def parse_seconds(text: str) -> float:
    """Read "90", "90.5 s", "1:30", "0:01:30", "1500 ms" or "1m30s"."""
    return parse_time(text, unit=1.0)


def parse_time(text: str, *, unit: float) -> float:
    """In seconds. `unit` is the seconds in one of a bare number."""
    plain = ungrouped(unicodedata.normalize("NFKC", text).strip()).lower().replace(",", ".")
    if re.fullmatch(rf"\+?{_NUMBER}", plain):
        return float(plain) * unit
    if clock := re.fullmatch(rf"(?:(\d+):)?(\d+):({_NUMBER}) ?s?", plain):
        hours, minutes, seconds = map(float, clock.groups("0"))
        # Under "hours", 1:30 is an hour and a half.
        return (hours * 3600 + minutes * 60 + seconds) * (60 if unit > 60 and not clock[1] else 1)
    if len(plain) < 60 and re.fullmatch(rf"(?:{_NUMBER} ?[a-zμ]+ ?)+", plain):
        parts = re.findall(rf"({_NUMBER}) ?([a-zμ]+)", plain)
        if all(seconds_in(word) for _, word in parts):
            return sum(float(number) * (seconds_in(word) or 0) for number, word in parts)
    raise InputError(f"{text!r} is not a time. Give seconds, such as 90.5, or 1:30.")


def seconds_in(unit: str) -> float | None:
    return next((size for form, size in _TIME_UNITS.items() if re.fullmatch(form, unit)), None)
