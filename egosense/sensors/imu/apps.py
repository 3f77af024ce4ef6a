"""What some apps' logs mean without saying so in their header."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from egosense.errors import InputError
from egosense.sensors import table
from egosense.sensors.began import UNDATED, Began
from egosense.sensors.chunks import GRAVITY, Seconds
from egosense.sensors.imu import units
from egosense.sensors.imu.log_files import LogFile
from egosense.sensors.imu.series import Readings
from egosense.sensors.imu.sheet import GYROFLOW_TITLE, Sheet
from egosense.sensors.imu.units import Dimension, Unit

_SI: dict[Dimension, Unit] = {"accel": units.METRES_PER_S2, "gyro": units.RADIANS_PER_S}


@dataclass(frozen=True, slots=True)
class App:
    name: str = ""
    units: dict[Dimension, Unit] = field(default_factory=dict)
    # The matrix that turns a row's x, y and z into the output's.
    axes: Readings = field(default_factory=lambda: np.eye(3))
    accel_sign: float = 1.0
    # A phone app's log that does not say whether it has Apple's sign.
    is_sign_unknown: bool = False
    # Where the log's clock stood still: (its reading, the seconds that it missed).
    pauses: tuple[tuple[float, float], ...] = ()
    # Its clock is the video's, and never restarts.
    on_video_clock: bool = False
    # When its clock read zero, where another of the app's files gives it.
    epoch: Began = UNDATED

    def with_pauses(self, times: Seconds) -> Seconds:
        return times + sum((times >= at) * missed for at, missed in self.pauses)


_APPLE = App(
    "Apple's Core Motion, whose acceleration is negated",
    {"gyro": units.RADIANS_PER_S},
    accel_sign=-1.0,
)
# Core Motion's column names, which SensorLog and other apps for the iPhone and the Watch keep.
_CORE_MOTION = re.compile(
    r"accelerometeraccelerationx|useracc(el|eleration)?x|rotationratex.*gravityx"
    r"|gravityx.*rotationratex"
)
XSENS = "Xsens"


def identify(sheets: Sequence[Sheet], files: Sequence[LogFile]) -> App:
    sheet = sheets[0]
    times = {table.column_key(time.name) for time in sheet.layout.times}
    beside = {file.name.lower(): file for file in files}
    if sheet.preamble and GYROFLOW_TITLE.match(sheet.preamble[0]):
        return _gyroflow(sheet)
    if "canonical_timestamp_ms" in times:
        return App("Ego4D", _SI, on_video_clock=True)
    names = re.sub(r"[\W_]", "", "".join(sheet.names or sheet.preamble[-1:]).lower())
    is_apples = bool(_CORE_MOTION.search(names))
    if {"time", "seconds_elapsed"} <= times and len(sheet.layout.axes) in (1, 3):
        metadata = LogFile(sheet.file.path.with_name("Metadata.csv"))
        metadata = beside.get("metadata.csv", metadata)
        has_total = any(axes.quantity == "total" for one in sheets for axes in one.layout.axes)
        return _sensor_logger(metadata, is_apples=is_apples, has_total=has_total)
    if is_apples:
        return _APPLE
    if "sampletimefine" in names or ("packetcounter" in names and "freeacc" in names):
        return _xsens(sheet)
    if any(axes.name.lower().startswith("gfx") for axes in sheet.layout.axes):
        return App("Physics Toolbox", {"accel": units.G, "gyro": units.RADIANS_PER_S})
    if "time.csv" in beside:
        return _phyphox(beside["time.csv"])
    return App()


def signed_axes(letters: str) -> Readings:
    """One row for each letter, picking that axis; lower case negates it."""
    if sorted(letters.lower()) != ["x", "y", "z"]:
        raise ValueError(f"{letters!r} does not name each of X, Y and Z once")
    return np.array(
        [np.eye(3)["xyz".index(axis.lower())] * (1 if axis.isupper() else -1) for axis in letters]
    )


def _gyroflow(sheet: Sheet) -> App:
    rows = (table.split(line, sheet.separator) for line in sheet.preamble)
    given = {row[0].lower(): row[1] for row in rows if len(row) > 1}
    stated = {"tscale": "0.001", "gscale": "1", "ascale": "1", "orientation": "xzY"} | given
    try:
        time, gyro, accel = (sheet.number(stated[key]) for key in ("tscale", "gscale", "ascale"))
        if not all(0 < scale < math.inf for scale in (time, gyro, accel)):
            raise ValueError("a scale is not a positive number")
        axes = signed_axes(stated["orientation"])
    except ValueError as error:
        raise InputError(f"{sheet.file} has a bad header: {error}. Correct that line.") from None
    scales: dict[Dimension, Unit] = {
        "time": Unit(f"{time:g} s", "time", time),
        "gyro": Unit(f"{gyro:g} rad/s", "gyro", gyro),
        "accel": Unit(f"{accel:g} g", "accel", accel * GRAVITY),
    }
    return App("Gyroflow", scales, axes)


def _xsens(sheet: Sheet) -> App:
    """SampleTimeFine counts microseconds on a DOT, and tenths of a millisecond on the others."""
    is_dot = not any(line.startswith("//") for line in sheet.preamble)
    tick = units.MICROSECONDS if is_dot else Unit("0.1 ms", "time", 1e-4)
    clocks = [re.sub(r"[ _]", "", time.name.lower()) for time in sheet.layout.times]
    return App(XSENS, {"time": tick} if clocks == ["sampletimefine"] and sheet.preamble else {})


def _sensor_logger(metadata: LogFile, *, is_apples: bool, has_total: bool) -> App:
    """`is_apples` says that the columns have Core Motion's names, as from a Watch or AirPods."""
    facts = next(iter(records(metadata, "platform")), {}) if metadata.path.is_file() else {}
    # The app's setting that gives iOS the sign of Android.
    is_standardised = facts.get("standardisation", "").lower() == "true"
    if is_apples and not is_standardised:
        return _APPLE
    if not facts:
        # Only Android has a total acceleration.
        return App(is_sign_unknown=not has_total)
    if facts.get("platform", "").lower() == "ios" and not is_standardised:
        return App("Sensor Logger on iOS, whose acceleration is negated", _SI, accel_sign=-1.0)
    return App("Sensor Logger", _SI)


def _phyphox(events: LogFile) -> App:
    try:
        starts = [
            [
                table.parse_number(row[key], decimal_comma=True)
                for key in ("experiment_time", "system_time")
            ]
            for row in records(events, "experiment_time")
            if row["event"].upper() == "START"
        ]
    except (KeyError, ValueError):
        raise InputError(f"{events} is damaged. Export the log again, or remove it.") from None
    pauses = tuple(
        (at, (wall - at) - (wall_before - at_before))
        for (at_before, wall_before), (at, wall) in pairwise(starts)
    )
    epoch = Began(starts[0][1] - starts[0][0], "exact", events.name) if starts else UNDATED
    return App("phyphox", pauses=pauses, epoch=epoch)


def records(file: LogFile, required: str) -> list[dict[str, str]]:
    head = file.head()
    header = table.find_header(head, lambda cells: required in map(table.column_key, cells))
    if header is None:
        return []
    keys = [table.column_key(cell) for cell in header.cells]
    rows = (table.split(line, header.separator) for line in head[header.index + 1 :])
    return [dict(zip(keys, row, strict=False)) for row in rows if any(row)]
