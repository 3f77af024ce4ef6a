import gzip
import zipfile
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egosense.errors import InputError
from egosense.sensors.imu import log_files, sheet
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from tests.sensors.media import readings
from tests.sensors.motion import SI_HEADER, G, nodding, table

TIMES, ACCEL, GYRO = nodding()
DEGREES = np.degrees(GYRO)
CLEAN = table(SI_HEADER, TIMES, ACCEL, GYRO)


def opened(folder, text, name="log.csv", **options):
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return open_source(str(folder / name), SourceOptions(**options))


def assert_is_nodding(source):
    times, accel, gyro = readings(source)
    assert times == pytest.approx(TIMES, abs=1e-4)
    assert accel == pytest.approx(ACCEL, abs=1e-3)
    assert gyro == pytest.approx(GYRO, abs=1e-3)
    assert source.duration == pytest.approx(6, abs=1e-3)


def with_lines(change):
    header, *rows = CLEAN.splitlines()
    return "\n".join([header, *change(rows)]) + "\n"


def with_clock(form, first):
    def stamp(row):
        seconds, rest = row.split(",", 1)
        return (first + timedelta(seconds=float(seconds))).strftime(form) + "," + rest

    return with_lines(lambda rows: map(stamp, rows)).replace("time (s)", "Time")


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "quoted decimal commas": '"'
    + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"'),
    "capitals and a byte order mark": "\ufeff" + CLEAN.upper().replace("\n", "\r\n"),
    "a title and blank rows": "Morning walk\ndevice,wrist\n\n"
    + CLEAN.replace("\n", "\n,,,\n\n", 5),
    "a typographic minus": CLEAN.replace(",-", ",−"),
    "reversed columns": "\n".join(",".join(row.split(",")[::-1]) for row in CLEAN.splitlines()),
    "newest row first": with_lines(reversed),
    "batches out of order": with_lines(lambda rows: rows[:100] + rows[200:] + rows[100:200]),
    "a units row": table(
        "t,ax,ay,az,gx,gy,gz\nms,g,g,g,°/s,°/s,°/s", TIMES * 1e3, ACCEL / G, DEGREES
    ),
    "group names": table(",Gyroscope,,,Accelerometer,,\ntime,x,y,z,x,y,z", TIMES, GYRO, ACCEL),
    "dates": with_clock("%Y-%m-%dT%H:%M:%S.%f+02:00", datetime(2024, 2, 29, 23, 59, 57)),
    "a clock over midnight": with_clock("%d/%m/%Y %H:%M:%S.%f", datetime(2024, 1, 2, 23, 59, 57)),
    "seconds and nanoseconds": table(
        SI_HEADER.replace("time (s)", "header.stamp.sec,header.stamp.nanosec"),
        *(1.7e9 + TIMES // 1, TIMES % 1 * 1e9, ACCEL, GYRO),
    ),
    "whole seconds only": table(SI_HEADER, np.floor(TIMES), ACCEL, GYRO),
    "a counter that wraps": table(SI_HEADER, (TIMES + 62.5) % 65.536, ACCEL, GYRO),
    "a header in a comment": "# " + CLEAN.replace(",", " "),
    "a typed header in a comment": "% columns: " + CLEAN.replace(",", " ", 6),
    "a column named #": table("#," + SI_HEADER, np.arange(300), TIMES, ACCEL, GYRO),
    "a semicolon after each line": CLEAN.replace("\n", ";\n"),
    "a comma and a semicolon after each row": with_lines(lambda rows: (r + ",;" for r in rows)),
    "a comma after each row": with_lines(lambda rows: (row + "," for row in rows)),
    "units in braces": CLEAN.replace("(", "{").replace(")", "}"),
    "a board that resets": table(SI_HEADER, (TIMES + 1e-9) % 4, ACCEL, GYRO),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, form):
    assert_is_nodding(opened(tmp_path, SAVED[form]))


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("millis,AcX,AcY,AcZ,GyX,GyY,GyZ", (TIMES * 1e3 + 5000, ACCEL / G, DEGREES)),
        ("Timestamp,accX,accY,accZ,gyroX,gyroY,gyroZ", (TIMES * 1e3 + 1.7e12, ACCEL, GYRO)),
        ("t,xacc,yacc,zacc,xgyro,ygyro,zgyro", (TIMES * 1e6, ACCEL / G, GYRO)),
        ("time_us,a_x,a_y,a_z,w_x,w_y,w_z", (TIMES * 1e6, ACCEL, DEGREES)),
        (
            "time_ms,acc_x_mg,acc_y_mg,acc_z_mg,gyro_x_dps,gyro_y_dps,gyro_z_dps",
            (TIMES * 1e3, ACCEL / G * 1e3, DEGREES),
        ),
        (
            "%time,orientation.x,orientation.y,orientation.z,angular_velocity.x,angular_velocity.y,"
            "angular_velocity.z,linear_acceleration.x,linear_acceleration.y,linear_acceleration.z",
            (TIMES * 1e9 + 1e13, ACCEL, GYRO, ACCEL),
        ),
        (
            "time,userAcceleration.x,userAcceleration.y,userAcceleration.z,gravity.x,gravity.y,"
            "gravity.z,rotationRate.x,rotationRate.y,rotationRate.z",
            (TIMES, -ACCEL / G * 0.05, -ACCEL / G * 0.95, GYRO),
        ),
        (
            "Time [s],Mag X [uT],Mag Y [uT],Mag Z [uT],X-Axis Accel [m/s²],Y-Axis Accel [m/s²],"
            "Z-Axis Accel [m/s²],Gyro X [°/s],Gyro Y [°/s],Gyro Z [°/s]",
            (TIMES, ACCEL * 3, ACCEL, DEGREES),
        ),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_an_unfamiliar_header_is_understood_and_its_units_inferred(tmp_path, header, columns):
    assert_is_nodding(opened(tmp_path, table(header, *columns)))


