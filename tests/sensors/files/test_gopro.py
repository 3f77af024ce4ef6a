import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.sensors.files.gopro import parse_telemetry
from egosense.sensors.files.summary import summarise
from egosense.sensors.opening import open_source
from tests.sensors.media import readings


def record(key, kind, data, size=1):
    return struct.pack(">4scBH", key, kind, size, len(data) // size) + data + bytes(-len(data) % 4)


def payload(camera, accel, gyro=(), *, axes=None, scale=100):
    def stream(key, rows):
        parts = record(b"SCAL", b"s", struct.pack(">h", scale), 2)
        parts += record(b"ORIN", b"c", axes.encode()) if axes else b""
        return record(b"STRM", b"\0", parts + record(key, b"s", np.array(rows, ">i2").tobytes(), 6))

    parts = record(b"DVNM", b"c", camera.encode()) + stream(b"ACCL", accel) + stream(b"GYRO", gyro)
    return record(b"DEVC", b"\0", parts)


@pytest.mark.parametrize(
    ("camera", "axes", "expected"),
    [
        ("Camera", None, [2, 3, 1]),
        ("Hero6 Black", None, [-2, 1, 3]),
        ("Fusion", None, [2, -1, 3]),
        ("Hero7 Black", "YxZ", [-2, 1, 3]),
        ("GoPro Max", "XzY", [1, 3, -2]),
        ("HERO11 Black", "ZXY", [2, 3, 1]),
    ],
)
def test_each_models_columns_become_the_cameras_x_y_z(camera, axes, expected):
    stored = [[100, 200, 300]]
    telemetry = parse_telemetry(payload(camera, stored, stored, axes=axes))
    assert telemetry.accel.tolist() == telemetry.gyro.tolist() == [expected]


def test_a_faster_gyroscope_is_averaged_onto_the_accelerometers_times(tmp_path):
    times = np.arange(3200) / 3200
    # Sampled at 200 Hz without averaging, this vibration would read as a steady 3 rad/s.
    turning = np.outer(100 * times + 300 * np.cos(2 * np.pi * 400 * times), [1, 0, 0]).round()
    second = payload("HERO11", [[0, 0, 981]] * 200, turning, axes="XYZ")
    (tmp_path / "a.gpmf").write_bytes(second)
    times, _, gyro = readings(open_source(str(tmp_path / "a.gpmf")))

    assert len(times) == 200
    assert gyro[:, 0] == pytest.approx(times, abs=0.02)


def test_a_damaged_second_is_a_gap_and_is_reported(tmp_path):
    good = payload("Camera", [[981, 0, 0]] * 200)
    (tmp_path / "a.gpmf").write_bytes(good + payload("Camera", [[1, 1, 1]], scale=0) + good)
    source = open_source(str(tmp_path / "a.gpmf"))

    assert set(readings(source)[0].astype(int)) == {0, 2}
    assert "1 damaged" in source.warnings[0]


@pytest.mark.parametrize("name", ["max.mp4", "hero7.mp4", "hero5.gpmf", "fusion.gpmf"])
def test_an_upright_camera_has_gravity_on_z(data, name):
    imu = summarise(open_source(str(data / "gopro" / name)))["imu"]

    assert imu["rate"] == pytest.approx(200, rel=0.02)
    assert imu["accel_mean"][2] == pytest.approx(9.8, abs=1)


@pytest.mark.parametrize("name", ["max.mp4", "hero7.mp4"])
def test_a_real_cameras_sensors_last_as_long_as_each_other(data, name):
    summary = summarise(open_source(str(data / "gopro" / name)))
    assert summary["imu"]["duration"] == pytest.approx(summary["video"]["duration"], abs=0.9)


def test_a_cut_by_stream_copy_keeps_its_imu_with_the_picture(data):
    whole = open_source(str(data / "gopro" / "hero7.mp4"))
    whole_times, whole_accel, _ = readings(whole)
    times, accel, _ = readings(open_source(str(data / "saved_files" / "gopro_trim" / "cut.mp4")))
    same = [np.flatnonzero((whole_accel == row).all(axis=1))[0] for row in accel[::50]]

    assert times[0] == pytest.approx(0, abs=0.01)
    assert whole_times[same] - times[::50] == pytest.approx(4.5, abs=0.02)


counts = st.lists(st.tuples(*[st.integers(-32768, 32767)] * 3), min_size=1, max_size=30)


@given(counts, st.integers(1, 32767))
def test_any_readings_survive_the_format(rows, scale):
    telemetry = parse_telemetry(payload("HERO9", rows, axes="XYZ", scale=scale))
    assert telemetry.accel * scale == pytest.approx(np.array(rows))


@given(st.lists(st.tuples(st.integers(0, 107), st.integers(0, 255))), st.integers(0, 108))
def test_damage_gives_triples_or_a_value_error(changes, length):
    data = bytearray(payload("Camera", [[1, 2, 3]] * 2, [[4, 5, 6]], axes="XYZ").ljust(108, b"\0"))
    for place, value in changes:
        data[place] = value
    for damaged in (data, data[:length]):
        with suppress(ValueError):
            telemetry = parse_telemetry(bytes(damaged))
            assert telemetry.accel.shape[1] == telemetry.gyro.shape[1] == 3
