"""Times each stage of recognition on this machine, on every backend that it has."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import structs

from egosense.api.diagnostics.models import window_graphs
from egosense.library.catalog import Catalog
from egosense.library.store import LibraryStore
from egosense.runtime.backends.choose import CPU, every_backend
from egosense.runtime.backends.reference import load_cases, worst_error
from egosense.runtime.backends.shapes import usual_size
from egosense.runtime.backends.spec import Backend, BackendError, GraphSpec
from egosense.runtime.bundle import Bundle
from egosense.runtime.embedding.model import Model
from egosense.runtime.windows.stream import WindowStream
from egosense.sensors.chunks import GRAVITY, AudioChunk, ImuChunk, VideoFrame

LEAST_RUNS = 5
MOST_RUNS = 500

log = logging.getLogger(__name__)

WINDOW_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Lap:
    wall_ms: float
    # Of all the process's threads.
    cpu_ms: float


@dataclass(frozen=True, slots=True)
class Timing:
    median_ms: float
    p10_ms: float
    p90_ms: float
    cpu_ms: float
    runs: int

    @classmethod
    def of(cls, samples: Sequence[Lap]) -> "Timing":
        low, median, high = np.percentile([sample.wall_ms for sample in samples], [10, 50, 90])
        # A mean, since some systems count CPU time in ticks longer than a run.
        cpu = np.mean([sample.cpu_ms for sample in samples])
        return cls(float(median), float(low), float(high), float(cpu), len(samples))


def time_once(work: Callable[[], object]) -> Lap:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Lap((time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000)


def time_repeatedly(work: Callable[[], object], *, seconds: float) -> Timing:
    work()
    samples: list[Lap] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < LEAST_RUNS or (
        time.perf_counter() < deadline and len(samples) < MOST_RUNS
    ):
        samples.append(time_once(work))
    return Timing.of(samples)


@dataclass(frozen=True, slots=True)
class StageTime:
    stage: str
    backend: str
    timing: Timing
    # For a model: how far its outputs are from the source network's, as a share of their length.
    error: float | None = None


def time_models(
    bundle: Bundle, *, only: str, threads: int | None, seconds: float
) -> Iterator[StageTime]:
    """`only` is a backend's name, or "auto" for all."""
    for name, open_one in every_backend(threads=threads).items():
        if only != "auto" and not name.startswith(only):
            continue
        try:
            backend = open_one()
        except BackendError as error:
            log.info("Not timed: %s (%s).", name, error)
            continue
        with closing(backend):
            for spec in window_graphs(bundle, name):
                yield from _time_graph(backend, bundle, spec, seconds)
                if spec.int8_file and name == CPU:
                    exact = structs.replace(spec, int8_file=None)
                    yield from _time_graph(backend, bundle, exact, seconds)


def _time_graph(
    backend: Backend, bundle: Bundle, spec: GraphSpec, seconds: float
) -> Iterator[StageTime]:
    folder, _ = bundle.locate(spec.name)
    try:
        graph = backend.load(folder, spec)
    except BackendError as refusal:
        log.warning("%s", refusal)
        return
    cases = load_cases(folder / spec.reference)
    error = round(worst_error(graph, cases), 5)
    timing = time_repeatedly(partial(graph.run, usual_size(cases[0].inputs, spec)), seconds=seconds)
    yield StageTime(f"{spec.name} model", graph.description, timing, error)


def time_window(model: Model, *, seconds: float) -> Iterator[StageTime]:
    """Whole stages from raw samples, at the sizes and rates of common devices."""
    scorer = Catalog(model, LibraryStore()).scorer
    random, stream = np.random.default_rng(0), WindowStream(model.encoders)
    picture = random.integers(0, 255, (12, 16, 3), np.uint8).repeat(40, axis=0).repeat(40, axis=1)
    frames = (VideoFrame(start, picture) for start in itertools.count(WINDOW_SECONDS - 1, 1e-3))
    times = np.arange(0, WINDOW_SECONDS, 0.01)
    accel, gyro = random.normal(size=(2, len(times), 3)).astype(np.float32)
    accel[:, 2] += GRAVITY
    sound = random.uniform(-0.1, 0.1, round(48_000 * WINDOW_SECONDS)).astype(np.float32)
    for chunk in (next(frames), AudioChunk(0, 48_000, sound), ImuChunk(times, accel, gyro)):
        stream.push(chunk)
    tokens = stream.cut(0, WINDOW_SECONDS).tokens
    vectors = model.spaces.embed(tokens)

    def hear() -> None:
        # Or the same sound would reuse its tokens.
        stream.audio.purge()
        stream.push(AudioChunk(0, 48_000, sound))
        stream.audio.cut(0, WINDOW_SECONDS)

    stages: dict[str, Callable[[], object]] = {
        "scale and compare a frame": lambda: stream.push(next(frames)),
        "5 s of sound to tokens": hear,
        "5 s of motion to tokens": partial(stream.imu.cut, 0, WINDOW_SECONDS),
        "tokens to vectors": partial(model.spaces.embed, tokens),
        f"score {len(scorer.activities)} activities": partial(scorer.judge, vectors),
    }
    for stage, work in stages.items():
        yield StageTime(stage, "as run uses it", time_repeatedly(work, seconds=seconds))