def test_rows_that_each_name_their_sensor_are_told_apart(tmp_path):
    lines = [
        f"{time},{name},{x},{y},{z}"
        for time, accel, gyro in zip(TIMES, ACCEL, GYRO, strict=True)
        for name, (x, y, z) in (("Accelerometer", accel), ("Gyroscope", gyro), ("Light", (1, 2, 3)))
    ]
    assert_is_nodding(opened(tmp_path, "\n".join(["time (s),sensor,x,y,z", *lines])))


def test_raw_counts_without_a_header_are_read_with_the_options_that_are_asked_for(tmp_path):
    text = table("", ACCEL / G * 16384, TIMES * 0 + 25, DEGREES * 131, separator="\t")
    options = {}
    for option, value in (
        ("imu_columns", "ax,ay,az,-,gx,gy,gz"),
        ("imu_rate", 50),
        ("imu_units", "g/16384,deg/s/131"),
    ):
        with pytest.raises(InputError, match="--" + option.replace("_", "-")):
            opened(tmp_path, text, **options)
        options[option] = value
    assert_is_nodding(opened(tmp_path, text, **options))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(SI_HEADER, TIMES, ACCEL * 0.02, GYRO), "gravity removed"),
        (table(SI_HEADER, TIMES, ACCEL / G, GYRO), "--imu-units g"),
        (table("time (s),ax (g),ay (g),az (g)", TIMES, ACCEL), "not gravity in g"),
        (table("time (s),ax,ay,az", TIMES * 1e3, ACCEL), r"--imu-units \(s, ms"),
        (table("time,ax,ay,az", np.arange(300), ACCEL), "--imu-rate"),
        (table("time,gyro_x,gyro_y,gyro_z", TIMES, GYRO), "no acceleration"),
        (table(SI_HEADER.rpartition(",")[0], TIMES, ACCEL, GYRO[:, :2]), "third axis"),
        (table("t,ax,ay,az,gx,gy,gz", TIMES, [[0, 0, 1]] * 300, [[0, 0, 0.8]] * 300), "rad/s or"),
        (table("time,ax,ay,az", np.resize([9, 11, 10], 300), ACCEL), "--imu-rate"),
        (SI_HEADER, "no readings"),
        (with_lines(lambda rows: [row.replace(".", ",") for row in rows]), "where 7 are named"),
        (CLEAN.replace("-0.02", "(0.02)"), r"line 2 has '\(0.02\)'"),
        ("x" * 70_000, "65,536 characters"),
    ],
    ids=lambda value: value if len(value) < 24 else "",
)
def test_what_cannot_be_settled_is_refused_with_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, text)


