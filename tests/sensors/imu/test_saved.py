"""Logs as devices and tools save them, and the advice for those that do not say enough."""

import json
import re

import numpy as np
import pytest

from egosense.errors import InputError
from egosense.sensors.files.summary import summarise
from egosense.sensors.imu.preamble import stated_rate
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from tests.sensors.imu.test_log import ACCEL, CLEAN, DEGREES, GYRO, TIMES, assert_is_nodding, opened
from tests.sensors.media import readings
from tests.sensors.motion import SI_HEADER, G, table

NO_TIMES = table(SI_HEADER.partition(",")[2], ACCEL, GYRO)


def advised(path):
    """The options that the refusal of this log suggests, if any."""
    with pytest.raises(InputError) as refusal:
        open_source(str(path))
    found = re.search(r"fits?:? --(imu-\w+) (\S+?)\.?$", str(refusal.value))
    return found and {found[1].replace("-", "_"): found[2]}


@pytest.mark.parametrize(
    ("name", "seconds", "mean"),
    [
        ("sensorlog_watch", 15.0, (2.50, -4.21, 8.49)),
        ("actigraph_raw", 16.0, (0.29, -0.05, 9.55)),
        ("empatica_e4", 45.0, (-5.95, -2.20, 5.59)),
        ("wisdm", 29.9, (12.12, -1.48, -0.77)),
        ("wisdm_semicolon", 29.9, (12.12, -1.48, -0.77)),
        ("tumvi_imu_txt", 6.4, (0.86, -9.66, -2.66)),
        ("edge_impulse/updown.json", 1.0, (-0.73, 2.05, 5.29)),
        ("xsens_dot_free", 5.9, (9.40, 2.12, -0.38)),
        ("arduino_monitor.txt", 2.0, (4.63, 8.32, -1.44)),
        ("excel_unicode.txt", 2.0, (4.63, 8.32, -1.44)),
    ],
)
def test_a_real_file_is_read_right(data, name, seconds, mean):
    path = data / "saved_files" / name
    options = advised(path) if "wisdm" in name else {}
    source = open_source(str(path), SourceOptions(**options))

    assert source.duration == pytest.approx(seconds, abs=0.05)
    assert summarise(source)["imu"]["accel_mean"] == pytest.approx(mean, abs=0.01)
    assert not any("gravity" in warning for warning in source.warnings)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_units_survive_windows(tmp_path, encoding):
    header = "t (µs),ax (m/s²),ay (m/s²),az (m/s²),gx (°/s),gy (°/s),gz (°/s)"
    (tmp_path / "a.csv").write_text(table(header, TIMES * 1e6, ACCEL, DEGREES), encoding)
    source = open_source(str(tmp_path / "a.csv"))

    assert_is_nodding(source)
    assert all("(stated)" in note for note in source.imu.understood)


@pytest.mark.parametrize(
    ("title", "rate"),
    [
        ("ActiLife v6.13.3 date format M/d/yyyy at 90 Hz  Filter Normal", 90),
        ("OutputRate:,60Hz", 60),
        ("// Update Rate: 100.0Hz", 100),
        ("Sample rate (Hz);12,5", 12.5),
        ("# fs=50 range=8g", 50),
        ("sampling_frequency\t1.6 kHz", 1600),
        ("Accelerometer: 104 samples/s, magnetometer: 20 Hz", 104),
        ("Sampling interval: 20 ms", 50),
        ("Sample period (s),0.01", 100),
        ("100 Hz, low-pass filter 20 Hz", 100),
        ("Low-pass filter: 20 Hz", None),
        ("20 Hz low-pass", None),
        ("Baud rate: 9600\nHeart rate: 72\nFS = 16 g\nEpoch Period (hh:mm:ss) 00:00:00", None),
        ("50 Hz\n100 Hz", None),
    ],
)
def test_a_title_states_a_rate_only_where_it_plainly_does(title, rate):
    assert stated_rate(title.splitlines()) == rate


def test_a_stated_rate_yields_to_times_and_to_the_user(tmp_path):
    assert_is_nodding(opened(tmp_path, "Sampled at 50 Hz\n" + NO_TIMES))
    assert_is_nodding(opened(tmp_path, "Sampled at 25 Hz\n" + CLEAN))
    assert_is_nodding(opened(tmp_path, "Sampled at 25 Hz\n" + NO_TIMES, imu_rate=50))


