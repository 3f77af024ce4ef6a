import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.sensors import devices
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.driver import DeviceError
from egosense.sensors.devices.serial_lines import SerialLines
from tests.sensors.motion import SI_HEADER, G, nodding, table

TIMES, ACCEL, GYRO = nodding()
DEGREES = np.degrees(GYRO)
ROWS = table("", TIMES, ACCEL, GYRO).splitlines()
BOOT = "\x00ets Jun  8 2016 00:22:57\r\nrst:0x1 (POWERON_RESET),boot:0x13\r\nload:0x3fff,len:1,ho 0"


def heard(rows, *, before="", **choices):
    """A row arrives every 20 ms, from 100 s on."""
    lines = SerialLines(DeviceChoices(**choices))
    lines.feed(f"{before}\r\n".encode(), 99.9)
    chunks = [lines.feed(f"{row}\r\n".encode(), 100 + at / 50) for at, row in enumerate(rows)]
    fields = ("times", "accel", "gyro")
    return lines, *(np.concatenate([getattr(c, name) for c in chunks if c]) for name in fields)


@pytest.mark.parametrize(
    ("before", "columns", "choices"),
    [
        (f"{BOOT}\n{SI_HEADER}", (TIMES, ACCEL, GYRO), {}),
        ("t,ax,ay,az,gx,gy,gz", (TIMES * 1e3, ACCEL / G, DEGREES), {}),
        ("micros,ax,ay,az,gx,gy,gz", ((TIMES * 1e6 + 2**32 - 3e6) % 2**32, ACCEL, GYRO), {}),
        (SI_HEADER, ((TIMES + 1e-9) % 2.5, ACCEL, GYRO), {}),
        ("ax,ay,az,gx,gy,gz", (ACCEL, GYRO), {}),
        (
            BOOT,
            (ACCEL / G * 16384, TIMES * 0, DEGREES * 131),
            {
                "imu_columns": "ax,ay,az,-,gx,gy,gz",
                "imu_units": "g/16384,deg/s/131",
                "imu_rate": 50,
            },
        ),
    ],
    ids=["boot text", "no units", "counter wrap", "reset", "no clock", "raw counts"],
)
def test_what_boards_really_send_is_read_right(before, columns, choices):
    _, times, accel, gyro = heard(table("", *columns).splitlines(), before=before, **choices)

    assert times == pytest.approx(100 + TIMES, abs=0.04)
    assert accel == pytest.approx(ACCEL, abs=1e-3)
    assert gyro == pytest.approx(GYRO, abs=1e-3)


def test_the_unit_of_time_alone_is_told_from_two_batches():
    lines = SerialLines(DeviceChoices(imu_columns="t,ax,ay,az", imu_units="m/s2"))
    rows = [f"{20 * step},0,0,9.8\n".encode() for step in range(25)]
    assert lines.feed(b"".join(rows[:12]), 100.25) is None
    assert np.diff(lines.feed(b"".join(rows[12:]), 100.5).times) == pytest.approx([0.02] * 24)


def test_the_arduino_plotters_labelled_values_need_no_header():
    form = "ax:{:.4f}\tay:{:.4f}\taz:{:.4f}\tgx:{:.4f}\tgy:{:.4f}\tgz:{:.4f}"
    _, _, accel, _ = heard(form.format(*row) for row in np.hstack([ACCEL, GYRO]))
    assert accel == pytest.approx(ACCEL, abs=1e-3)


def test_a_gyroscopes_own_line_is_never_taken_for_acceleration():
    lines = SerialLines(DeviceChoices(imu_columns="ax,ay,az", imu_units="m/s2"))
    text = b"Acceleration X: 0.5, Y: 0.25, Z: 9.75 m/s^2\nRotation X: 1, Y: 2, Z: 3 rad/s\n"
    assert lines.feed(text * 2, 1.0).accel.tolist() == [[0.5, 0.25, 9.75]] * 2


def test_the_shipped_sketchs_header_is_understood():
    sketch = (Path(devices.__file__).parent / "arduino" / "mpu6050" / "mpu6050.ino").read_text()
    header = re.search(r'println\("(.*)"\)', sketch)[1]
    _, times, accel, gyro = heard(["1000,0,0,1,0,0,90", header, "1040,0,0,1,0,0,90"], before=header)

    assert times == pytest.approx([100, 100.04])
    assert (accel[0, 2], gyro[0, 2]) == pytest.approx((G, np.pi / 2))


def test_cut_glued_and_endless_lines_are_counted_and_left_out():
    bad = ["0.5,1,2", ROWS[9][:12] + ROWS[10], "7" * 5000, "1,2,3,4,5,6,nan", SI_HEADER[9:]]
    lines, _, accel, _ = heard([*ROWS[:9], *bad, *ROWS[9:20]], before=SI_HEADER)

    assert accel == pytest.approx(ACCEL[:20], abs=1e-3)
    assert lines.damaged_lines == 4


@pytest.mark.parametrize(
    ("before", "columns", "message"),
    [
        ("", (TIMES, ACCEL, GYRO), "--imu-columns t,ax,ay,az,gx,gy,gz"),
        (SI_HEADER, (ACCEL, GYRO), "6 values a line"),
        ("ax,ay,az", (ACCEL * 1670,), "--imu-units"),
        (SI_HEADER, (TIMES, ACCEL / G, GYRO), "far from gravity"),
    ],
)
def test_what_cannot_be_settled_is_refused_with_the_fix(before, columns, message):
    with pytest.raises(DeviceError, match=message):
        heard(table("", *columns).splitlines(), before=before)


@given(st.lists(st.integers(0, 1500), max_size=20))
def test_where_the_bytes_are_cut_makes_no_difference(cuts):
    data = "\r\n".join([SI_HEADER, *ROWS[:20], ""]).encode()
    lines, edges = SerialLines(DeviceChoices()), [0, *sorted(cuts), len(data)]
    chunks = [lines.feed(data[start:end], 1.0) for start, end in pairwise(edges)]
    assert np.concatenate([c.accel for c in chunks if c]) == pytest.approx(ACCEL[:20], abs=1e-3)


@given(
    st.lists(st.binary(max_size=30) | st.from_regex(rb"([-0-9e.]{1,5},){6}\d\n", fullmatch=True))
)
def test_noise_on_the_line_never_gives_an_unsound_chunk(noise):
    lines = SerialLines(DeviceChoices(), header=SI_HEADER)
    last = lines.feed("\n".join([*ROWS[:40], ""]).encode(), 0.8).end
    for at, data in enumerate(noise, 41):
        # A sound row comes with each piece of noise, and must get through.
        chunk = lines.feed(f"{ROWS[at]}\n".encode() + data + b"\n", at / 50)
        assert np.isfinite(chunk.accel).all() and (np.diff([last, *chunk.times]) > 0).all()
        last = chunk.end
