import shutil
import zipfile

import numpy as np
import pytest

from egosense.errors import InputError
from egosense.sensors.files.summary import summarise
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from tests.sensors.media import readings
from tests.sensors.motion import G, nodding, table

TIMES, ACCEL, GYRO = nodding()

# The file, separator, columns of x, y and z, and scale of each sensor, read here by NumPy alone.
REAL_LOGS = {
    "phyphox_comma_android": (("Acc*", ",", (1, 2, 3), 1), ("Gyro*", ",", (1, 2, 3), 1), 19.3),
    "phyphox_semicolon_ios": (("Acc*", ";", (1, 2, 3), 1), ("Gyro*", ";", (1, 2, 3), 1), 100.8),
    "sensor_logger_android": (("Total*", ",", (4, 3, 2), 1), ("Gyro*", ",", (4, 3, 2), 1), 59.4),
    "metawear": (("*Acc*", ",", (3, 4, 5), G), ("*Gyro*", ",", (3, 4, 5), np.pi / 180), 100),
    "physics_toolbox.csv": (("", ",", (1, 2, 3), G), ("", ",", (7, 8, 9), 1), 439),
    "euroc_resaved.csv": (("", ",", (4, 5, 6), 1), ("", ",", (1, 2, 3), 1), 200),
    "arduino.csv": (("", ",", (1, 2, 3), 1), ("", ",", (4, 5, 6), 1), 18),
    "ximu_no_time.csv": (("", ",", (4, 5, 6), G), ("", ",", (1, 2, 3), np.pi / 180), 256),
}


def columns_of(path, pattern, separator, columns, scale):
    file = next(path.glob(pattern)) if pattern else path
    return np.loadtxt(file, delimiter=separator, skiprows=1, usecols=columns) * scale


@pytest.mark.parametrize("name", REAL_LOGS)
def test_a_real_log_is_read_right(data, name):
    path, (accel, gyro, rate) = data / "imu_logs" / name, REAL_LOGS[name]
    options = SourceOptions(imu_rate=rate if "no_time" in name else None)
    imu = summarise(open_source(str(path), options))["imu"]

    assert imu["rate"] == pytest.approx(rate, rel=0.01)
    assert imu["accel_mean"] == pytest.approx(columns_of(path, *accel).mean(axis=0), abs=0.01)
    speeds = np.linalg.norm(columns_of(path, *gyro), axis=1)
    assert imu["gyro_rms"] == pytest.approx(np.sqrt(np.mean(speeds**2)), rel=0.02)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("phyphox_linear_only", "gravity removed"),
        ("sensor_logger_android/Accelerometer.csv", "gravity removed"),
        ("ximu_no_time.csv", "--imu-rate"),
        ("arduino_raw_counts.txt", "first row is: -128.0, -213.44, 17599.2. Name its 3 columns"),
    ],
)
def test_a_real_log_that_cannot_be_read_says_why(data, name, message):
    with pytest.raises(InputError, match=message):
        open_source(str(data / "imu_logs" / name))


def test_a_zip_reads_as_its_folder_does(data, tmp_path):
    folder = data / "imu_logs" / "phyphox_semicolon_ios"
    archive = shutil.make_archive(tmp_path / "export", "zip", folder.parent, folder.name)
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("__MACOSX/._Accelerometer.csv", b"\0\5\26\7")
    assert summarise(open_source(archive)) == summarise(open_source(str(folder)))


def test_files_that_start_at_different_times_are_joined_on_their_shared_clock(tmp_path):
    header = "epoch (ms),elapsed (s),x-axis ({0}),y-axis ({0}),z-axis ({0})"
    for unit, values, first in (("g", ACCEL / G, 50), ("deg/s", np.degrees(GYRO), 0)):
        times = TIMES[first:]
        text = table(header.format(unit), 1.6e12 + times * 1e3, times - times[0], values[first:])
        (tmp_path / f"{unit[0]}.csv").write_text(text)

    assert readings(open_source(str(tmp_path)))[2] == pytest.approx(GYRO[50:], abs=1e-3)


@pytest.mark.parametrize(("standardised", "sign"), [("false", -1), ("true", 1)])
def test_an_iphones_export_gets_its_gravity_back_and_androids_sign(tmp_path, standardised, sign):
    sensors = {
        "Accelerometer": 0.1 * sign * ACCEL,
        "Gravity": 0.9 * sign * ACCEL,
        "Gyroscope": GYRO,
        "AccelerometerUncalibrated": sign * ACCEL / G,
        "GyroscopeUncalibrated": GYRO + 1,
        "Magnetometer": ACCEL * 4,
    }
    for name, values in sensors.items():
        text = table("time,seconds_elapsed,z,y,x", 1.7e18 + TIMES * 1e9, TIMES, values[:, ::-1])
        (tmp_path / f"{name}.csv").write_text(text)
    (tmp_path / "Metadata.csv").write_text(
        f"version,platform,standardisation\n3,ios,{standardised}"
    )
    _, accel, gyro = readings(open_source(str(tmp_path)))

    assert accel == pytest.approx(ACCEL, abs=1e-3)
    assert gyro == pytest.approx(GYRO, abs=1e-3)


def test_a_pause_in_phyphox_is_a_gap(tmp_path):
    header = '"Time (s)","X (m/s^2)","Y (m/s^2)","Z (m/s^2)"'
    (tmp_path / "Accelerometer.csv").write_text(table(header, TIMES, ACCEL))
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta" / "time.csv").write_text(
        '"event","experiment time","system time"\n'
        '"START",0,1.7E9\n"PAUSE",4,1.700000004E9\n"START",4,1.700000024E9\n'
    )
    times = readings(open_source(str(tmp_path)))[0]
    assert times[199:201] == pytest.approx([3.98, 24])


def test_a_gyroflow_log_takes_its_scales_and_orientation(tmp_path):
    rows = table("t,gx,gy,gz,ax,ay,az", np.arange(100), [[1, 2, 3, 100, 200, 970]] * 100)
    head = "GYROFLOW IMU LOG\nversion,1.3\norientation,YxZ\ntscale,0.01\ngscale,0.5\nascale,0.001\n"
    (tmp_path / "a.gcsv").write_text(head + rows)
    times, accel, gyro = readings(open_source(str(tmp_path / "a.gcsv")))

    assert times[-1] == pytest.approx(0.99)
    assert gyro[0] == pytest.approx([1, -0.5, 1.5])
    assert accel[0] == pytest.approx(np.array([0.2, -0.1, 0.97]) * G)


def test_an_export_without_its_metadata_is_refused_if_its_start_contradicts_the_sign(tmp_path):
    def opened(sign, units=None):
        for name, share in (("Accelerometer", 0.02), ("Gravity", 0.98)):
            columns = 1.7e18 + TIMES * 1e9, TIMES, share * sign * ACCEL
            (tmp_path / f"{name}.csv").write_text(table("time,seconds_elapsed,x,y,z", *columns))
        return readings(open_source(str(tmp_path), SourceOptions(imu_units=units)))[1]

    assert opened(1) == pytest.approx(ACCEL, abs=1e-3)
    with pytest.raises(InputError, match="--imu-units -m/s2 for an iPhone"):
        opened(-1)
    assert opened(-1, "-m/s2") == pytest.approx(ACCEL, abs=1e-3)