@pytest.mark.parametrize("prefix", ["10:00:{:06.3f} -> ", "[2024-01-02 10:00:{:06.3f}] "])
@pytest.mark.parametrize("form", ["times", "no times", "no header", "plotter"])
def test_a_serial_monitors_times_are_the_clock_where_rows_have_none(tmp_path, prefix, form):
    header, *rows = (CLEAN if form == "times" else NO_TIMES).splitlines()
    names = "ax,ay,az,gx,gy,gz"
    if form == "plotter":
        rows = [
            " ".join(map(":".join, zip(names.split(","), r.split(","), strict=True))) for r in rows
        ]
    above = ["MPU6050 found"] + [header] * ("times" in form)
    # A monitor's clock is coarser than the board's.
    stamps = TIMES.round(1) if form == "times" else TIMES
    lines = [prefix.format(0) + line for line in above]
    lines += [prefix.format(stamp) + row for stamp, row in zip(stamps, rows, strict=True)]
    columns = names if form == "no header" else None
    assert_is_nodding(opened(tmp_path, "\r\n".join(lines), imu_columns=columns))


@pytest.mark.parametrize("start", ["1600000000.000000", "1,6E+09", "2020-09-13 12:26:40"])
def test_an_empaticas_start_and_rate_are_never_samples(tmp_path, start):
    text = f"{start};{start};{start};\n\n32;32;32;\n" + "0;0;64;\n" * 64
    for options in ({}, {"imu_columns": "ax,ay,az", "imu_units": "g/64", "imu_rate": 32}):
        source = opened(tmp_path, text, **options)
        assert source.duration == 2
        assert readings(source)[1].mean(axis=0) == pytest.approx([0, 0, G])


def test_edge_impulses_json_gives_its_interval_units_and_gyroscope(tmp_path):
    kinds = (("acc", "m/s2"), ("gyr", "deg/s"))
    sensors = [{"name": name + axis, "units": unit} for name, unit in kinds for axis in "XYZ"]
    payload = {"interval_ms": 20, "sensors": sensors, "values": np.c_[ACCEL, DEGREES].tolist()}
    assert_is_nodding(opened(tmp_path, json.dumps({"payload": payload}, indent=1), "a.json"))


@pytest.mark.parametrize(
    ("names", "sign", "units"),
    [
        ("ax,ay,az", -1, "-g"),
        (
            "accelerometerAccelerationX,accelerometerAccelerationY,accelerometerAccelerationZ",
            -1,
            "g",
        ),
        (
            "accelerometerAccelerationX,accelerometerAccelerationY,accelerometerAccelerationZ",
            -1,
            "-g",
        ),
        (
            "accelerometerAccelerationX,accelerometerAccelerationY,accelerometerAccelerationZ",
            1,
            "+g",
        ),
    ],
)
def test_a_sign_on_the_unit_overrides_the_apps(tmp_path, names, sign, units):
    text = table(f"time,{names},gx,gy,gz", TIMES, sign * ACCEL / G, GYRO)
    assert_is_nodding(opened(tmp_path, text, imu_units=units))


@pytest.mark.parametrize(
    ("linear", "turn", "order"),
    [
        ("FreeAcc_", "Quat_W,Quat_X,Quat_Y,Quat_Z", "wxyz"),
        ("FreeAcc_", "Quat_q0,Quat_q1,Quat_q2,Quat_q3", "wxyz"),
        ("lin_acc_", "qx,qy,qz,qw", "xyzw"),
        ("linear_acceleration.", "orientation.z,orientation.y,orientation.x,orientation.w", "zyxw"),
    ],
)
def test_a_quaternion_in_any_order_gives_gravity_back(tmp_path, linear, turn, order):
    # Rolled by `angle`, and pushed straight up at 2 m/s².
    angle, zero = 0.3 + 0.6 * np.sin(TIMES), 0 * TIMES
    up = np.c_[zero, np.sin(angle), np.cos(angle)]
    push = np.c_[zero, zero, zero + 2] if "Free" in linear else 2 * up
    parts = {"w": np.cos(angle / 2), "x": np.sin(angle / 2), "y": zero, "z": zero}
    header = ",".join(["time", *(f"{linear}{axis} (m/s2)" for axis in "xyz"), turn])
    text = table(header, TIMES, push, *(parts[part] for part in order))
    source = opened(tmp_path, text, imu_quaternion=None if "Free" in linear else "enu")

    assert readings(source)[1] == pytest.approx((G + 2) * up, abs=1e-4)


