"""What a user can say about a source, beyond its name."""

import re
from dataclasses import dataclass
from pathlib import Path

from egosense.errors import InputError

NO_IMU = Path("none")


@dataclass(frozen=True, slots=True)
class SourceOptions:
    """The `imu_` fields are the command-line options of the same names, as typed."""

    imu: Path | None = None
    imu_rate: float | None = None
    imu_units: str | None = None
    imu_columns: str | None = None
    imu_offset: float | None = None
    ego4d: Path | None = None


def parse_seconds(text: str) -> float:
    """Read "90", "90.5 s", "1:30" or "0:01:30"."""
    found = re.fullmatch(
        r"(?:(?:(\d+):)?(\d+):)?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d\d?)?) ?s?", text.strip().lower()
    )
    if not found:
        raise InputError(f"{text!r} is not a time. Give seconds, such as 90.5, or 1:30.")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return hours * 3600 + minutes * 60 + seconds
