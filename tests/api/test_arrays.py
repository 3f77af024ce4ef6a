import numpy as np
import pytest

from egosense import InputError
from egosense.api.arrays import MotionReader, frame_of, sound_of
from egosense.sensors.opening import open_source


@pytest.fixture(scope="module")
def walk(data):
    source = open_source(str(data / "gopro" / "max.mp4"))
    chunks = list(source.chunks(sensors=["imu"]))
    return [np.concatenate([getattr(c, n) for c in chunks]) for n in ("times", "accel", "gyro")]


def push(times, accel, gyro, size):
    reader = MotionReader()
    parts = [slice(start, start + size) for start in range(0, len(times), size)]
    return sum(len(reader.read(times[p], accel[p], gyro[p]).times) for p in parts)


@pytest.mark.parametrize("size", [1, 200, 100_000])
def test_a_walk_is_taken_only_in_the_right_units_however_it_is_cut(walk, size):
    times, accel, gyro = walk
    assert push(times, accel, gyro, size) == len(times)
    for wrong_accel, wrong_gyro, message in [
        (accel / 9.81, gyro, "multiply it by 9.8"),
        (accel * 102, gyro, "Check its unit"),
        (accel - accel.mean(axis=0), gyro, "add it back"),
        (accel, np.degrees(gyro), "deg/s"),
        (accel * np.nan, gyro, "NaN"),
        (accel[:, :2], gyro, "x, y, z"),
    ]:
        with pytest.raises(InputError, match=message):
            push(times, wrong_accel, wrong_gyro, size)


def test_a_late_start_a_fall_and_a_spin_are_not_wrong_units():
    times = np.arange(1200) / 100
    accel, gyro = np.tile([0, 0, 9.81], (1200, 1)), np.zeros((1200, 3))
    accel[:100], accel[300:420], gyro[600:, 2] = 0, 0.1, 20
    assert push(times, accel, gyro, 10) == 1200


@pytest.mark.parametrize(
    "frame",
    [np.ones((4, 4, 3)), *(np.ones(shape, np.uint8) for shape in [(4, 4, 4), (4, 4), (0, 0, 3)])],
)
def test_a_frame_that_is_not_rgb_bytes_is_refused(frame):
    with pytest.raises(InputError, match="A frame"):
        frame_of(0, frame)


@pytest.mark.parametrize(
    ("samples", "message"),
    [(np.zeros((9, 2)), "mono"), ([900.0], "reaches 900"), ([np.nan], "nan"), ([1], "floats")],
)
def test_sound_that_is_not_mono_floats_is_refused(samples, message):
    with pytest.raises(InputError, match=message):
        sound_of(0, samples, 16_000)


def test_a_slow_turn_in_degrees_is_noticed_by_how_gravity_turns():
    times = np.arange(600) / 100
    angle = np.radians(8) * np.sin(times)
    accel = 9.81 * np.c_[0 * times, np.sin(angle), np.cos(angle)]
    gyro = np.c_[8 * np.cos(times), 0 * times, 0 * times]
    assert push(times, accel, np.radians(gyro), 10) == 600
    with pytest.raises(InputError, match="deg/s"):
        push(times, accel, gyro, 10)


def test_a_hard_swing_from_the_start_is_in_radians():
    times = np.arange(100) / 100
    swing = np.sin(4 * np.pi * times)[:, None]
    assert push(times, swing * [25, 0, 0] + np.array([0, 0, 9.81]), swing * [0, 16, 0], 10) == 100