@pytest.mark.parametrize(
    ("convention", "y"), [("enu", G), ("NED", -G), ("enu-inverse", -G), ("ned-inverse", G)]
)
def test_a_quaternion_of_an_unknown_device_needs_its_convention(tmp_path, convention, y):
    header = "time,lin_acc_x (m/s2),lin_acc_y (m/s2),lin_acc_z (m/s2),qw,qx,qy,qz"
    text = table(header, TIMES, 0 * ACCEL, [[0.5**0.5, 0.5**0.5, 0, 0]] * 300)
    for wrong in (None, "up"):
        with pytest.raises(InputError, match="--imu-quaternion enu"):
            opened(tmp_path, text, imu_quaternion=wrong)
    accel = readings(opened(tmp_path, text, imu_quaternion=convention))[1]
    assert accel[0] == pytest.approx([0, y, 0], abs=1e-4)


def test_a_quaternion_of_unknown_order_is_not_guessed(tmp_path):
    text = table(
        "time,FreeAcc_X,FreeAcc_Y,FreeAcc_Z,q1,q2,q3,q4", TIMES, GYRO, [[0, 0, 0, 1]] * 300
    )
    with pytest.raises(InputError, match="named w, x, y and z"):
        opened(tmp_path, text)


def test_an_xsens_trackers_angles_and_ticks_are_known(tmp_path):
    header = "// Update Rate: 50.0Hz\nPacketCounter,SampleTimeFine,FreeAcc_X,FreeAcc_Y,FreeAcc_Z"
    rows = np.arange(300), TIMES * 1e4, np.zeros((300, 3)), [[90, 0, 45]] * 300
    source = opened(tmp_path, table(header + ",Roll,Pitch,Yaw", *rows))

    assert source.duration == pytest.approx(6)
    assert readings(source)[1].mean(axis=0) == pytest.approx([0, G, 0], abs=1e-4)


def test_columns_are_suggested_from_the_numbers_and_not_from_their_count(tmp_path):
    accel = ACCEL + np.random.default_rng(0).normal(0, 0.05, ACCEL.shape)
    light, button, temperature = 300 + TIMES % 1, TIMES // 1 % 2, 21 + TIMES % 0.1
    (path := tmp_path / "a.csv").write_text(table("", TIMES, accel, light, button, temperature))
    assert advised(path) == {"imu_columns": "t,ax,ay,az,-,-,-"}

    rows = table("", accel / G, light, button, temperature).splitlines()
    dated = (
        f"2019-02-14 08:58:{at // 50:02}:{at % 50 * 20:03},{row}" for at, row in enumerate(rows)
    )
    path.write_text("\n".join(["Device Type,GENEActiv", "Gains,25000,25100,25200", *dated]))
    assert advised(path) == {"imu_columns": "t,ax,ay,az,-,-,-"}
    source = open_source(str(path), SourceOptions(**advised(path)))
    assert source.duration == pytest.approx(6) and source.imu.gyro is None

    path.write_text(table("", accel * 1000, light, button, temperature))
    assert advised(path) is None


def test_a_walk_with_gravity_removed_is_not_taken_to_be_in_g(tmp_path):
    sway = np.c_[np.sin(np.pi * TIMES), np.cos(np.pi * TIMES), 4 * np.sin(4 * np.pi * TIMES)]
    (path := tmp_path / "a.csv").write_text(table("time,ax,ay,az", TIMES, sway))
    assert advised(path) is None


def test_a_scale_is_suggested_only_from_a_sensor_at_rest(tmp_path):
    still = np.random.default_rng(0).normal([0, 0, 1], 0.01, (300, 3))
    walking = still * 1.3 + np.outer(np.sin(4 * np.pi * TIMES), [0.3, 0, 0.6])
    (path := tmp_path / "a.csv").write_text(table("time,ax,ay,az", TIMES, still * 4096))
    assert advised(path) == {"imu_units": "g/4096"}

    path.write_text(table("time,ax,ay,az", TIMES, walking * 3300))
    assert advised(path) is None
    for scale in (1, G):
        source = opened(tmp_path, table("time,ax,ay,az", TIMES, walking * 1.1 * scale))
        assert readings(source)[1] == pytest.approx(walking * 1.1 * G, abs=1e-3)
