"""Units of time, acceleration and angular speed, as headers and users spell them."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from egosense.errors import InputError
from egosense.sensors.chunks import GRAVITY

Dimension = Literal["time", "accel", "gyro"]

MIN_RATE, MAX_RATE = 1.0, 50_000.0


@dataclass(frozen=True, slots=True)
class Unit:
    name: str
    dimension: Dimension
    # Multiplies a reading into seconds, m/s² or rad/s.
    scale: float
    # The count that means zero, where the user gave one.
    zero: float | None = None

    def in_si(self, readings: np.ndarray) -> np.ndarray:
        return (readings - (self.zero or 0.0)) * self.scale

    @property
    def is_counts(self) -> bool:
        """For acceleration: finer than any named unit, as a chip's raw output is."""
        return abs(self.scale) < 0.005

    @property
    def is_signed(self) -> bool:
        """The user gave it a sign, which then overrides the app's."""
        return self.name.startswith(("-", "+"))


SECONDS = Unit("s", "time", 1.0)
MILLISECONDS = Unit("ms", "time", 1e-3)
MICROSECONDS = Unit("µs", "time", 1e-6)
NANOSECONDS = Unit("ns", "time", 1e-9)
METRES_PER_S2 = Unit("m/s²", "accel", 1.0)
G = Unit("g", "accel", GRAVITY)
RADIANS_PER_S = Unit("rad/s", "gyro", 1.0)
DEGREES_PER_S = Unit("deg/s", "gyro", math.pi / 180)

# Matched against lower case with only letters, digits and "/" left.
_SPELLINGS = {
    r"s|secs?|seconds?": SECONDS,
    r"ms|msecs?|millis|milliseconds?": MILLISECONDS,
    r"[uµμ]s|[uµμ]secs?|micros|microseconds?": MICROSECONDS,
    r"ns|nsecs?|nanos|nanoseconds?": NANOSECONDS,
    r"min|minutes?": Unit("min", "time", 60.0),
    r"m/s(ec)?(2|/?s)?|mp?s2|mss": METRES_PER_S2,
    r"gs?": G,
    r"mg": Unit("mg", "accel", GRAVITY / 1000),
    r"cm/s2": Unit("cm/s²", "accel", 0.01),
    r"ft/s2": Unit("ft/s²", "accel", 0.3048),
    r"rad(ians?)?(/|p|per)?(s|sec|second)?1?": RADIANS_PER_S,
    r"mrad/?s": Unit("mrad/s", "gyro", 1e-3),
    r"deg(rees?)?(/|p|per)?(s|sec|second)?1?|dps|[oº]?/s(ec)?": DEGREES_PER_S,
    r"mdps|mdeg/?s": Unit("mdeg/s", "gyro", math.pi / 180_000),
    r"rpm": Unit("rpm", "gyro", math.pi / 30),
}


def check_rate(rate: float | None) -> None:
    if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"--imu-rate {rate:g} is not from 1 to 50000 samples a second.")


def find_unit(text: str) -> Unit | None:
    plain = re.sub(r"[^\w/]|_", "", text.lower().replace("²", "2").replace("¹", "1"))
    return next((unit for form, unit in _SPELLINGS.items() if re.fullmatch(form, plain)), None)


def parse_units(text: str | None) -> dict[Dimension, Unit]:
    """Read `--imu-units`, such as "g,deg/s,ms", "g/16384" for raw counts, or "-g" to negate.

    "g/102@512" is for counts in which 512 means zero.
    """
    units: dict[Dimension, Unit] = {}
    for part in filter(None, (part.strip() for part in (text or "").split(","))):
        sign = part[0] if part[0] in "+-" else ""
        scaled, at, zero = part.partition("@")
        counted = re.fullmatch(r"(.+)/(\d*\.?\d+)", scaled)
        unit = find_unit(counted[1] if counted else scaled)
        counts = float(counted[2]) if counted else 1.0
        if (
            unit is None
            or unit.dimension in units
            or not counts
            or ((sign or at) and unit.dimension == "time")
            or (at and not re.fullmatch(r"\d*\.?\d+", zero))
        ):
            raise InputError(
                f"Cannot use {part!r} in --imu-units. Give one unit each for any of acceleration "
                "(m/s2, g, mg), angular speed (rad/s, deg/s) and time (s, ms, us, ns), such as "
                "g,deg/s. For raw counts, add the counts in one unit: g/16384,deg/s/131."
            )
        name = f"{unit.name}/{counts:g}" if counted else unit.name
        units[unit.dimension] = replace(
            unit,
            name=sign + name + at + zero,
            zero=float(zero) if at else None,
            scale=unit.scale / (-counts if sign == "-" else counts),
        )
    return units
