"""Units that a header does not state, worked out from gravity and the sampling rate."""

import numpy as np

from egosense.sensors.chunks import GRAVITY, Seconds
from egosense.sensors.imu import units
from egosense.sensors.imu.series import Readings, usual_step
from egosense.sensors.imu.units import Unit

TIME_UNITS = (units.SECONDS, units.MILLISECONDS, units.MICROSECONDS, units.NANOSECONDS)
_UNIX_SECONDS = (9e8, 4e9)
# Samples are averaged in bins of this length, which removes shaking and keeps gravity.
_BIN_SECONDS = 0.5
# The mean acceleration of a runner's wrist or ankle stays under this.
_MAX_SWUNG_ACCEL = 2.5 * GRAVITY
# A limb that turns also accelerates. On wrists, heads, waists and legs, std(ω) / std(a) lies from
# 0.07 to 1 in rad/s and m/s², and so from 4 to 57 in deg/s.
_MAX_TURN_PER_ACCEL = 1.5


def time_unit(stamps: Seconds) -> Unit | None:
    """The one unit that gives a rate from 2 to 900 Hz, or a date in this era."""
    step = usual_step(stamps)
    middle = float(np.nanmedian(stamps)) if step else 0.0
    for unit in TIME_UNITS:
        is_date = _UNIX_SECONDS[0] < middle * unit.scale < _UNIX_SECONDS[1]
        if 1 / 900 < step * unit.scale < 0.5 or (is_date and 1e-4 < step * unit.scale < 0.5):
            return unit
    return None


def time_unit_against(stamps: Seconds, seconds: Seconds) -> Unit | None:
    """The unit in which a live device's stamps keep pace with a real clock."""
    step, real_step = usual_step(stamps), usual_step(seconds)
    return next((unit for unit in TIME_UNITS if 0.5 < step * unit.scale / real_step < 2), None)


def steady_magnitude(times: Seconds, accel: Readings) -> float:
    """The size of what remains once shaking is averaged out: gravity, if it is there."""
    return float(np.median(_bin_magnitudes(times, accel)))


def comes_to_rest(times: Seconds, accel: Readings) -> bool:
    """Whether at least a tenth of the bins, in m/s², are within 15% of gravity."""
    return bool(np.mean(abs(_bin_magnitudes(times, accel) / GRAVITY - 1) < 0.15) >= 0.1)


def accel_unit(times: Seconds, accel: Readings) -> Unit | None:
    """m/s² or g, whichever makes the steady acceleration about as large as gravity."""
    means = _bin_means(times, accel)
    magnitudes = np.linalg.norm(means, axis=1)
    steady, lasting = np.median(magnitudes), np.linalg.norm(means.mean(axis=0))
    # A walk in m/s² with gravity removed can have a magnitude of about 1, but no steady direction.
    if lasting < 0.3 * steady and np.median(_bin_deviations(times, accel)) > steady:
        return None
    for unit in (units.METRES_PER_S2, units.G):
        is_near = np.mean(abs(magnitudes * unit.scale / GRAVITY - 1) < 0.3) >= 0.6
        if is_near or (lasting > 0.85 * steady and is_swung(times, accel * unit.scale)):
            return unit
    return None


def is_swung(times: Seconds, accel: Readings) -> bool:
    """Whether g < steady magnitude < g + shaking, in m/s², as on a limb that is swung."""
    steady, shaking = (
        steady_magnitude(times, accel),
        float(np.median(_bin_deviations(times, accel))),
    )
    return GRAVITY < steady < min(GRAVITY + shaking, _MAX_SWUNG_ACCEL)


def is_unsigned(accel: Readings) -> bool:
    """Whether these look like a converter's counts, which lie around the middle of its range."""
    means = accel.mean(axis=0)
    is_counted = accel.min() > 0 and means.min() > 20 and (accel == accel.round()).all()
    return bool(is_counted and means.min() > 0.3 * means.max())


