"""When recordings began. Local times are New York's."""

import os
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from egosense.errors import InputError
from egosense.sensors.began import in_name
from egosense.sensors.files.summary import describe, summarise
from egosense.sensors.files.tags import tagged_start
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from tests.sensors.media import readings, write_media


@pytest.fixture(autouse=True)
def in_new_york(in_zone):
    in_zone("America/New_York")


def unix(text):
    return pytest.approx(datetime.fromisoformat(text).timestamp(), abs=1e-3, rel=0)


def write_log(path, stamps, *, header="time", above=""):
    rows = "".join(f"{stamp},0.1,0.2,9.8\n" for stamp in stamps)
    path.write_text(f"{above}{header},ax,ay,az\n{rows}")
    return str(path)


def moments(first, seconds):
    return [datetime.fromisoformat(first) + timedelta(seconds=n / 10) for n in range(seconds * 10)]


def dates(first, seconds, form="%Y-%m-%d %H:%M:%S.%f"):
    return [moment.strftime(form) for moment in moments(first, seconds)]


@pytest.mark.parametrize(
    ("file", "began", "certainty"),
    [
        ("log_local_time/walk.csv", "2026-06-10 09:00", "local"),
        ("polar_date", "2022-04-25 11:39:36.978", "local"),
        ("matlab_mobile_date/steps.csv", "2023-03-02 10:01:13.818", "local"),
        ("matlab_mobile_date/pocket.csv", "2023-03-16 13:54:33.309", "local"),
        ("actigraph_raw/wristRAW.csv", "2019-02-14 08:58", "local"),
        ("empatica_e4", "2020-09-13 12:26:40+00:00", "exact"),
        ("sensorlog_watch/watch.csv", "2020-11-20 19:33:12.153-08:00", "exact"),
        ("xsens_dot_free/femur.csv", "2021-08-20 20:21:13+08:00", "exact"),
        ("gcsv_runcam/control_gx.gcsv", "2026-06-10 13:00+00:00", "exact"),
        ("android_end/PXL_20260816_140000000.mp4", "2026-08-16 14:00+00:00", "exact"),
        ("android_end/2026-08-16-11-07-14.m4a", "2026-08-16 11:07:14", "exact"),
        ("audiomoth/20260614_093000.WAV", "2026-06-14 09:30+00:00", "exact"),
        ("audiomoth/ZOOM0001.WAV", "2026-06-15 07:00", "local"),
        ("name_dates/VID-20260709-WA0001.mp4", "2026-07-09 12:00", "day"),
        ("name_dates/2026-07-10 08-15-00.mkv", "2026-07-10 08:15", "local"),
        ("gopro_chapters/GH020042.MP4", "2026-05-28 18:00:30", "local"),
        ("gopro_chapters/GH010043.MP4", "2026-05-28 19:00", "local"),
        ("pupil_invisible", "2023-05-26 08:13:32.484+00:00", "exact"),
        ("pupil_invisible/00000000_0.0-6.0.mp4", "2023-05-26 08:13:32.484+00:00", "exact"),
        ("../imu_logs/metawear", "2019-09-14 20:11:02.193+00:00", "exact"),
    ],
)
def test_a_devices_file_says_when_it_began(data, file, began, certainty):
    source = open_source(str(data / "saved_files" / file))
    assert (source.began.time, source.began.certainty) == (unix(began), certainty)


@pytest.mark.parametrize(("firmware", "zone"), [(b"HD7", ""), (b"H21", ""), (b"H23", "+00:00")])
def test_only_an_older_gopros_time_is_local(data, tmp_path, firmware, zone):
    content = (data / "gopro" / "hero7.mp4").read_bytes()
    (path := tmp_path / "a.mp4").write_bytes(content.replace(b"HD7.01.", firmware + b".01."))
    assert open_source(str(path)).began.time == unix(f"2019-05-06 11:13:28{zone}")


@pytest.mark.parametrize(
    ("tags", "began"),
    [
        ({"creation_time": "2026-01-01T10:00:00Z;2026-05-28T18:00:00Z"}, "2026-05-28 18:00+00:00"),
        (
            {"creation_time": "2026-05-28T18:00:00Z;2026-05-28T18:00:00Z", "firmware": "HD8;HD8"},
            "2026-05-28 18:00",
        ),
        (
            {"com.apple.quicktime.creationdate": "2026-01-01T10:00+0100;2026-05-28T18:00+0200"},
            "2026-05-28 18:00+02:00",
        ),
    ],
)
def test_of_a_repeated_tag_the_last_counts(tags, began):
    assert tagged_start(tags, 10).time == unix(began)


@pytest.mark.parametrize(
    ("name", "began", "certainty"),
    [
        ("VID_20260710_081500.mp4", "2026-07-10 08:15", "local"),
        ("DJI_20260710081500_0001_D.MP4", "2026-07-10 08:15", "local"),
        ("2026_0710_081500_001.MP4", "2026-07-10 08:15", "local"),
        ("B00000123_21I6X0_20150223_070647E.JPG", "2015-02-23 07:06:47", "local"),
        ("20260710_081500_000.jpg", "2026-07-10 08:15", "local"),
        ("20260710-081500-0100.jpg", "2026-07-10 08:15", "local"),
        ("Screen Recording 2026-07-10 at 8.15.00\u202fPM.mov", "2026-07-10 20:15", "local"),
        ("walk 25.07.2026 08.15.00.csv", "2026-07-25 08:15", "local"),
        ("2026-07-10T08:15:00Z.wav", "2026-07-10 08:15+00:00", "exact"),
        ("20260710T081500+0200.wav", "2026-07-10 08:15+02:00", "exact"),
        ("PXL_20260816_140000250.mp4", "2026-08-16 14:00:00.250+00:00", "exact"),
        ("1600000000500.jpg", "2020-09-13 12:26:40.500+00:00", "exact"),
        ("20260709_0001.jpg", "2026-07-09 12:00", "day"),
        ("2026-07-09_0001.jpg", "2026-07-09 12:00", "day"),
    ],
)
def test_a_name_may_hold_the_time(name, began, certainty):
    found = in_name(Path(name))
    assert (found.time, found.certainty) == (unix(began), certainty)


