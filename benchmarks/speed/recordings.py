"""Long and large recordings, made from short public ones."""

import wave
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import av
import numpy as np

from egosense.sensors.chunks import ImuChunk
from egosense.sensors.opening import open_source
from tools.calibration.recordings import RATE, read_sound

IMU_HEADER = "time (s),ax (m/s^2),ay (m/s^2),az (m/s^2),gx (rad/s),gy (rad/s),gz (rad/s)"
ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "row-mt": "1"},
}
BITS_A_PIXEL = 0.08
WATCH_STEP_SECONDS = 0.08


def looped_video(original: Path, path: Path, loops: int) -> Path:
    """Picture and sound repeated without encoding them again."""
    period = _period(original)
    with av.open(original) as container, av.open(path, "w") as output:
        streams = (*container.streams.video[:1], *container.streams.audio[:1])
        copies = {s.index: output.add_stream_from_template(s) for s in streams}
        for loop in range(loops):
            container.seek(0)
            for packet in container.demux(streams):
                if packet.dts is not None and packet.pts is not None:
                    shift = round(loop * period / packet.time_base)
                    packet.dts, packet.pts = packet.dts + shift, packet.pts + shift
                    packet.stream = copies[packet.stream_index]
                    output.mux(packet)
    return path


def looped_motion(original: Path, path: Path, loops: int) -> Path:
    chunks = [
        c for c in open_source(str(original)).chunks(sensors=("imu",)) if isinstance(c, ImuChunk)
    ]
    once = np.vstack(
        [np.column_stack([c.times, c.accel, c.gyro]) for c in chunks if c.gyro is not None]
    )
    period = _period(original)
    rows = np.vstack([once + np.pad([loop * period], (0, 6)) for loop in range(loops)])
    np.savetxt(path, rows, "%.4f", ",", header=IMU_HEADER, comments="")
    return path


def joined_sound(originals: Sequence[Path], path: Path, seconds: int) -> Path:
    sound = np.resize(np.concatenate(list(map(read_sound, originals))), seconds * RATE)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((sound.clip(-1, 1) * 32_767).astype("<i2").tobytes())
    return path


def enlarged_video(
    original: Path,
    path: Path,
    codec: str,
    size: tuple[int, int],
    *,
    start: float = 0.0,
    seconds: float = 5.0,
    key_seconds: float | None = None,
    bits_a_pixel: float = BITS_A_PIXEL,
) -> Path:
    """A part of it, at a camera's bit rate. With `key_seconds`, it also has no B-frames."""
    with av.open(original) as container, av.open(path, "w") as output:
        rate = round(float(container.streams.video[0].average_rate or 30))
        options = ENCODER_OPTIONS[codec]
        if key_seconds:
            apart = str(round(key_seconds * rate))
            options = options | {"g": apart, "keyint_min": apart, "sc_threshold": "0", "bf": "0"}
        stream = output.add_stream(codec, rate, options)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.bit_rate = round(bits_a_pixel * size[0] * size[1] * rate)
        part = round(start * rate), round((start + seconds) * rate)
        for number, frame in enumerate(islice(container.decode(video=0), *part)):
            picture = av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"), "rgb24")
            picture.pts = number
            output.mux(stream.encode(picture))
        output.mux(stream.encode())
    return path


def watch_log(folder: Path, path: Path, hours: float) -> Path:
    """The recordings of `free_living`, end to end and over again."""
    logs = [np.loadtxt(log, delimiter=",", skiprows=1) for log in sorted(folder.glob("*.csv.gz"))]
    times = np.arange(0, hours * 3600, WATCH_STEP_SECONDS)
    rows = np.column_stack([times, np.resize(np.vstack(logs)[:, 1:], (len(times), 3))])
    np.savetxt(path, rows, "%.3f", ",", header="time (s),ax (g),ay (g),az (g)", comments="")
    return path


def _period(path: Path) -> float:
    return float(np.ceil(open_source(str(path)).duration * 10) / 10)
