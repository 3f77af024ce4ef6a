"""How long a training will take on this machine, and how much disk, before it starts."""

import logging
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from egosense.errors import InputError
from egosense.folders import cache_folder
from egosense.models.inputs import SensorBatch
from egosense.runtime.windows.encoders import Encoders
from egosense.sensors.names import Sensor
from egosense.training.config import Schedule
from egosense.training.data.extraction import Workload
from egosense.training.data.stores import WINDOW_SECONDS
from egosense.training.encoders import EncoderChoice
from egosense.training.progress import in_words
from egosense.training.stages.bench import Bench
from egosense.training.stages.means import PROTOTYPE_EXAMPLES

log = logging.getLogger(__name__)

# Reading, augmentation and checks, on top of the network's own time.
OVERHEAD = 1.5


def announce_encoding(
    workload: Workload, choice: EncoderChoice, encoders: Encoders, processes: int
) -> None:
    todo = workload.windows_to_encode
    if not todo:
        log.info("The features are all cached.")
        return
    if choice.finetuned:
        log.info("Reading %d windows once, to see which are usable.", max(todo.values()))
        return
    manifest, seconds = choice.manifest, 0.0
    if todo["video"]:
        frames = [np.zeros((manifest.video.size,) * 2 + (3,), np.uint8)] * max(
            manifest.video.frames, 2
        )
        encoders.load(["video"])
        each = _time(lambda: encoders.encode_frames(frames)) / len(frames)
        seconds += each * workload.frames_to_encode
    if todo["audio"]:
        sound = np.zeros(int(WINDOW_SECONDS * manifest.audio.rate), np.float32)
        encoders.load(["audio"])
        seconds += _time(lambda: encoders.encode_sound(sound)) * todo["audio"]
    rates = _tokens_a_second(choice)
    size = sum(
        stored * rates[sensor] * choice.features[sensor] * (4 if sensor == "imu" else 2)
        for sensor, stored in workload.seconds_to_store.items()
    )
    require_space(cache_folder(), size, "The features")
    log.info(
        "Encoding %d windows will take about %s, and %s MB in %s.",
        *(
            max(todo.values()),
            in_words(1 + seconds / processes),
            f"{size / 1e6:,.0f}",
            cache_folder(),
        ),
    )


def announce_training(
    bench: Bench,
    choice: EncoderChoice,
    sensors: tuple[Sensor, ...],
    stages: Sequence[Schedule],
    *,
    passes: int | None = None,
) -> None:
    """Times one step of the real network. `bench` need not have readable samples yet."""
    accelerator = bench.feeder.accelerator
    network = bench.new_network(sensors, standardise=False).to(accelerator.device)
    count = 2 if choice.finetuned else 16
    batch = {sensor: _blank(choice, sensor, count, accelerator.device) for sensor in sensors}

    def step() -> float:
        with accelerator.autocast():
            total = network(batch).cosines.sum()
        total.backward()
        return total.item()

    step()
    sample_seconds = OVERHEAD * _time(step) / count / accelerator.num_processes
    samples = sum(stage.most_steps(len(bench.data.whole)) * stage.batch_size for stage in stages)
    # Placing the classes' means takes several passes, each a third as long as training's.
    samples += 2 * len(bench.data.whole.of_each_class(PROTOTYPE_EXAMPLES))
    passes = passes or (2 if bench.config.data.refit else 1)
    log.info(
        "Training %.1f M parameters on %s will take at most about %s. If stopped, the same "
        "command goes on where it was.",
        sum(parameter.numel() for parameter in network.parameters()) / 1e6,
        accelerator.device.type.upper(),
        in_words(sample_seconds * samples * passes),
    )


def announce_bundle(choice: EncoderChoice, out: Path) -> None:
    size = sum(path.stat().st_size for path in choice.base.folder.iterdir())
    require_space(next(path for path in out.resolve().parents if path.exists()), size, "The bundle")
    log.info("The bundle will take about %s MB.", f"{size / 1e6:,.0f}")


def require_space(folder: Path, size: float, what: str) -> None:
    if (free := shutil.disk_usage(folder).free) < size:
        raise InputError(
            f"{what} would need {size / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB "
            "free. Free some space, or choose another disk."
        )


def _tokens_a_second(choice: EncoderChoice) -> dict[Sensor, float]:
    manifest = choice.manifest
    return {
        "video": manifest.video.rate,
        "audio": 1 / (manifest.audio.pooled_seconds or 0.1),
        "imu": manifest.imu.rate / manifest.imu.patch,
    }


def _blank(choice: EncoderChoice, sensor: Sensor, count: int, device: torch.device) -> SensorBatch:
    length = round(WINDOW_SECONDS * _tokens_a_second(choice)[sensor])
    if sensor == "video" and choice.manifest.video.scope == "window":
        length = choice.manifest.video.frames
    times = torch.linspace(0, WINDOW_SECONDS, length, device=device).expand(count, -1)
    values = torch.ones(count, length, choice.widths[sensor], device=device)
    return SensorBatch(values, times, torch.ones_like(times, dtype=torch.bool))


def _time(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
