"""What `train`, `align`, `evaluate` and `reproduce` all need: hardware, encoders and samples."""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState

from egosense.folders import cache_folder
from egosense.runtime.backends.choose import open_backend
from egosense.runtime.bundle import Bundle
from egosense.runtime.embedding.calibration import Calibration
from egosense.runtime.embedding.motion import MotionSpaces, packaged_graph
from egosense.runtime.embedding.summaries import INPUT_SENSORS, SUMMARIES
from egosense.runtime.scoring.vectors import unit
from egosense.runtime.words.prompts import embed_wordings, prompts_for
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.names import SENSORS, Subset
from egosense.sensors.options import SourceOptions
from egosense.training.config import Config
from egosense.training.data.checks import limited
from egosense.training.data.extraction import Survey, TokenStore, extract, survey
from egosense.training.data.loader import Loader
from egosense.training.data.samples import Samples
from egosense.training.data.splits import TrainingData
from egosense.training.encoders import EncoderChoice
from egosense.training.stages.trainer import Trainer
from egosense.training.stages.words import Vocabulary

# Raise this when the same settings and samples would train to other weights.
RECIPE = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The options that the commands share."""

    base: Bundle
    config: Config
    sensors: Subset = SENSORS
    backend: str = "auto"
    reading: SourceOptions = field(default_factory=SourceOptions)
    # At most this many rows of each split.
    limit: int | None = None


class Workspace:
    def __init__(self, request: Request) -> None:
        self.request, config = request, request.config
        self.accelerator = open_accelerator(mixed_precision=config.mixed_precision)
        self.choice = EncoderChoice.of(request.base, config, request.sensors)
        self._threads = torch.get_num_threads()
        # `accelerate launch` sets this, to share the cores among its processes.
        threads = self._threads if "OMP_NUM_THREADS" in os.environ else None
        self._backend = open_backend(request.backend, threads=threads)
        self._store = TokenStore(
            self.choice.open(self._backend, self.accelerator.device),
            request.reading,
            sensors=request.sensors,
            hop_seconds=config.data.hop_seconds,
            cached=not self.choice.finetuned,
        )

    def survey(self, manifest: Path, rows: Iterable[ManifestRow], splits: Sequence[str]) -> Survey:
        chosen = limited(rows, self.request.limit) if self.request.limit else rows
        return survey(manifest, chosen, self._store, splits)

    def extract(self, found: Survey) -> Samples:
        samples = extract(found, self._store, self.accelerator)
        if not self.choice.finetuned:
            # Training reads the cache, so the encoders' memory can go.
            self._store.encoders.graphs.clear()
        return samples

    def trainer(
        self, data: TrainingData, *purpose: object, config: Config | None = None
    ) -> Trainer:
        """Its checkpoints belong to these samples and settings, and to nothing else."""
        config, bundle = config or self.request.config, self.choice.bundle
        widths = dict(bundle.manifest.shared.widths) if bundle.manifest.shared else {}
        # A sensor whose encoder is, or once was, trained gives all its tokens, and no summaries.
        summarised = {SUMMARIES.get(name) for name in widths}
        whole = {*self.choice.finetuned, *(widths.keys() & SENSORS) - summarised}
        whole |= set() if config.imu.pretrained else {"imu"}
        inputs = whole | {name for name, sensor in SUMMARIES.items() if sensor not in whole}
        # A frozen video model gives both, since its tokens know their order.
        inputs |= {"video"} if bundle.manifest.video.scope == "window" else set()
        if not whole:
            # Small layers gain nothing from threads, and their count changes how sums are rounded.
            torch.set_num_threads(1)
        loader = Loader(self.accelerator, inputs, MotionSpaces(bundle, self._backend).embed)
        for sensor in data.whole.sensors:
            for tokens in loader.tokens(data.whole.only([sensor]).at_most(64)):
                widths |= {name: part.values.shape[1] for name, part in tokens.items()}
        identity = [
            [RECIPE, config, repr(purpose), bundle.encoder_identities(), bundle.manifest.words],
            [bundle.manifest.graphs.get("fusion"), packaged_graph()[1]],
            [part.fingerprint() for part in (data.fit, data.held_out, data.other_classes)],
        ]
        name = hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:16]
        ordered = {name: widths[name] for name in INPUT_SENSORS if name in widths}
        backbones = {str(sensor): module for sensor, module in self.choice.finetuned.items()}
        return Trainer(config, loader, data, cache_folder() / "training" / name, ordered, backbones)

    def vocabulary(self, names: Sequence[str]) -> Vocabulary:
        base = self.request.base
        with self.accelerator.local_main_process_first():
            rows = embed_wordings(base, [tuple(prompts_for(name)) for name in names])
        centre = unit(Calibration.of(base).arrays["word_bank"]).mean(axis=0)
        matches = self.choice.bundle.manifest.words.matches_video
        return Vocabulary(torch.from_numpy(rows), torch.from_numpy(centre), matches)

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        torch.set_num_threads(self._threads)
        self._backend.close()
        self.accelerator.end_training()


def open_accelerator(*, mixed_precision: bool) -> Accelerator:
    """One process, or those of `accelerate launch`."""
    has_gpu, precision = torch.cuda.is_available(), "no"
    if has_gpu and mixed_precision:
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Accelerate would otherwise hold a process to the precision of its first training.
    AcceleratorState._reset_state()
    handlers = [DistributedDataParallelKwargs(find_unused_parameters=True)]
    accelerator = Accelerator(cpu=not has_gpu, mixed_precision=precision, kwargs_handlers=handlers)
    if not accelerator.is_main_process:
        logging.getLogger("egosense").setLevel(logging.WARNING)
    return accelerator
