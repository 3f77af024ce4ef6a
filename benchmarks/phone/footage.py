"""A recording as Chromium's fake camera and microphone, and as dispatched motion events."""

import json
import wave
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
import soxr

from egosense.sensors.bus.wire import to_pcm16
from egosense.sensors.chunks import AudioChunk, VideoFrame, delayed
from egosense.sensors.files.tracks import Source
from egosense.sensors.opening import open_source
from egosense.sensors.recording.recorder import Recorder

# A phone's usual rate, and a size that keeps a 16:9 picture's shape.
MOTION_RATE, SIZE = 60, (640, 360)
VARIED_RATE = 8
# The files begin when the page opens them, so the motion begins with the camera.
_PLAY_MOTION = """
const rows = %s, rate = %d;
const capture = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (constraints) => {
  const stream = await capture(constraints);
  if (!constraints.video || window.began) return stream;
  window.began = Date.now() / 1000;
  setInterval(() => {
    const row = Math.floor((Date.now() / 1000 - began) * rate) %% rows.length;
    const [x, y, z, alpha, beta, gamma] = rows[row];
    const rotationRate = { alpha, beta, gamma };
    const init = { accelerationIncludingGravity: { x, y, z }, rotationRate };
    dispatchEvent(new DeviceMotionEvent("devicemotion", init));
  }, 1000 / rate);
  return stream;
};"""


@dataclass(frozen=True, slots=True)
class Footage:
    video: Path
    sound: Path
    script: str


def varied_recording(data: Path, folder: Path, clips: int = 8, seconds: int = 15) -> Path:
    """First-person clips with their sound, each repeated for a while, and a waist's motion."""
    recorder = Recorder(folder, frame_rate=VARIED_RATE)
    sources = map(open_source, map(str, sorted((data / "first_person" / "clips").iterdir())))
    with_sound = (source for source in sources if source.audio and source.duration >= 3)
    for number, source in enumerate(islice(with_sound, clips)):
        chunks = list(source.chunks(end=3, frame_rate=VARIED_RATE, frame_size=SIZE[0]))
        frames = [cv2.resize(c.rgb, SIZE) for c in chunks if isinstance(c, VideoFrame)]
        sound = [chunk for chunk in chunks if isinstance(chunk, AudioChunk)]
        samples = soxr.resample(np.concatenate([c.samples for c in sound]), sound[0].rate, 48_000)
        recorder.write(AudioChunk(number * seconds, 48_000, np.resize(samples, 48_000 * seconds)))
        for tick, rgb in zip(range(seconds * VARIED_RATE), cycle(frames + frames[::-1])):
            recorder.write(VideoFrame(number * seconds + tick / VARIED_RATE, rgb.astype(np.uint8)))
    waist = open_source(str(min((data / "hapt" / "clips").iterdir())))
    for chunk in waist.chunks(start=100, end=100 + clips * seconds):
        recorder.write(delayed(chunk, -100))
    recorder.close(at=clips * seconds)
    return folder


def prepare(source: Source, folder: Path) -> Footage:
    footage = Footage(folder / "video.y4m", folder / "sound.wav", _motion_script(source))
    video = min(source.path.glob("video-*"), default=source.path)
    with av.open(str(video)) as original, av.open(str(footage.video), "w") as copy:
        stream = copy.add_stream("rawvideo", original.streams.video[0].average_rate)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *SIZE, "yuv420p"
        for frame in original.decode(video=0):
            small = frame.reformat(*SIZE, "yuv420p", interpolation="AREA")
            copy.mux(stream.encode(small))
    sound = [chunk for chunk in source.chunks(sensors=["audio"]) if isinstance(chunk, AudioChunk)]
    with wave.open(str(footage.sound), "wb") as file:
        file.setparams((1, 2, sound[0].rate, 0, "NONE", ""))
        file.writeframes(b"".join(map(to_pcm16, sound)))
    return footage


def _motion_script(source: Source) -> str:
    assert source.imu
    blocks = [block for block in source.imu.blocks(0, source.duration) if block.gyro is not None]
    times = np.concatenate([block.times for block in blocks])
    values = np.vstack([np.hstack([b.accel, np.degrees(np.asarray(b.gyro))]) for b in blocks])
    grid = np.arange(0, source.duration, 1 / MOTION_RATE)
    # Rounded as Chromium rounds a real sensor's.
    rows = np.column_stack([np.interp(grid, times, axis) for axis in values.T]).round(1)
    return _PLAY_MOTION % (json.dumps(rows.tolist()), MOTION_RATE)
