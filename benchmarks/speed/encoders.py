"""One frame, and one window of sound, through every contender in turn."""

import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soxr

from benchmarks.speed.contenders import CONTENDERS
from egosense.api.diagnostics.bench import Lap, Timing
from egosense.runtime.backends.openvino import check_openvino
from egosense.runtime.backends.spec import BackendError
from egosense.runtime.sounds.mel import whisper_spectrogram
from egosense.sensors.chunks import AudioChunk, VideoFrame
from egosense.sensors.files.manifest import read_manifest
from egosense.sensors.opening import open_source

BASELINE = "PyTorch fp32"
INPUTS = 48
TURNS = 8
# Long enough for the last contender's threads to stop spinning.
PAUSE_SECONDS = 0.1


def compare_frames(data: Path, threads: int) -> Iterator[str]:
    clips = sorted((data / "ego").glob("*.mp4"))
    frames = []
    for clip in clips:
        chunks = open_source(str(clip)).chunks(sensors=("video",), frame_rate=0.5)
        pictures = [chunk.rgb[np.newaxis] for chunk in chunks if isinstance(chunk, VideoFrame)]
        frames += pictures[: INPUTS // len(clips)]
    return _compare("video", np.stack(frames), threads)


def compare_sounds(data: Path, threads: int) -> Iterator[str]:
    spectrograms = []
    for row in read_manifest(data / "esc10" / "manifest.csv")[:: 400 // INPUTS][:INPUTS]:
        chunks = [c for c in open_source(str(row.path)).chunks() if isinstance(c, AudioChunk)]
        sound = soxr.resample(np.concatenate([c.samples for c in chunks]), chunks[0].rate, 16_000)
        spectrograms.append(whisper_spectrogram(np.resize(sound, 80_000), 80)[np.newaxis])
    return _compare("audio", np.array(spectrograms, np.float32), threads)


def _compare(sensor: str, inputs: np.ndarray, threads: int) -> Iterator[str]:
    names = list(CONTENDERS)
    if not all(importlib.util.find_spec(module) for module in ("openvino", "nncf")):
        yield "OpenVINO is left out: install the `bench` extra."
        names = [name for name in names if not name.startswith("OpenVINO")]
    try:
        check_openvino()
    except BackendError as error:
        yield f"Long videos are encoded as live use is: {error}."
        names.remove("egosense, a long video")
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch) / "inputs.npy", inputs)
        samples, memory = take_turns(names, sensor, threads, Path(scratch), len(inputs))
        outputs = {name: np.load(Path(scratch) / f"{name}.npy") for name in names}
    baseline = Timing.of(samples[BASELINE])
    yield "| Run by | Median ms | p10 to p90 | Speed | CPU ms | Peak MB | Cosine: mean, least |"
    yield "|---|---|---|---|---|---|---|"
    for name in names:
        timing, cosines = Timing.of(samples[name]), _cosines(outputs[name], outputs[BASELINE])
        yield (
            f"| {name} | {timing.median_ms:.1f} | {timing.p10_ms:.1f} to {timing.p90_ms:.1f} "
            f"| {baseline.median_ms / timing.median_ms:.2f} | {timing.cpu_ms:.0f} "
            f"| {memory[name] / 1e6:.0f} | {cosines.mean():.4f}, {cosines.min():.4f} |"
        )


def take_turns(
    names: list[str], sensor: str, threads: int, scratch: Path, count: int
) -> tuple[dict[str, list[Lap]], dict[str, int]]:
    samples: dict[str, list[Lap]] = {name: [] for name in names}
    memory = dict.fromkeys(names, 0)

    def start(name: str) -> subprocess.Popen[str]:
        arguments = [name, sensor, str(threads), scratch / "inputs.npy", scratch / f"{name}.npy"]
        command = [sys.executable, "-m", "benchmarks.speed.runner", *map(str, arguments)]
        runner = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        _answer(runner)
        return runner

    if "OpenVINO int8" in names:
        # A first start quantises, and that memory is not the cost of running.
        start("OpenVINO int8").communicate()
    with ExitStack() as stack:
        runners = {name: stack.enter_context(start(name)) for name in names}
        for turn, indices in enumerate(np.array_split(np.arange(count), TURNS)):
            for name in np.roll(names, turn):
                time.sleep(PAUSE_SECONDS)
                print(indices.tolist(), file=runners[name].stdin, flush=True)
                timings, resident = _answer(runners[name])
                samples[name] += [Lap(*timing) for timing in timings]
                memory[name] = max(memory[name], resident)
    return samples, memory


def _answer(runner: subprocess.Popen[str]) -> list:
    assert runner.stdout
    return json.loads(runner.stdout.readline())


def _cosines(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    actual, expected = (x.reshape(len(x), -1) for x in (actual, expected))
    lengths = np.linalg.norm(actual, axis=1) * np.linalg.norm(expected, axis=1)
    return (actual * expected).sum(axis=1) / lengths