def resting_magnitude(times: Seconds, accel: Readings) -> float | None:
    """Gravity in the log's own unit. None if the sensor is never still."""
    magnitudes = _bin_magnitudes(times, accel)
    shaking = _bin_deviations(times, accel)
    still = magnitudes[(shaking > 0) & (shaking < 0.05 * magnitudes)]
    return float(np.median(still)) if len(still) > 1 else None


def gyro_unit(times: Seconds, accel: Readings, gyro: Readings) -> Unit | None:
    """`accel` is in m/s². The two candidates differ 57-fold, so rough evidence is enough."""
    speeds = np.linalg.norm(gyro, axis=1)
    peak, usual = np.percentile(speeds, 99), np.sqrt(np.mean(speeds**2))
    if peak > 3500:
        # Past every common gyroscope's range in deg/s: raw counts.
        return None
    turning, shaking = (np.linalg.norm(values.std(axis=0)) for values in (gyro, accel))
    # At rest both vary only by their noise, whose ratio says nothing.
    fits_radians = shaking > 0.1 and turning < _MAX_TURN_PER_ACCEL * shaking
    # Over a few steps or swings, gravity's direction shows a bias but cannot be followed.
    is_brief = times[-1] - times[0] < 5 and usual < 3 * turning and turning < 4 * shaking
    if peak > 35 or (usual > 10 and not (is_brief and fits_radians)):
        return units.DEGREES_PER_S
    if is_brief:
        return units.RADIANS_PER_S if fits_radians or usual < 0.05 else None
    as_radians, as_degrees = (
        _tilt_error(times, accel, gyro * unit.scale)
        for unit in (units.RADIANS_PER_S, units.DEGREES_PER_S)
    )
    if as_degrees < as_radians / 4 and as_radians > 0.15:
        return units.DEGREES_PER_S
    if fits_radians and as_radians < as_degrees * 4:
        return units.RADIANS_PER_S
    if usual < 2 and as_radians < as_degrees * (2 if shaking > 1 else 0.7):
        return units.RADIANS_PER_S
    # A gyroscope's own noise is above this in deg/s. In rad/s, its bias can reach 0.3.
    return units.RADIANS_PER_S if usual < 0.05 or (turning < 0.03 and usual < 0.3) else None


def gyro_unit_by_convention(accel: Unit, gyro: Readings) -> Unit | None:
    """Libraries that give m/s² give rad/s with it. Those that give g differ."""
    return units.RADIANS_PER_S if accel == units.METRES_PER_S2 and abs(gyro).max() < 35 else None


def starts_face_down(first: Readings) -> bool:
    """Whether a phone's first reading, in m/s², has its screen facing the floor.

    Whoever taps Start is looking down at the screen, so this means that the sign is reversed.
    """
    return bool(first[2] < -0.25 * GRAVITY)


def _tilt_error(times: Seconds, accel: Readings, gyro: Readings) -> float:
    """The RMS of Δd + (ω Δt) × d in radians, where d is gravity's direction: 0 if ω is right."""
    down = _bin_means(times, accel)
    down /= np.linalg.norm(down, axis=1, keepdims=True).clip(1e-9)
    if len(down) < 2:
        return 0.0
    turning = _bin_means(times, gyro)
    turn = (turning[1:] + turning[:-1]) / 2 * _BIN_SECONDS
    expected = -np.cross(turn, (down[1:] + down[:-1]) / 2)
    return float(np.sqrt(np.mean(np.sum((np.diff(down, axis=0) - expected) ** 2, axis=1))))


def _bin_magnitudes(times: Seconds, accel: Readings) -> Readings:
    return np.asarray(np.linalg.norm(_bin_means(times, accel), axis=1))


def _bin_deviations(times: Seconds, accel: Readings) -> Readings:
    """For each bin, the RMS distance of its samples from their mean."""
    variances = _bin_means(times, accel**2) - _bin_means(times, accel) ** 2
    return np.sqrt(variances.sum(axis=1).clip(0))


def _bin_means(times: Seconds, values: Readings) -> Readings:
    _, starts, counts = np.unique(times // _BIN_SECONDS, return_index=True, return_counts=True)
    return np.asarray(np.add.reduceat(values, starts) / counts[:, None])
