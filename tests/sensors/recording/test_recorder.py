import shutil
import subprocess
import sys
import wave
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from egosense.errors import InputError
from egosense.sensors.chunks import VideoFrame
from egosense.sensors.files.tracks import Switch
from egosense.sensors.opening import open_source
from egosense.sensors.recording.recorder import Recorder
from tests.sensors.media import clock_picture, only, readings, shown_seconds
from tests.signals import merged, motion_chunks, sound_chunks


def frames(start, end):
    # A camera's frames come a little early or late.
    times = np.arange(start, end, 0.25) + np.resize([0.24, 0.26], round(4 * (end - start)))
    return [VideoFrame(float(time), clock_picture(time, width=97, height=55)) for time in times]


def live(start, end):
    return merged(frames(start, end), sound_chunks("hiss", start, end), motion_chunks(start, end))


@pytest.fixture
def folder(tmp_path):
    """Four seconds of everything, two with the camera off and the rest unplugged, then three."""
    recorder = Recorder(tmp_path / "walk")
    for chunk in live(0, 4):
        recorder.write(chunk)
    recorder.switch("video", on=False, at=4.1)
    recorder.switch("video", on=True, at=6)
    for chunk in live(6, 9):
        recorder.write(chunk)
    recorder.close(at=9.2)
    return tmp_path / "walk"


def test_a_recording_gives_back_its_samples_gaps_and_switches(folder):
    source, sent = open_source(str(folder)), live(0, 4) + live(6, 9)
    chunks = list(source.chunks())

    assert source.duration == 9.2 and not source.warnings
    assert source.switches == (Switch("video", False, 4.1), Switch("video", True, 6))
    times = [frame.start for frame in only("video", sent)]
    assert [frame.start for frame in only("video", chunks)] == pytest.approx(times, abs=0.002)
    assert [shown_seconds(f.rgb) for f in only("video", chunks)] == pytest.approx(times, abs=0.8)
    sound, sent_sound = (np.hstack([c.samples for c in only("audio", x)]) for x in (chunks, sent))
    assert abs(sound - sent_sound).max() < 2**-15
    assert not [chunk for chunk in only("audio", chunks) if 4 <= chunk.start < 6]
    times, accel, _ = readings(source)
    assert times == pytest.approx(np.hstack([c.times for c in only("imu", sent)]), abs=1e-5)
    assert np.allclose(accel, np.vstack([c.accel for c in only("imu", sent)]), atol=1e-3)


def test_a_recording_is_read_from_any_point(folder):
    chunks = list(open_source(str(folder)).chunks(start=7, end=8))
    assert {chunk.sensor for chunk in chunks} == {"video", "audio", "imu"}
    assert all(7 <= chunk.start <= chunk.end <= 8 for chunk in chunks)


def test_other_programs_open_its_files(folder):
    assert cv2.VideoCapture(str(min(folder.glob("*.mkv")))).read()[0]
    with wave.open(str(min(folder.glob("*.wav")))) as sound:
        assert sound.getnframes() / sound.getframerate() == 4
    assert np.loadtxt(folder / "imu.csv", delimiter=",", skiprows=1).shape == (700, 7)


def test_what_a_killed_recorder_leaves_is_playable(tmp_path):
    recorder = Recorder(tmp_path / "walk")
    for chunk in live(0, 5):
        recorder.write(chunk)
    source = open_source(str(shutil.copytree(tmp_path / "walk", tmp_path / "as if killed")))
    recorder.close(at=5)

    for sensor in ("video", "audio", "imu"):
        assert only(sensor, source.chunks())[-1].end > 4


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
@pytest.mark.parametrize("sensor", ["video", "audio", "imu"])
def test_a_write_that_fails_midway_ends_with_a_message_and_a_playable_folder(tmp_path, sensor):
    script = f"""
import resource, sys
from pathlib import Path
from tests.sensors.recording.test_recorder import Recorder, live, only
recorder = Recorder(Path(sys.argv[1]))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_001, 20_001))
try:
    for chunk in only("{sensor}", live(0, 90)):
        recorder.write(chunk)
except Exception as error:
    print(repr(error))
recorder.close(at=chunk.start)
"""
    command = [sys.executable, "-B", "-c", script, tmp_path / "walk"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "InputError" in said and "can be replayed" in said
    assert list(open_source(str(tmp_path / "walk")).chunks())[-1].end >= 0.5


def test_recording_stops_before_the_disk_is_full(tmp_path, monkeypatch):
    recorder = Recorder(tmp_path / "walk")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 20))
    with pytest.raises(InputError, match="nearly full"):
        recorder.write(frames(0, 1)[0])


def test_an_earlier_recording_is_never_overwritten(folder):
    with pytest.raises(InputError, match="exists already"):
        Recorder(folder)


def test_a_recording_from_a_newer_version_is_refused(folder):
    (folder / "recording.json").write_text('{"format": 2, "started": ""}')
    with pytest.raises(InputError, match="newer egosense"):
        open_source(str(folder))


def test_a_recording_in_an_open_folder_is_private(tmp_path):
    tmp_path.chmod(0o755)
    recorder = Recorder(tmp_path)
    for chunk in live(0, 1):
        recorder.write(chunk)
    recorder.close(at=1)
    assert [path.stat().st_mode & 0o077 for path in (tmp_path, *tmp_path.iterdir())] == [0] * 5
