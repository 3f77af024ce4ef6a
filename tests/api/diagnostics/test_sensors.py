from dataclasses import replace

import numpy as np
import pytest

from egosense.api.diagnostics.sensors import judge_camera, judge_imu, judge_microphone
from egosense.sensors.chunks import ImuChunk
from tests.signals import motion_chunks, photo_frames, sound_chunks


def verdict(finding):
    assert bool(finding.fix) == (finding.status == "fail")
    return f"{finding.status}: {finding.detail}"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda frame: frame, "ok: 4.0 frames a second, jitter 0 ms"),
        (lambda frame: replace(frame, rgb=frame.rgb * 0), "the picture is blank"),
        (lambda frame: replace(frame, rgb=frame.rgb // 6), "the picture is dark"),
        (lambda frame: replace(frame, start=frame.start * 2), "4 are wanted"),
        (lambda frame: replace(frame, start=frame.start // 1), "frames come unevenly"),
    ],
)
def test_a_camera_is_judged_by_its_pace_and_its_picture(change, said):
    frames = [change(frame) for frame in photo_frames("coffee", 0, 3.1)]
    assert said in verdict(judge_camera(frames, wanted_rate=4))


@pytest.mark.parametrize(
    ("chunks", "said"),
    [
        (sound_chunks("hiss", 0, 3), "ok: 16,000 Hz, jitter 0 ms, level -20 dBFS"),
        (sound_chunks("quiet", 0, 3), "ok: "),
        (sound_chunks("silence", 0, 3), "digital silence"),
        (sound_chunks("hiss", 0, 3)[::2], "sound is being lost"),
        ([replace(c, samples=np.sign(c.samples)) for c in sound_chunks("hiss", 0, 3)], "it clips"),
    ],
)
def test_a_microphone_is_judged_by_its_rate_and_level(chunks, said):
    assert said in verdict(judge_microphone(chunks))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda c: c, "ok: 100 Hz, jitter 0.0 ms, gravity 9.81"),
        (lambda c: replace(c, gyro=None), "no gyroscope"),
        (lambda c: replace(c, accel=c.accel / 9.81), "gravity should be 9.81"),
        (lambda c: replace(c, gyro=c.gyro + 20), "too fast to be rad/s"),
        (lambda c: replace(c, accel=c.accel.round()), "every reading is the same"),
        (lambda c: ImuChunk(c.times[:1], c.accel[:1], None), "too slow"),
        (lambda c: replace(c, times=c.times // 0.1 / 10), "readings come unevenly"),
    ],
)
def test_an_imu_is_judged_by_its_pace_and_its_units(change, said):
    assert said in verdict(judge_imu([change(chunk) for chunk in motion_chunks(0, 3, size=0)]))
