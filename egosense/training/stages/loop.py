"""The training loop that every stage shares.

A step's random numbers come from the seed, the stage's name and the step's number alone. So
resuming needs no generator's state, and every process draws the same samples.

The learning rate stays level, and what is kept is a running average of the weights. Unlike a
falling rate, that makes any step a good one to stop at.
"""

import copy
import logging
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.prefetch import prefetched
from egosense.progress import with_progress
from egosense.training.config import StageConfig
from egosense.training.stages.trainer import Trainer

log = logging.getLogger(__name__)

Weights = dict[str, Tensor]

WARM_UP_STEPS = 30
# The average looks back over about this share of the steps so far.
AVERAGED_SHARE = 0.15
SECONDS_BETWEEN_CHECKPOINTS = 20.0


class StageProgress(msgspec.Struct):
    step: int = 0
    kept_step: int = 0
    best_error: float | None = None
    checks_since_best: int = 0
    finished: bool = False
    # The state of float16's loss scaling.
    scaler: dict[str, Any] = {}

    def keeps(self, error: float) -> bool:
        """Notes a check, and says whether this step's weights are now the ones to keep."""
        if self.best_error is None or error < self.best_error:
            self.best_error, self.checks_since_best = error, 0
        else:
            self.checks_since_best += 1
        return not self.checks_since_best


@dataclass(slots=True)
class Checkpoint:
    """A stage's whole state in one file, so that a stopped run goes on exactly where it was."""

    progress: StageProgress = field(default_factory=StageProgress)
    # Named sets of tensors, such as "kept" and "optimiser".
    weights: dict[str, Weights] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """An absent or damaged file means a fresh start."""
        try:
            with safe_open(path, "pt") as file:
                checkpoint = cls(
                    msgspec.json.decode(file.metadata()["progress"], type=StageProgress)
                )
                for key in file.keys():  # noqa: SIM118
                    part, _, name = key.partition("/")
                    checkpoint.weights.setdefault(part, {})[name] = file.get_tensor(key)
                return checkpoint
        except (FileNotFoundError, SafetensorError):
            return cls()

    def keep(self, module: nn.Module) -> None:
        self.progress.kept_step = self.progress.step
        self.weights["kept"] = {k: v.to("cpu", copy=True) for k, v in module.state_dict().items()}

    def capture(
        self, learner: nn.Module, average: nn.Module, optimiser: Optimizer, scaler: Any
    ) -> "Checkpoint":
        self.weights |= {"learner": learner.state_dict(), "average": average.state_dict()}
        for index, tensors in optimiser.state_dict()["state"].items():
            self.weights[f"optimiser {index}"] = tensors
        self.progress.scaler = scaler.state_dict() if scaler else {}
        return self

    def restore(
        self, learner: nn.Module, average: nn.Module, optimiser: Optimizer, scaler: Any
    ) -> None:
        learner.load_state_dict(self.weights["learner"])
        average.load_state_dict(self.weights["average"])
        state = {int(k.split()[1]): v for k, v in self.weights.items() if k.startswith("optimiser")}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        if scaler and self.progress.scaler:
            scaler.load_state_dict(self.progress.scaler)

    def save(self, path: Path) -> None:
        tensors = {
            f"{part}/{name}": tensor.detach().cpu().contiguous().clone()
            for part, weights in self.weights.items()
            for name, tensor in weights.items()
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(path) as draft:
            save_file(tensors, draft, {"progress": msgspec.json.encode(self.progress).decode()})


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    module: nn.Module
    schedule: StageConfig
    sample_count: int
    # Makes a step's batch. It may run ahead, in another thread.
    draw: Callable[[np.random.Generator], Any]
    loss: Callable[[nn.Module, Any], Tensor]
    # On what was set aside; lower is better. None trains for the whole schedule.
    error: Callable[[Any], float] | None


def run_stage(trainer: Trainer, stage: Stage) -> None:
    """Leaves the best weights in `stage.module`. A finished stage is read from its checkpoint."""
    total = stage.schedule.most_steps(stage.sample_count)
    if stage.name in trainer.steps:
        total, stage = trainer.steps[stage.name], replace(stage, error=None)
    path = trainer.folder / f"{stage.name}.safetensors"
    with trainer.loader.accelerator.main_process_first():
        checkpoint = Checkpoint.load(path)
    if total and not checkpoint.progress.finished:
        _train(trainer, stage, total, checkpoint, path)
    if "kept" in checkpoint.weights:
        stage.module.load_state_dict(checkpoint.weights["kept"])
    stage.module.eval()
    trainer.steps[stage.name] = checkpoint.progress.kept_step


def _train(trainer: Trainer, stage: Stage, total: int, checkpoint: Checkpoint, path: Path) -> None:
    accelerator = trainer.loader.accelerator
    progress, schedule = checkpoint.progress, stage.schedule
    title, seed = trainer.title + stage.name, [trainer.config.seed, zlib.crc32(stage.name.encode())]
    average = stage.module.to(accelerator.device)
    learner = copy.deepcopy(average).train()
    state = learner, average, _optimiser(learner, schedule), accelerator.scaler

    def check() -> None:
        if not stage.error or progress.keeps(stage.error(average.eval())):
            checkpoint.keep(average)

    if progress.step:
        log.info("%s: resuming from step %d", title, progress.step)
        checkpoint.restore(*state)
    else:
        check()
    model, optimiser = accelerator.prepare(learner, state[2])
    steps, saved_at = range(progress.step, total), time.monotonic()
    generators = (np.random.default_rng([*seed, step]) for step in steps)
    batches = prefetched(stage.draw, generators, trainer.config.data.workers)
    for step, batch in with_progress(zip(steps, batches, strict=True), title, len(steps)):
        noise = np.random.default_rng([*seed, step, accelerator.process_index + 1])
        torch.manual_seed(int(noise.integers(2**62)))
        for group in optimiser.param_groups:
            group["lr"] = schedule.learning_rate * min((step + 1) / WARM_UP_STEPS, 1)
        loss = stage.loss(model, batch)
        if not loss.isfinite():
            raise InputError(
                f"Training diverged in {title} at step {step}. Lower that stage's "
                "learning_rate with --config."
            )
        optimiser.zero_grad()
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        for averaged, current in zip(average.parameters(), learner.parameters(), strict=True):
            averaged.data.lerp_(current.data, 1 / (1 + AVERAGED_SHARE * step))
        for kept, buffer in zip(average.buffers(), learner.buffers(), strict=True):
            kept.copy_(buffer)
        progress.step = step + 1
        if progress.step % max(total // schedule.checks, 1) == 0 or progress.step == total:
            check()
            if progress.checks_since_best >= schedule.patience:
                break
        is_due = time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS
        if is_due and accelerator.is_main_process:
            checkpoint.capture(*state).save(path)
            saved_at = time.monotonic()
    accelerator.clear()
    progress.finished = True
    if accelerator.is_main_process:
        Checkpoint(progress, {"kept": checkpoint.weights["kept"]}).save(path)
    error = f", best error {progress.best_error:.3f} on held-out data" if stage.error else ""
    log.info("%s: kept step %d of %d%s", title, progress.kept_step, progress.step, error)


def _optimiser(module: nn.Module, schedule: StageConfig) -> torch.optim.Optimizer:
    learned = [parameter for parameter in module.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in learned if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in learned if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=schedule.learning_rate, fused=True)
