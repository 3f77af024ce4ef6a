"""The three virtual devices, playing real footage and sound."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from egosense.sensors.chunks import AudioChunk, Floats, VideoFrame
from egosense.sensors.opening import open_source
from tests.service.running import Running
from tests.virtual_devices.camera import VirtualCamera
from tests.virtual_devices.microphone import VirtualMicrophone
from tests.virtual_devices.serial_imu import VirtualImu

CAMERA_RATE = 15
CAMERA_SIZE = (640, 480)
CLIP_SECONDS = 5.0
ALL = ["video", "audio", "imu"]


@dataclass(frozen=True, slots=True)
class Wearable:
    camera: VirtualCamera
    microphone: VirtualMicrophone
    imu: VirtualImu
    frames: list[np.ndarray]

    def move(self) -> None:
        """Play the footage from its start, in a loop."""
        frames = cycle(self.frames)
        self.camera.picture = lambda _: next(frames)

    def keep_still(self) -> None:
        """One picture under a sensor's noise."""
        noise = np.random.default_rng(0).normal(0, 2, (7, *self.frames[0].shape))
        stills = (self.frames[0] + noise).clip(0, 255).astype(np.uint8)
        self.camera.picture = lambda number: stills[number % len(stills)]

    @contextmanager
    def run(self, *options: object) -> Iterator[Running]:
        """`egosense run` with a fresh home, and so the built-in activities."""
        devices = "--camera", self.camera.url, "--mic", self.microphone.name, "--imu", self.imu.port
        # The board prints its header once, which later runs would miss.
        columns = "--imu-columns", "t,ax,ay,az,gx,gy,gz", "--imu-units", "g,deg/s"
        with (
            tempfile.TemporaryDirectory() as home,
            Running(
                *("run", "--port", 0, *devices, *columns, *options),
                home=Path(home),
                environment=self.microphone.environment,
            ) as running,
        ):
            yield running


@contextmanager
def open_wearable(data: Path) -> Iterator[Wearable]:
    frames = _footage(data)
    with (
        closing(VirtualCamera(rate=CAMERA_RATE)) as camera,
        closing(VirtualMicrophone(_sound(data))) as microphone,
        closing(VirtualImu()) as imu,
    ):
        wearable = Wearable(camera, microphone, imu, frames)
        wearable.move()
        yield wearable


def _footage(data: Path) -> list[np.ndarray]:
    """The start of each first-person clip, one after another."""
    return [
        cv2.resize(frame.rgb, CAMERA_SIZE)
        for clip in sorted((data / "ego").rglob("*.mp4"))
        for frame in open_source(str(clip)).chunks(
            sensors=("video",), end=CLIP_SECONDS, frame_rate=CAMERA_RATE, frame_size=480
        )
        if isinstance(frame, VideoFrame)
    ]


def _sound(data: Path) -> Floats:
    """A walk outdoors, recorded at the 48 kHz that the virtual microphone plays."""
    chunks = open_source(str(data / "gopro" / "max.mp4")).chunks(sensors=("audio",))
    return np.concatenate([chunk.samples for chunk in chunks if isinstance(chunk, AudioChunk)])
