"""Listens to the live sensors for a moment, and judges their rate, jitter, level and gravity."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from egosense.api.diagnostics.finding import Finding
from egosense.runtime.windows.audio import SILENT_LEVEL
from egosense.runtime.windows.pictures import is_blank
from egosense.sensors.chunks import GRAVITY, AudioChunk, Chunk, ImuChunk, VideoFrame
from egosense.sensors.devices.choices import OPTION_NAMES, DeviceChoices
from egosense.sensors.feed import DeviceStatus, Feed
from egosense.sensors.names import Sensor

SUBJECTS: dict[Sensor, str] = {"video": "camera", "audio": "microphone", "imu": "IMU"}
START_SECONDS = 12.0
LEAST_SHARE_OF_RATE = 0.8
# Of the usual time between samples.
MOST_JITTER = 0.5
LEAST_IMU_RATE = 15.0
DIM_LEVEL = 25
MOST_CLIPPED = 0.01
GRAVITY_TOLERANCE = 0.15
# Nobody turns this fast for seconds on end; degrees read as radians do.
MOST_ANGULAR_SPEED = 10.0

# Whether it is present, what it is, and its fix.
Problem = tuple[bool | np.bool_, str, str]


def check_sensors(feed: Feed, choices: DeviceChoices, *, seconds: float) -> Iterator[Finding]:
    """Nothing that is heard is kept."""
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and _any_in(feed, "starting"):
        feed.receive(timeout_seconds=0.05)
    chunks: list[Chunk] = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and _any_in(feed, "streaming"):
        chunks += feed.receive(timeout_seconds=0.05)
    statuses = feed.statuses()
    for sensor, subject in SUBJECTS.items():
        if sensor in statuses:
            heard = [chunk for chunk in chunks if chunk.sensor == sensor]
            yield _judge(sensor, statuses[sensor], heard, choices)
        else:
            yield Finding("note", subject, "none chosen", f"Name one with {OPTION_NAMES[sensor]}.")


def _any_in(feed: Feed, state: str) -> bool:
    return any(status.state == state for status in feed.statuses().values())


def _judge(sensor: Sensor, status: DeviceStatus, heard: list, choices: DeviceChoices) -> Finding:
    subject = SUBJECTS[sensor]
    if status.state == "off":
        return Finding("note", subject, "switched off", f"Run `egosense sensor {sensor} on`.")
    if status.state != "streaming" or len(heard) < 2:
        # A machine may simply have no camera, but one that was named should work.
        is_optional = status.state == "failed" and not choices.named(sensor)
        reason = status.reason or f"{status.device} sends nothing. Check its cable or address."
        return Finding("note" if is_optional else "fail", subject, reason)
    if sensor == "video":
        return judge_camera(heard, wanted_rate=choices.frame_rate)
    return judge_microphone(heard) if sensor == "audio" else judge_imu(heard)


def judge_camera(frames: Sequence[VideoFrame], *, wanted_rate: float) -> Finding:
    rate, jitter = _pace(np.array([frame.start for frame in frames]))
    grey = frames[-1].rgb.mean(axis=2)
    busy = "Close other programs that use the camera or its network, and add light."
    return _verdict(
        "camera",
        f"{rate:.1f} frames a second, jitter {jitter * 1000:.0f} ms, "
        f"brightness {grey.mean():.0f} of 255",
        [
            (is_blank(grey), "the picture is blank", "Uncover the lens."),
            (grey.mean() < DIM_LEVEL, "the picture is dark", "Add light, or uncover the lens."),
            (rate < LEAST_SHARE_OF_RATE * wanted_rate, f"{wanted_rate:g} are wanted", busy),
            (jitter * rate > MOST_JITTER, "frames come unevenly", busy),
        ],
    )


def judge_microphone(chunks: Sequence[AudioChunk]) -> Finding:
    samples = np.concatenate([chunk.samples for chunk in chunks])
    rate = len(samples) / (chunks[-1].end - chunks[0].start)
    jitter = np.std([later.start - earlier.end for earlier, later in pairwise(chunks)])
    level = 20 * np.log10(max(samples.std(), 1e-6))
    return _verdict(
        "microphone",
        f"{rate:,.0f} Hz, jitter {jitter * 1000:.0f} ms, level {level:.0f} dBFS",
        [
            (
                np.ptp(samples) <= 2 * SILENT_LEVEL,
                "it is digital silence",
                "Unmute it, and let this terminal use the microphone in the privacy settings.",
            ),
            (np.mean(np.abs(samples) > 0.99) > MOST_CLIPPED, "it clips", "Lower its input gain."),
            (
                rate < LEAST_SHARE_OF_RATE * chunks[0].rate,
                f"it should give {chunks[0].rate:,} Hz, so sound is being lost",
                "Close busy programs, or try another port.",
            ),
        ],
    )


def judge_imu(chunks: Sequence[ImuChunk]) -> Finding:
    rate, jitter = _pace(np.concatenate([chunk.times for chunk in chunks]))
    accel = np.concatenate([chunk.accel for chunk in chunks])
    gravity = np.median(np.linalg.norm(accel, axis=1))
    gyros = [chunk.gyro for chunk in chunks if chunk.gyro is not None]
    turning = np.median(np.linalg.norm(np.concatenate(gyros), axis=1)) if gyros else 0
    units = "Hold it still and check again. If that does not help, give --imu-units."
    return _verdict(
        "IMU",
        f"{rate:.0f} Hz, jitter {jitter * 1000:.1f} ms, gravity {gravity:.2f} m/s², "
        + (f"turning at {turning:.2f} rad/s" if gyros else "no gyroscope"),
        [
            (
                (accel == accel[0]).all(),
                "every reading is the same",
                "Check its wiring, and reset it.",
            ),
            (abs(gravity / GRAVITY - 1) > GRAVITY_TOLERANCE, "gravity should be 9.81", units),
            (turning > MOST_ANGULAR_SPEED, "that is too fast to be rad/s", units),
            (rate < LEAST_IMU_RATE, "that is too slow to follow steps", "Set it to 50 Hz or more."),
            (
                jitter * rate > MOST_JITTER,
                "readings come unevenly",
                "Have it send a time with each reading, or raise its baud rate.",
            ),
        ],
    )


def _pace(times: np.ndarray) -> tuple[float, float]:
    """Samples a second, and the deviation of the time between them."""
    gaps = np.diff(times)
    return 1 / max(gaps.mean(), 1e-9), gaps.std()


def _verdict(subject: str, measured: str, problems: Iterable[Problem]) -> Finding:
    for is_present, problem, fix in problems:
        if is_present:
            return Finding("fail", subject, f"{measured}: {problem}", fix)
    return Finding("ok", subject, measured)
