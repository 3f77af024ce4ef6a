"""inspect, devices, record and ego4d, as a user runs them."""

import json
import signal
import subprocess
import sys

import pytest
from PIL import Image

from egosense.sensors.opening import open_source
from egosense.sensors.switches import Switches
from tests.sensors.ego4d.download import build
from tests.sensors.media import write_media
from tests.sensors.motion import SI_HEADER, nodding, table
from tests.sensors.waiting import wait_until


def command(*arguments):
    return [sys.executable, "-m", "egosense", *map(str, arguments)]


def egosense(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True)


def windows(output):
    return [line for line in map(json.loads, output.splitlines()) if line["type"] == "window"]


def test_inspect_gives_one_object_and_a_picture(tmp_path):
    _, accel, gyro = motion = nodding()
    (tmp_path / "a $b$.csv").write_text(table(SI_HEADER, *motion))
    video = write_media(tmp_path / "a $b$.mp4", 6)
    summary = json.loads(egosense("inspect", video, "--json", "--plot", tmp_path / "a.png").stdout)

    assert {sensor: (facts["duration"], facts["rate"]) for sensor, facts in summary.items()} == {
        "video": pytest.approx((6, 10), abs=0.2),
        "audio": pytest.approx((6, 16_000), abs=0.2),
        "imu": pytest.approx((6, 50)),
    }
    assert summary["imu"]["accel_mean"] == pytest.approx(accel.mean(axis=0), abs=1e-3)
    assert summary["imu"]["gyro_rms"] == pytest.approx((gyro**2).sum(1).mean() ** 0.5, abs=1e-3)
    assert Image.open(tmp_path / "a.png").width > 1000


def test_inspect_ends_with_one_line_and_status_2_on_a_log_that_it_cannot_settle(tmp_path):
    (tmp_path / "a.csv").write_text(table("ax,ay,az", nodding()[1]))
    done = egosense("inspect", tmp_path / "a.csv")

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "no gyroscope" in egosense("inspect", tmp_path / "a.csv", "--imu-rate", 50).stdout


def test_devices_lists_the_option_for_each(virtual_microphone):
    listed = egosense("devices").stdout
    assert "--mic pulse" in listed and "--imu phone" in listed


def test_a_recording_follows_the_switches_and_replays_as_what_was_seen(
    tmp_path, virtual_camera, virtual_microphone, virtual_imu, default_bundle
):
    import skimage.data

    virtual_camera.picture, folder = skimage.data.chelsea(), tmp_path / "take"
    options = "--camera", virtual_camera.url, "--imu", virtual_imu.port

    def has_recorded(rows):
        return (folder / "imu.csv").exists() and (folder / "imu.csv").read_text().count("\n") > rows

    with subprocess.Popen(command("record", folder, *options), stderr=subprocess.DEVNULL) as record:
        try:
            wait_until(lambda: has_recorded(250))
            Switches().switch("video", False)
            wait_until(lambda: virtual_camera.viewers == 0)
            rows = (folder / "imu.csv").read_text().count("\n")
            wait_until(lambda: has_recorded(rows + 120))
        finally:
            record.send_signal(signal.SIGTERM)
    (switch,) = open_source(str(folder)).switches
    seen = windows(
        egosense("replay", folder, "--json", "--activities", "petting a cat,skiing").stdout
    )

    assert record.returncode == 0
    before = [window for window in seen if window["end"] <= switch.at][-1]
    assert before["sensors"] == ["video", "audio", "imu"]
    assert before["scores"]["petting a cat"] > 10 * before["scores"]["skiing"]
    assert seen[-1]["sensors"] == ["audio", "imu"]


def test_an_ego4d_download_is_listed_made_into_a_manifest_and_replayed(tmp_path, default_bundle):
    root = build(tmp_path / "ego4d")
    listed = map(json.loads, egosense("ego4d", "list", root, "--json").stdout.splitlines())
    assert {entry["id"] for entry in listed if not entry["sensors"]} == {"empty", "cut"}

    made = egosense("ego4d", "manifest", root, "--out", tmp_path / "out").stdout
    assert "test: 3 in 2 class" in made and "--video_uid_file" in made

    span = "--start", 5, "--end", "0:10", "--activities", "cooking"
    last = windows(egosense("replay", "clip-only", "--ego4d", root, "--json", *span).stdout)[-1]
    assert (last["source"], last["start"], last["end"]) == ("clip-only", 5, 10)
    assert (last["sensors"], last["label"]) == (["video", "audio", "imu"], "washing dishes")
