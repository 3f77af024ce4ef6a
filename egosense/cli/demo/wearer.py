"""A scene as the chunks that real sensors would give."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from egosense.cli.demo.scenes import AUDIO_RATE, Scene
from egosense.sensors.chunks import (
    GRAVITY,
    AudioChunk,
    Chunk,
    Floats,
    ImuChunk,
    Pixels,
    Seconds,
    VideoFrame,
)

CHUNK_RATE = 4
IMU_RATE = 100
FRAME_SIZE = (400, 225)
ROOM_NOISE = 0.002


def perform(scene: Scene, *, start: float, seconds: int, seed: int) -> Iterator[Chunk]:
    """One take, in time order."""
    random = np.random.default_rng(seed)
    photo = scene.photo()
    sound = scene.sound(np.arange(seconds * AUDIO_RATE) / AUDIO_RATE, random)
    sound = (sound + random.normal(0, ROOM_NOISE, len(sound))).astype(np.float32)
    times = np.arange(seconds * IMU_RATE) / IMU_RATE
    accel, gyro = _head_motion(scene, times, random)
    pan = random.uniform(0, 2 * np.pi, 2)
    parts = (np.split(array, seconds * CHUNK_RATE) for array in (sound, times, accel, gyro))
    for samples, stamps, accels, gyros in zip(*parts, strict=True):
        yield VideoFrame(start + stamps[0], _view(photo, pan + stamps[0] * np.array([0.6, 0.4])))
        yield AudioChunk(start + stamps[0], AUDIO_RATE, samples)
        yield ImuChunk(start + stamps, accels, gyros)


def _view(photo: Pixels, phases: np.ndarray) -> Pixels:
    height, width = photo.shape[:2]
    shape = FRAME_SIZE[0] / FRAME_SIZE[1]
    view_width = int(0.9 * min(width, height * shape))
    view_height = int(view_width / shape)
    left, top = (0.5 + 0.5 * np.sin(phases)) * (width - view_width, height - view_height)
    view = photo[int(top) : int(top) + view_height, int(left) : int(left) + view_width]
    return np.asarray(cv2.resize(view, FRAME_SIZE, interpolation=cv2.INTER_AREA), np.uint8)


def _head_motion(scene: Scene, times: Seconds, random: Generator) -> tuple[Floats, Floats]:
    phase = 2 * np.pi * (scene.rhythm_hz * random.uniform(0.95, 1.05) * times + random.random())
    # Sideways sway takes two beats, as it does in a stride.
    sway = np.column_stack([0.4 * np.sin(phase / 2), np.sin(phase), 0.5 * np.cos(phase)])
    turn = np.column_stack([np.cos(phase), 0.7 * np.cos(phase / 2), 0.3 * np.sin(phase / 2)])
    tilt = scene.tilt + random.normal(0, 0.03)
    down = GRAVITY * np.array([0, np.cos(tilt), np.sin(tilt)])
    accel = down + scene.bounce * sway + random.normal(0, scene.vibration, sway.shape)
    gyro = scene.turn * turn + random.normal(0, scene.vibration / 8, turn.shape)
    return accel.astype(np.float32), gyro.astype(np.float32)