def test_damaged_rows_and_absurd_times_are_left_out_and_reported(tmp_path):
    bad = ["1e15,1,1,9,0,0,0", "-4000,1,1,9,0,0,0", ",1,1,9,0,0,0", "2.01,1,oops,9,0,0,0", "3.01,1"]
    source = opened(tmp_path, with_lines(lambda rows: rows[:50] + bad + rows[50:]))

    assert_is_nodding(source)
    assert "left out 5 row" in source.warnings[0]


def test_a_gap_has_no_samples_and_a_gyroscopes_gap_no_angular_speed(tmp_path):
    gyro = np.where((TIMES >= 4)[:, None], np.nan, GYRO)
    kept = (TIMES < 1) | (TIMES >= 2)
    source = opened(tmp_path, table(SI_HEADER, TIMES[kept], ACCEL[kept], gyro[kept]))
    chunks = list(source.chunks())

    assert not [chunk for chunk in chunks if 1 <= chunk.start < 2]
    assert all((chunk.gyro is None) == (chunk.start > 4.05) for chunk in chunks)


def test_a_long_log_is_read_from_any_point(tmp_path):
    times, accel, gyro = nodding(200, 200)
    with gzip.open(tmp_path / "log.csv.gz", "wt", compresslevel=1) as file:
        file.write(table(SI_HEADER, times, accel, gyro))
    part = readings(open_source(str(tmp_path / "log.csv.gz")), start=149.999, end=170.001)

    assert part[0] == pytest.approx(times[30_000:34_001])
    assert np.allclose(part[1], accel[30_000:34_001], atol=1e-5)


def test_a_gzip_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(log_files, "MAX_UNPACKED_BYTES", 1000)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with pytest.raises(InputError, match="unpacks to over"):
        open_source(str(tmp_path / "log.csv.gz"))