@pytest.mark.parametrize(
    "name", ["GH010042.MP4", "a2019010123.wav", "20261345.mp4", "v1.2.10.csv", "1-10-23.wav"]
)
def test_other_numbers_in_a_name_are_no_date(name):
    assert in_name(Path(name)) is None


def test_with_no_time_a_recording_ends_at_its_last_change(tmp_path):
    path = write_media(tmp_path / "a.mp4", 2, sound_from=None)
    os.utime(path, (1_600_000_002, 1_600_000_002))
    source = open_source(str(path))
    assert source.began.time == pytest.approx(1_600_000_000, abs=0.11, rel=0)
    assert "guess" in source.began.note
    assert "by its file's last change" in list(describe(source))[1]


def test_a_photo_was_taken_at_its_exif_time(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0x9003: "2026:07:10 08:15:00", 0x9011: "+02:00", 0x9291: "25"})
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert open_source(str(tmp_path / "a.jpg")).began.time == unix("2026-07-10 08:15:00.250+02:00")


def test_a_photos_time_of_saving_counts_only_where_nothing_else_does(tmp_path):
    exif = Image.Exif()
    exif[0x0132] = "2026:07:11 20:00:00"
    for name, taken in (("a.jpg", "2026-07-11 20:00"), ("20260710_081500.jpg", "2026-07-10 08:15")):
        Image.new("RGB", (8, 8)).save(tmp_path / name, exif=exif)
        assert open_source(str(tmp_path / name)).began.time == unix(taken)


def test_a_date_that_reads_two_ways_is_only_a_guess(tmp_path):
    form = "%d/%m/%Y %H:%M:%S.%f"
    began = open_source(write_log(tmp_path / "a.csv", dates("2024-01-02 09:00", 5, form))).began
    assert not began.is_known
    assert "February 01 or January 02" in began.note
    began = open_source(write_log(tmp_path / "b.csv", dates("2024-01-22 09:00", 5, form))).began
    assert (began.time, began.is_known) == (unix("2024-01-22 09:00"), True)


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%d %B %Y", "%b %d %Y", "%d-%b-%y"])
def test_a_date_that_reads_one_way_is_known(tmp_path, form):
    stamps = dates("2024-01-02 09:00", 5, f"{form} %H:%M:%S.%f")
    began = open_source(write_log(tmp_path / "a.csv", stamps)).began
    assert (began.time, began.is_known) == (unix("2024-01-02 09:00"), True)


def test_the_day_and_the_time_may_be_written_apart(tmp_path):
    stamps = dates("2024-01-22 09:00", 5, "%Y-%m-%d,%H:%M:%S.%f")
    hours = [stamp[11:] for stamp in stamps]
    for log in (
        write_log(tmp_path / "a.csv", stamps, header="date,time"),
        write_log(tmp_path / "b.csv", hours, above="Date: 2024-01-22\n"),
        write_log(tmp_path / "walk 2024-01-22.csv", hours),
    ):
        began = open_source(log).began
        assert (began.time, began.certainty) == (unix("2024-01-22 09:00"), "local")


def test_a_change_of_the_clocks_makes_no_gap_and_no_overlap(data):
    spring = open_source(str(data / "saved_files/log_dst/spring.csv.gz"))
    assert np.allclose(readings(spring)[0], np.arange(1200) / 20, atol=1e-4)
    autumn = open_source(str(data / "saved_files/log_dst/autumn.csv.gz"))
    expected = np.concatenate([np.arange(2400) / 20, 3630 + np.arange(1800) / 20])
    assert np.allclose(readings(autumn)[0], expected, atol=1e-4)
    assert not autumn.warnings


@pytest.mark.parametrize("first", ["2026-03-08 01:59:30", "2026-11-01 01:59:30"])
def test_a_logger_that_ignores_the_change_has_no_gap_either(tmp_path, first):
    assert open_source(write_log(tmp_path / "a.csv", dates(first, 60))).duration == pytest.approx(
        60
    )


@pytest.mark.parametrize(("first", "start", "length"), [("08:15:02", 2, 12), ("08:14:56", 0, 6)])
def test_a_log_and_a_video_that_know_their_times_are_lined_up(tmp_path, first, start, length):
    video = write_media(tmp_path / "VID_20260710_081500.mp4", 3)
    counted = f"Start: 2026-07-10 {first}\n"
    for log in (
        write_log(tmp_path / "a.csv", dates(f"2026-07-10 {first}", 10)),
        write_log(tmp_path / "b.csv", np.arange(100) / 10, above=counted),
    ):
        source = open_source(str(video), SourceOptions(imu=Path(log)))
        assert summarise(source)["imu"]["start"] == start
        assert (source.duration, source.warnings) == (pytest.approx(length), ())


def test_a_log_from_another_hour_is_refused_unless_it_is_placed(tmp_path):
    video = str(write_media(tmp_path / "VID_20260710_081500.mp4", 3))
    log = Path(write_log(tmp_path / "a.csv", dates("2026-07-10 12:15", 10)))
    with pytest.raises(InputError, match=r"share no moment.*08:15:00.*12:15:00"):
        open_source(video, SourceOptions(imu=log))
    assert open_source(video, SourceOptions(imu=log, imu_offset=1)).imu.start == 1
