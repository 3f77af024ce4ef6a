"""Which files of a folder are one recording."""

import shutil
import zipfile
from pathlib import Path

import pytest

from egosense.errors import InputError
from egosense.sensors.files.summary import summarise
from egosense.sensors.listing import recordings_under
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from tests.sensors.media import only, readings, shown_seconds, write_media, write_photos

ROWS = "".join(f"{row / 50},0.1,0.2,9.8\n" for row in range(100))


def listed(folder, **how):
    found = recordings_under(str(folder), SourceOptions(), **how)
    return [str(Path(each).relative_to(folder)) for each in found]


def starts(source):
    return {sensor: facts["start"] for sensor, facts in summarise(source).items()}


@pytest.mark.parametrize("packing", ["as saved", "unpacked", "deflated in a folder"])
def test_sensor_loggers_export_has_three_sensors_on_one_clock(data, tmp_path, packing):
    path = data / "saved_files/sensor_logger_camera.zip"
    if packing != "as saved":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / "walk")
        assert listed(tmp_path) == ["walk"]
    if packing == "deflated in a folder":
        path = shutil.make_archive(str(path), "zip", tmp_path, "walk")
    source = open_source(str(path))
    assert starts(source) == {"video": 1.5, "audio": 0, "imu": 0}
    assert (source.began.time, source.warnings) == (1_790_000_000, ())
    chunks = list(source.chunks(start=3, end=5))
    assert all(only(sensor, chunks) for sensor in source.sensors)


def test_pupil_labs_folder_is_one_recording(data):
    folder = data / "saved_files/pupil_invisible"
    assert listed(folder) == ["."]
    assert starts(open_source(str(folder))) == {"video": 0, "imu": 1.75}


def test_neons_export_has_sound_too_and_its_native_format_is_named(tmp_path):
    write_media(tmp_path / "1a2b3c4d_0.0-3.0.mp4", 3)
    first = 1_700_000_000 * 10**9
    (tmp_path / "world_timestamps.csv").write_text(f"recording id,timestamp [ns]\nr,{first}\n")
    names = [f"gyro {axis} [deg/s]" for axis in "xyz"] + [f"acceleration {a} [g]" for a in "xyz"]
    rows = (f"r,{first + (50 + row) * 10**7},1,2,3,0,0.1,1\n" for row in range(200))
    (tmp_path / "imu.csv").write_text(
        f"recording id,timestamp [ns],{','.join(names)}\n" + "".join(rows)
    )
    assert starts(open_source(str(tmp_path))) == {"video": 0, "audio": 0, "imu": 0.5}
    (tmp_path / "Neon Scene Camera v1 ps1.time").touch()
    with pytest.raises(InputError, match="native format"):
        open_source(str(tmp_path))


def test_a_gopros_chapters_are_one_take(data):
    folder = data / "saved_files/gopro_chapters"
    assert listed(folder) == ["GH010043.MP4", "GH??0042.MP4"]
    assert open_source(str(folder / "GH??0042.MP4")).duration == 60


@pytest.mark.parametrize(
    "names", [("GX010007.MP4", "GX020007.MP4"), ("GOPR0007.MP4", "GP010007.MP4")]
)
def test_a_takes_pictures_follow_each_other(tmp_path, names):
    for name in names:
        write_media(tmp_path / name, 2, sound_from=None)
    assert len(listed(tmp_path)) == 1
    frame = next(open_source(str(tmp_path)).chunks(start=3))
    assert (frame.start, shown_seconds(frame.rgb)) == pytest.approx((3, 1), abs=0.4)


def test_a_takes_telemetry_runs_through_its_chapters(data, tmp_path):
    for name in ("GH010001.MP4", "GH020001.MP4"):
        (tmp_path / name).symlink_to(data / "gopro/hero7.mp4")
    one, both = (open_source(str(path)) for path in (tmp_path / "GH010001.MP4", tmp_path))
    assert len(readings(both)[0]) == pytest.approx(2 * len(readings(one)[0]), rel=0.02)


def test_a_chapter_whose_predecessor_is_missing_stands_alone(data, tmp_path):
    for name, copy in (("GH010042.MP4", "GH010042.MP4"), ("GH020042.MP4", "GH030042.MP4")):
        shutil.copy(data / "saved_files/gopro_chapters" / name, tmp_path / copy)
    assert listed(tmp_path) == ["GH010042.MP4", "GH030042.MP4"]
    assert "chapter missing" in open_source(str(tmp_path / "GH030042.MP4")).began.note


def test_notes_and_manifests_are_passed_over_but_damaged_recordings_are_not(tmp_path):
    write_media(tmp_path / "walk.mp4", 1)
    notes = {
        "README.md": "# Tuesday",
        "notes.txt": "Walked 3 km in 40 min at 9.\n" * 30,
        "empty.txt": "",
        "manifest.csv": "path,label,start,end,take\n" + "walk.mp4,walking,0,1,2\n" * 30,
        "info.json": '{"camera": "x"}',
        "consent.pdf": "%PDF-1.4",
        "run.py": "print(1)",
        "walk.srt": "1\n00:00:00,000 --> 00:00:01,000\nHello\n",
    }
    for name, text in (notes | {"broken.mp4": "x", "unnamed.csv": ROWS, "a.fit": "x"}).items():
        (tmp_path / name).write_text(text)
    assert listed(tmp_path) == ["a.fit", "broken.mp4", "unnamed.csv", "walk.mp4"]


def test_a_file_for_each_sensor_is_one_log_and_two_accelerometers_are_two(tmp_path):
    (tmp_path / "a.csv").write_text("t,ax,ay,az\n" + ROWS)
    (tmp_path / "b.csv").write_text("t,gx (rad/s),gy (rad/s),gz (rad/s)\n" + ROWS)
    assert listed(tmp_path) == ["."]
    write_media(tmp_path / "other.mp4", 1)
    assert listed(tmp_path) == [".", "other.mp4"]
    assert "does not include other.mp4" in open_source(str(tmp_path)).warnings[0]
    (tmp_path / "b.csv").write_text("t,ax,ay,az\n" + ROWS)
    assert listed(tmp_path) == ["a.csv", "b.csv", "other.mp4"]


def test_timed_photos_are_one_recording_except_to_teach_from(tmp_path):
    write_photos(tmp_path, [0, 30])
    (tmp_path / "notes.txt").write_text("Tuesday")
    assert listed(tmp_path) == ["."]
    assert listed(tmp_path, join_photos=False) == ["IMG_0000.jpg", "IMG_0001.jpg"]
    write_media(tmp_path / "walk.mp4", 1)
    assert listed(tmp_path) == ["*", "walk.mp4"]
    assert open_source(str(tmp_path / "*")).duration == 60


def test_a_folder_of_one_video_and_its_log_is_that_recording(tmp_path):
    write_media(tmp_path / "walk.mp4", 2)
    (tmp_path / "walk.csv").write_text("t,ax,ay,az\n" + ROWS)
    assert open_source(str(tmp_path)).sensors == ("video", "audio", "imu")
    write_media(tmp_path / "run.mp4", 1)
    with pytest.raises(InputError, match="several recordings"):
        open_source(str(tmp_path))