def test_a_zip_that_unpacks_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(log_files, "MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("log.csv", CLEAN)
    with pytest.raises(InputError, match="unpacks to over"):
        open_source(str(tmp_path / "log.zip"))


def test_a_folder_of_separate_logs_is_not_mixed_into_one(tmp_path):
    for name in ("monday.csv", "tuesday.csv"):
        (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match="several logs"):
        open_source(str(tmp_path))


@given(
    order=st.permutations(range(7)),
    separator=st.sampled_from(",;\t|"),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    title=st.text(st.characters(categories=["L", "Zs"]), max_size=30),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_layout_never_changes_the_reading(tmp_path_factory, order, separator, case, title, ending):
    rows = [[row.split(",")[column] for column in order] for row in case(CLEAN).splitlines()]
    text = ending.join([title, *(separator.join(row) for row in rows)])
    text = text.replace(".", ",") if separator == ";" else text
    assert_is_nodding(opened(tmp_path_factory.mktemp("log"), text))


junk = st.text(max_size=6) | st.sampled_from(["nan", "inf", "1e308", "-1e19", '"', "\n", "\0", "0"])


@given(st.lists(st.tuples(st.integers(0, 279), junk), max_size=12), st.booleans())
def test_any_damage_gives_sound_chunks_or_a_message(tmp_path_factory, changes, with_units):
    header = SI_HEADER if with_units else "t,ax,ay,az,gx,gy,gz"
    cells = ",".join([header, *CLEAN.splitlines()[1:40]]).split(",")
    for place, text in changes:
        cells[place] = text
    text = "\n".join(",".join(cells[at : at + 7]) for at in range(0, len(cells), 7))
    with suppress(InputError):
        source = opened(tmp_path_factory.mktemp("log"), text.encode(errors="replace").decode())
        times, accel, _ = readings(source)
        assert (np.diff(times) > 0).all() and np.isfinite(accel).all()
        assert source.duration < 86_400


@pytest.mark.parametrize(("at_rest", "is_doubted"), [(9.8, False), (13.0, True)])
def test_gravity_is_doubted_by_how_a_log_rests_not_by_how_hard_it_swings(
    tmp_path, at_rest, is_doubted
):
    rows = [f"{step / 50},0,{13.0 if step >= 50 else at_rest},0" for step in range(200)]
    (path := tmp_path / "swing.csv").write_text(
        "\n".join(["time (s),ax (m/s^2),ay (m/s^2),az (m/s^2)", *rows])
    )
    warnings = open_source(str(path)).warnings
    assert any("gravity measures" in warning for warning in warnings) == is_doubted


@pytest.mark.parametrize("row", [99, 100, 101])
def test_a_restart_is_joined_up_at_the_edge_of_a_block_too(tmp_path, monkeypatch, row):
    monkeypatch.setattr(sheet, "_BLOCK_LINES", 100)
    times = np.r_[TIMES[:row], TIMES[:-row]]
    source = opened(tmp_path, table(SI_HEADER, times, ACCEL, GYRO))

    assert_is_nodding(source)
    assert source.warnings == ("the clock in log.csv restarts 1 time; joined up",)


def test_blank_rows_are_not_counted_as_samples_and_empty_cells_are(tmp_path):
    rows = ["a,0,0,1,,,", "", ",,,,,,", "a,0,,1,0,0,0"] * 100
    text = "\n".join(["who,ax,ay,az,gx,gy,gz", *rows])
    source = opened(tmp_path, text, imu_rate=50, imu_units="g,rad/s")
    assert readings(source)[0] == pytest.approx(np.arange(100) / 25)


def test_a_flaw_deep_in_a_log_is_cited_by_its_own_line(tmp_path):
    text = with_lines(lambda rows: [*rows[:100], "", *rows[100:], *["1,2,oops,4,5,6,7"] * 30])
    with pytest.raises(InputError, match="30 unreadable rows; line 303 has 'oops'"):
        opened(tmp_path, text)


def test_a_log_of_several_days_keeps_each_of_them(tmp_path):
    times = np.concatenate([TIMES + hours * 3600 for hours in (0, 20, 40, 60)])
    source = opened(tmp_path, table("time (s),ax,ay,az", times, np.tile(ACCEL, (4, 1))))

    assert readings(source)[0] == pytest.approx(times)
    assert not source.warnings


@pytest.mark.parametrize("date", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%Y", "%y-%m-%d"])
@pytest.mark.parametrize("day", [2, 12, 31])
def test_a_pause_overnight_stays_a_gap_however_the_date_is_written(tmp_path, date, day):
    first = datetime(2024, 1, day, 22)
    evening, morning = (
        with_clock(f"{date} %H:%M:%S.%f", first + timedelta(hours=hours)) for hours in (0, 9)
    )
    source = opened(tmp_path, evening + morning.partition("\n")[2])

    assert readings(source)[0] == pytest.approx(np.r_[TIMES, TIMES + 9 * 3600], abs=1e-4)
    assert not source.warnings


def test_rows_after_a_pause_of_days_are_kept_and_a_jump_of_years_is_refused(tmp_path):
    def paused(days):
        return table(SI_HEADER, TIMES + (TIMES >= 4) * days * 86_400, ACCEL, GYRO)

    source = opened(tmp_path, paused(3))
    assert source.imu.end == pytest.approx(3 * 86_400 + 6) and not source.warnings
    assert sum(len(block.times) for block in source.imu.blocks(0, np.inf)) == 300
    with pytest.raises(InputError, match=r"jumps by 9,000 days.*--imu-rate"):
        opened(tmp_path, paused(9000))
    assert_is_nodding(opened(tmp_path, paused(9000), imu_rate=50))


def test_a_gyroscope_in_a_run_or_with_a_bias_is_read_as_rad_s(tmp_path):
    noise = np.random.default_rng(0).normal
    still = noise([0, 0, G], 0.02, (300, 3))
    # A run, and an uncalibrated sensor at rest.
    for accel, gyro in [
        (still + noise(0, 5, (300, 3)), noise(0, 2, (300, 3))),
        (still, noise(0.05, 0.002, (300, 3))),
    ]:
        source = opened(tmp_path, table("t,ax,ay,az,gx,gy,gz", TIMES, accel, gyro))
        assert readings(source)[2] == pytest.approx(gyro, abs=1e-3)
