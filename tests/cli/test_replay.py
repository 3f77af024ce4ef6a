import json

import pytest
import skimage.data
from PIL import Image

from tests.signals import write_wav

NAMES = "walking outdoors,cooking,typing"


def test_a_gopro_walk_is_named_and_repeats_exactly(egosense, data):
    source = data / "gopro" / "max.mp4"
    outcome = egosense("replay", source, source, "--activities", NAMES, "--json")
    lines = outcome.lines()
    assert outcome.status == 0
    assert lines[: len(lines) // 2] == lines[len(lines) // 2 :]
    windows = outcome.lines("window")[:11]
    assert [window["end"] for window in windows] == pytest.approx([*range(1, 11), 10.5], abs=0.1)
    assert windows[5]["start"] == 1
    assert windows[5]["source"] == str(source)
    assert windows[5]["sensors"] == ["video", "audio", "imu"]
    assert set(windows[5]["scores"]) == set(NAMES.split(","))
    assert {window["activity"] for window in windows} == {"walking outdoors"}
    assert outcome.lines("start")[0]["id"] == outcome.lines("end")[0]["id"]


def test_toggles_take_the_camera_out_and_back(egosense, data):
    toggles = "--toggle", "video=off@3", "--toggle", "video=on@7"
    windows = egosense("replay", data / "gopro" / "max.mp4", *toggles, "--json").lines("window")
    assert [w["end"] for w in windows if "video" not in w["sensors"]] == [4, 5, 6, 7]


def test_a_photo_gives_one_window(egosense, tmp_path):
    Image.fromarray(skimage.data.coffee()).save(tmp_path / "cup.jpg")
    names = "drinking coffee,cooking"
    (window,) = egosense("replay", tmp_path / "cup.jpg", "--activities", names, "--json").lines()
    assert window["activity"] == "drinking coffee"


def test_silence_has_no_sensor_and_sound_alone_gets_advice(egosense, tmp_path):
    outcome = egosense("replay", write_wav(tmp_path / "a.wav", "silence", 1), "--json")
    (window,) = outcome.lines()
    assert (window["sensors"], window["activity"], window["scores"]) == ([], None, {})
    assert "cannot judge" in outcome.err


def test_bad_sources_are_reported_and_the_rest_are_processed(egosense, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    bad = [tmp_path / name for name in ("missing.mp4", "empty.mp4", "text.mp4")]
    good = write_wav(tmp_path / "good.wav", "hiss", 1)
    outcome = egosense("replay", bad[0], good, *bad[1:], "--json")
    assert outcome.status == 2
    assert [line["source"] for line in outcome.lines()] == [str(good)]
    assert all(path.name in outcome.err for path in bad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--toggle", "video=maybe@3"], "video=off@3"),
        (["--toggle", "lidar=off@3"], "Unknown sensor"),
        (["--sensors", "smell"], "Unknown sensor"),
        (["--speed", "0"], "--speed is max"),
        (["--speed", "nan"], "--speed is max"),
        (["--activities", " , "], "No activity"),
        (["--activities-file", "missing.txt"], "Cannot read"),
        (["--bundle", "missing"], "not a usable bundle"),
        (["--start", "99"], "nothing at 99"),
    ],
)
def test_bad_options_name_the_cause(egosense, tmp_path, options, message):
    outcome = egosense("replay", write_wav(tmp_path / "a.wav", "hiss", 1), *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_the_report_has_pictures_and_links_and_says_what_was_not_read(egosense, data, tmp_path):
    (video := tmp_path / "a #1.mp4").symlink_to(data / "gopro" / "hero7.mp4")
    options = "--start", 8, "--activities", "walking", "--out", tmp_path / "report.html"
    assert egosense("replay", video, "gone.mp4", *options).status == 2
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "3.7 s from 1 source" in page and "gone.mp4" in page
    assert 'href="./a%20%231.mp4#t=8.0,11.7"' in page and 'src="data:image/jpeg' in page
    egosense("replay", video, "--sensors", "imu", *options)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "#t=" in page and "<img" not in page


def test_only_its_owner_can_read_a_report_with_pictures(egosense, data, tmp_path):
    (report := tmp_path / "walk.html").touch(mode=0o644)
    egosense("replay", data / "gopro" / "max.mp4", "--activities", NAMES, "--out", report)
    assert "data:image/jpeg" in report.read_text()
    assert report.stat().st_mode & 0o777 == 0o600


def test_a_command_runs_on_the_events_of_a_paced_replay_only(egosense, data, tmp_path):
    options = data / "gopro" / "max.mp4", "--activities", NAMES, "--json", "--end", 4
    options += "--exec", f"cat >> {tmp_path / 'heard'}"
    assert "--speed" in egosense("replay", *options).err
    outcome = egosense("replay", *options, "--speed", 2, "--port", 0)
    heard = [json.loads(line) for line in (tmp_path / "heard").read_text().splitlines()]
    assert heard == outcome.lines("start") + outcome.lines("end")


def test_a_place_is_in_the_summary_and_the_advice_misses_no_context(egosense, data):
    outcome = egosense("replay", data / "house" / "0.mp4", "--end", 6)
    assert outcome.out.split("In all:")[1].split()[-1] == "place"
    assert "cannot judge" in outcome.err and "still" not in outcome.err
