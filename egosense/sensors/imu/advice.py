"""What to tell a user whose log does not say what it holds.

Users type whatever is suggested, so a value is suggested only where the numbers confirm it.
"""

from collections.abc import Sequence

import numpy as np

from egosense.sensors import table
from egosense.sensors.chunks import GRAVITY, Seconds
from egosense.sensors.imu import inference, units
from egosense.sensors.imu.dates import clock_seconds
from egosense.sensors.imu.series import Readings, usual_step
from egosense.sensors.imu.sheet import number_or_nan

# Where rows have no times, a rate at which to average them.
_ANY_RATE = 50
FOR_UNSIGNED = (
    "are never negative, like raw counts around an offset. From the data sheet, give --imu-units "
    "g/N@Z, where N is the counts in one g and Z the count at 0 g. If they are signed, Z is 0."
)


def _columns_syntax(row: Sequence[str]) -> str:
    shown = ", ".join(cell[:20] for cell in row[:16]) + (", ..." if len(row) > 16 else "")
    return (
        f"Its first row is: {shown}. Name its {len(row)} columns in order with --imu-columns, "
        "separated by commas: t for the time, ax, ay and az for acceleration, gx, gy and gz for "
        "a gyroscope, and - for any other."
    )


def for_columns(head: Sequence[str], first: table.Header) -> str:
    """For a log with no header. `first` is its first row of numbers."""
    width = len(first.cells)
    rows = (table.split(line, first.separator) for line in head[first.index :])
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    numbers = np.array([list(map(number_or_nan, cells)) for cells in columns]).T
    numbers[~(abs(numbers) < 1e19)] = np.nan
    clocks = {
        column: seconds
        for column, cells in enumerate(columns)
        if (seconds := _as_clock(cells, numbers[:, column])) is not None
    }
    times = next(iter(clocks.values()), np.arange(len(numbers)) / _ANY_RATE)
    triples = [at for at in range(width - 2) if _is_acceleration(times, numbers[:, at : at + 3])]
    if len(triples) != 1 or len(clocks) > 1 or clocks.keys() & range(triples[0], triples[0] + 3):
        return _columns_syntax(first.cells)
    names = ["t" if column in clocks else "-" for column in range(width)]
    names[triples[0] : triples[0] + 3] = "ax", "ay", "az"
    return f"{_columns_syntax(first.cells)} Its numbers fit: --imu-columns {','.join(names)}"


def for_accel_unit(times: Seconds, accel: Readings) -> str:
    if unit := fitting_unit(times, accel):
        return f"Its numbers fit --imu-units {'g' if unit == units.G else 'm/s2'}."
    syntax = (
        "If it includes gravity, give its unit with --imu-units: g, m/s2, mg, or for raw counts "
        "g/N, where N is the counts in one g."
    )
    # Only a sensor at rest measures gravity alone.
    if not (rest := inference.resting_magnitude(times, accel)):
        return syntax
    counts = 2 ** round(np.log2(rest))
    # Near 1024, it could as well be mg or cm/s².
    fits = counts >= 16 and counts != 1024 and abs(rest / counts - 1) < 0.06
    return f"{syntax} At rest it reads {rest:.5g}" + (
        f", which fits --imu-units g/{counts}." if fits else "."
    )


def fitting_unit(times: Seconds, accel: Readings) -> units.Unit | None:
    """`inference.accel_unit`, but only if the mean acceleration is itself at least 0.7 g."""
    unit = inference.accel_unit(times, accel)
    has_direction = unit and np.linalg.norm(accel.mean(axis=0)) * unit.scale > 0.7 * GRAVITY
    return unit if has_direction else None


def _as_clock(cells: Sequence[str], numbers: Readings) -> Seconds | None:
    try:
        numbers = np.array(list(map(clock_seconds, cells)))
    except ValueError:
        # A packet counter steps by one or two.
        if usual_step(numbers) in (1, 2):
            return None
    steps, unit = np.diff(numbers), inference.time_unit(numbers)
    return numbers * unit.scale if unit and (steps >= 0).all() and np.median(steps) else None


def _is_acceleration(times: Seconds, values: Readings) -> bool:
    """Three columns that each vary as a measurement does, and together hold gravity."""
    if len(values) < 20 or not np.isfinite(values).all():
        return False
    is_measured = min(len(np.unique(axis)) for axis in values.T) > 4
    return is_measured and fitting_unit(times, values) is not None
