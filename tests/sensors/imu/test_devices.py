"""Logs in devices' own formats, and devices' habits."""

import errno
import struct
import sys
import tempfile
import wave
import zipfile
from datetime import datetime
from functools import reduce
from operator import xor

import numpy as np
import pytest

from egosense.errors import InputError
from egosense.sensors.chunks import GRAVITY
from egosense.sensors.files.summary import summarise
from egosense.sensors.imu import axivity
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from tests.sensors.media import readings


def saved(data, name):
    return open_source(str(data / "saved_files" / name))


def test_an_axivitys_own_file_is_read(data, monkeypatch):
    monkeypatch.setattr(axivity, "_BATCH_PACKETS", 7)
    source = saved(data, "axivity/ax3.cwa")
    times, accel, _ = readings(source)
    assert source.duration == pytest.approx(48.5, abs=0.1)
    assert np.diff(times) == pytest.approx(0.01, abs=0.001)
    assert accel.mean(axis=0) == pytest.approx([9.1, 0.6, -0.15], abs=0.03)
    assert source.began.time == datetime(2019, 2, 26, 10, 55, 6).timestamp()


def test_a_cwa_that_is_cut_short_or_damaged_is_read_as_far_as_it_goes(data, tmp_path):
    content = (data / "saved_files/axivity/ax3.cwa").read_bytes()
    (tmp_path / "cut.cwa").write_bytes(content[: 1024 + 20 * 512 + 99])
    source = open_source(str(tmp_path / "cut.cwa"))
    assert source.duration == pytest.approx(24.3, abs=0.1)
    assert "cut short" in source.warnings[0]
    (tmp_path / "bad.cwa").write_bytes(content[:5120] + b"\7" * 512 + content[5632:])
    source = open_source(str(tmp_path / "bad.cwa"))
    assert len(readings(source)[0]) >= 4800 - 3 * 120
    assert source.warnings


def test_without_its_extra_a_cwa_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cwa_reader_rs", None)
    (tmp_path / "a.cwa").write_bytes(b"MD")
    with pytest.raises(InputError, match=r"egosense\[axivity\]"):
        open_source(str(tmp_path / "a.cwa"))


def test_an_accelerometers_wav_is_never_sound(data, tmp_path):
    source = saved(data, "axivity/ax3_as_wav.wav")
    assert (source.sensors, source.duration) == (("imu",), 30)
    assert np.linalg.norm(readings(source)[1], axis=1).mean() == pytest.approx(GRAVITY, rel=0.05)
    with wave.open(str(tmp_path / "a.wav"), "w") as file:
        file.setparams((3, 2, 100, 0, "NONE", ""))
        file.writeframes(bytes(6000))
    with pytest.raises(InputError, match="too few for sound"):
        open_source(str(tmp_path / "a.wav"))


def test_an_actigraphs_own_file_is_read(data):
    source = saved(data, "actigraph_gt3x/waist.gt3x")
    assert source.imu.rate == pytest.approx(30)
    assert source.began.time == datetime.fromisoformat("2020-08-26 10:09+02:00").timestamp()
    assert np.linalg.norm(readings(source)[1], axis=1).mean() == pytest.approx(GRAVITY, rel=0.05)


def test_a_gt3x_loses_only_its_damaged_packets(tmp_path):
    def packet(second):
        # y, x and z are 1, -2 and 256, in three hexadecimal digits each.
        body = struct.pack("<BBIH", 0x1E, 0, 1_600_000_000 + second, 135)
        body += bytes.fromhex("001ffe100" * 30)
        return body + bytes([reduce(xor, body) ^ 0xFF])

    with zipfile.ZipFile(tmp_path / "a.gt3x", "w") as archive:
        archive.writestr("info.txt", "Serial Number: MOS1\nSample Rate: 30\nTimeZone: -04:00:00")
        archive.writestr(
            "log.bin", packet(0) + packet(1)[:-2] + b"\7\7" + packet(2) + packet(3)[:50]
        )
    source = open_source(str(tmp_path / "a.gt3x"))
    times, accel, _ = readings(source)
    assert set(np.floor(times + 1e-4)) == {0, 2}
    assert np.allclose(accel, np.array([-2, 1, 256]) / 256 * GRAVITY)
    assert source.began.time == 1_600_000_000 + 4 * 3600
    assert ["damaged" in source.warnings[0], "cut short" in source.warnings[1]] == [True, True]


def test_runcams_name_for_the_gyroscope_is_known(data):
    source = saved(data, "gcsv_runcam/Thumb0003.gcsv")
    assert summarise(source)["imu"]["gyro_rms"] == pytest.approx(1.093, abs=1e-3)


def test_three_axes_that_are_not_understood_are_not_passed_over_in_silence(tmp_path):
    rows = "".join(f"{row / 50},0.1,0.2,9.8,1,2,3\n" for row in range(100))
    (tmp_path / "a.csv").write_text("t,ax,ay,az,spin_x,spin_y,spin_z\n" + rows)
    assert (
        "spin_x, spin_y, spin_z were not used" in open_source(str(tmp_path / "a.csv")).warnings[0]
    )


def test_a_sleeping_loggers_zeros_are_a_gap(data, tmp_path):
    facts = summarise(saved(data, "idle_zeros/zeros_RAW.csv"))["imu"]
    assert (facts["gaps"], round(facts["gap_seconds"])) == (1, 120)
    rows = (f"{row / 10},{'0.1,0.2,1' if 3150 <= row < 3200 else '0,0,0'}\n" for row in range(9000))
    (tmp_path / "a.csv").write_text("t,ax,ay,az\n" + "".join(rows))
    assert len(readings(open_source(str(tmp_path / "a.csv")))[0]) == 50


def test_counts_around_an_offset_need_that_offset(tmp_path):
    counts = np.random.default_rng(0).normal([512, 512, 614], 1, (200, 3)).round()
    rows = (f"{row / 50},{x:g},{y:g},{z:g}\n" for row, (x, y, z) in enumerate(counts))
    (path := tmp_path / "a.csv").write_text("t,ax,ay,az\n" + "".join(rows))
    for units in (None, "g/102", "g/1024", "mg"):
        with pytest.raises(InputError, match="g/N@Z"):
            open_source(str(path), SourceOptions(imu_units=units))
    accel = readings(open_source(str(path), SourceOptions(imu_units="g/102@512")))[1]
    assert accel.mean(axis=0) == pytest.approx([0, 0, GRAVITY], abs=0.03)


@pytest.mark.parametrize(
    ("name", "maker"),
    [
        ("movesense_json/MovesenseLog.json", "Movesense"),
        ("movesense_json", "Movesense"),
        ("tobii_g2/livedata.json.gz", "Tobii"),
    ],
)
def test_an_intact_log_that_is_not_read_is_named(data, name, maker):
    with pytest.raises(InputError, match=f"is a {maker} .*does not read"):
        saved(data, name)


def test_a_full_temporary_folder_is_blamed(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.csv").write_text("t,ax,ay,az\n0,0,0,9.8\n0.02,0,0,9.8\n")
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", full)
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        open_source(str(tmp_path / "a.csv"))
