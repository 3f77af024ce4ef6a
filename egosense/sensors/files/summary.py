"""What a source holds, in figures."""

import math
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

import numpy as np

from egosense.sensors.began import Began
from egosense.sensors.files.stills import SPARSE_RATE
from egosense.sensors.files.tracks import Source, Track
from egosense.sensors.imu.track import ImuTrack, Signal
from egosense.sensors.names import Sensor

_GAP_SECONDS = 0.5


def summarise(source: Source) -> dict[Sensor, dict[str, Any]]:
    summary: dict[Sensor, dict[str, Any]] = {}
    if source.video:
        summary["video"] = _timing(source.video, source)
    if source.audio:
        summary["audio"] = _timing(source.audio, source)
    if source.imu:
        summary["imu"] = _timing(source.imu, source) | _motion(source.imu, source.duration)
    return summary


def describe(source: Source) -> Iterator[str]:
    yield f"{source.name}: " + ("a photo" if source.is_photo else f"{source.duration:.2f} s")
    yield f"{'taken' if source.is_photo else 'began'} {source.began}"
    summary = {} if source.is_photo else summarise(source)
    for sensor, facts in summary.items():
        late = f" from {facts['start']:.2f} s" if facts["start"] >= 0.1 else ""
        unit = "frames a second" if sensor == "video" else "Hz"
        pace = f" at {facts['rate']:g} {unit}"
        if sensor == "video" and source.video and 0 < source.video.rate < SPARSE_RATE:
            pace = f", a picture every {1 / source.video.rate:.3g} s"
        yield f"{sensor}: {facts['duration']:.2f} s{late}{pace}"
    if imu := summary.get("imu"):
        mean = ", ".join(f"{value:.2f}" for value in imu["accel_mean"])
        yield f"  mean acceleration: {mean} m/s²"
        speed = "no gyroscope" if imu["gyro_rms"] is None else f"{imu['gyro_rms']:.3f} rad/s RMS"
        yield f"  angular speed: {speed}"
        if imu["gaps"]:
            yield f"  gaps: {imu['gaps']}, of {imu['gap_seconds']:.1f} s in all"
        yield from (f"  {note}" for note in imu["understood"])
    for switch in source.switches:
        yield f"{switch.sensor} switched {'on' if switch.on else 'off'} at {switch.at:.2f} s"
    yield from (f"note: {warning}" for warning in source.warnings)


def _timing(track: Track, source: Source) -> dict[str, Any]:
    start = max(0.0, track.start)
    length = max(0.0, min(track.end, source.duration) - start)
    return {
        "duration": round(length, 3),
        "rate": round(track.rate, 2),
        "start": round(start, 3),
        "began": _start(source.began.shifted(start)),
    }


def _start(began: Began) -> dict[str, Any]:
    utc = datetime.fromtimestamp(round(began.time, 3), timezone.utc)
    text = utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"utc": text, "certainty": began.certainty, "basis": began.basis}


def _motion(track: ImuTrack, duration: float) -> dict[str, Any]:
    total, count, gaps, gap_seconds, last = np.zeros(3), 0, 0, 0.0, None
    first = 0.0
    for block in track.blocks(-1e-6, duration):
        first = block.start if last is None else first
        steps = np.diff(block.times, prepend=block.start if last is None else last)
        long = steps[steps > max(_GAP_SECONDS, 5 / track.rate)]
        gaps, gap_seconds = gaps + len(long), gap_seconds + float(long.sum())
        total += block.accel.sum(axis=0, dtype=np.float64)
        count, last = count + len(block.times), block.end
    sampled = (last or 0.0) - first - gap_seconds
    return {
        "rate": round((count - 1 - gaps) / sampled if sampled > 0 else track.rate, 2),
        "accel_mean": [round(float(value), 4) + 0.0 for value in total / max(count, 1)],
        "gyro_rms": track.gyro and _rms(track.gyro, track.origin, track.origin + duration),
        "gaps": gaps,
        "gap_seconds": round(gap_seconds, 3),
        "understood": list(track.understood),
        "assumed": list(track.assumed),
    }


def _rms(gyro: Signal, start: float, end: float) -> float | None:
    """From its own samples: those interpolated to the accelerometer's times are smoother."""
    pages = gyro.pages(start, end)
    sums = np.array([(np.sum(values**2), len(values)) for _, values in pages]).reshape(-1, 2).sum(0)
    return round(math.sqrt(sums[0] / sums[1]), 5) if sums[1] else None
