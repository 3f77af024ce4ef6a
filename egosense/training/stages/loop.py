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
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from egosense.errors import InputError
from egosense.training.config import Schedule
from egosense.training.progress import with_progress
from egosense.training.stages.checkpoints import Checkpoint, optimiser_tensors, restore_optimiser

log = logging.getLogger(__name__)

WARM_UP_STEPS = 30
# The average looks back over about this share of the steps so far.
AVERAGED_SHARE = 0.15
SECONDS_BETWEEN_CHECKPOINTS = 20.0

Drawn = TypeVar("Drawn")


@dataclass(frozen=True, slots=True, kw_only=True)
class Stage(Generic[Drawn]):
    name: str
    module: nn.Module
    schedule: Schedule
    sample_count: int
    # May run ahead, in another thread.
    draw: Callable[[np.random.Generator], Drawn]
    loss: Callable[[nn.Module, Drawn], Tensor]
    # On what was set aside; lower is better. None trains for the whole schedule.
    error: Callable[[nn.Module], float] | None


@dataclass(frozen=True, slots=True)
class Trainer:
    accelerator: Accelerator
    # For checkpoints.
    folder: Path
    seed: int
    workers: int = 0
    # The steps that each stage kept. A stage that is listed beforehand takes exactly so many.
    steps: dict[str, int] = field(default_factory=dict)

    def again(self) -> "Trainer":
        """For running the same stages on more data, each as long as it proved best."""
        return replace(self, folder=self.folder / "again", steps=dict(self.steps))

    def run(self, stage: Stage[Any]) -> None:
        """Leaves the best weights in `stage.module`."""
        total = stage.schedule.most_steps(stage.sample_count)
        if stage.name in self.steps:
            total, stage = self.steps[stage.name], replace(stage, error=None)
        path = self.folder / f"{stage.name}.safetensors"
        with self.accelerator.main_process_first():
            checkpoint = Checkpoint.load(path)
        if total and not checkpoint.progress.finished:
            _Run(self, stage, checkpoint, path).until(total)
        if "kept" in checkpoint.weights:
            stage.module.load_state_dict(checkpoint.weights["kept"])
        stage.module.eval()
        self.steps[stage.name] = checkpoint.progress.kept_step

    def generator(self, name: str, step: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(name.encode()), step])


class _Run:
    def __init__(
        self, trainer: Trainer, stage: Stage[Any], checkpoint: Checkpoint, path: Path
    ) -> None:
        self._trainer, self._stage, self._checkpoint, self._path = trainer, stage, checkpoint, path
        self._accelerator = trainer.accelerator
        self._progress = checkpoint.progress
        self._average = stage.module.to(self._accelerator.device)
        self._learner = copy.deepcopy(self._average).train()
        self._optimiser = _optimiser(self._learner, stage.schedule)
        if self._progress.step:
            log.info("%s: resuming from step %d", stage.name, self._progress.step)
            self._learner.load_state_dict(checkpoint.weights["learner"])
            self._average.load_state_dict(checkpoint.weights["average"])
            restore_optimiser(self._optimiser, checkpoint.weights["optimiser"])
            if self._accelerator.scaler is not None and self._progress.scaler:
                self._accelerator.scaler.load_state_dict(self._progress.scaler)

    def until(self, total: int) -> None:
        stage, progress = self._stage, self._progress
        model, optimiser = self._accelerator.prepare(self._learner, self._optimiser)
        check_every = max(total // stage.schedule.checks, 1)
        if not progress.step:
            self._check()
        saved_at = time.monotonic()
        steps = range(progress.step, total)
        for drawn in with_progress(self._draws(steps), stage.name, len(steps)):
            self._step(model, optimiser, drawn)
            if progress.step % check_every == 0 or progress.step == total:
                self._check()
                if progress.checks_since_best >= stage.schedule.patience:
                    break
            if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
                saved_at = time.monotonic()
        self._accelerator.clear()
        progress.finished = True
        self._save()
        judged = (
            ""
            if stage.error is None
            else f", best error {progress.best_error:.3f} on held-out data"
        )
        log.info("%s: kept step %d of %d%s", stage.name, progress.kept_step, progress.step, judged)

    def _draws(self, steps: range) -> Iterator[Any]:
        generators = (self._trainer.generator(self._stage.name, step) for step in steps)
        if not self._trainer.workers:
            yield from map(self._stage.draw, generators)
            return
        with ThreadPoolExecutor(self._trainer.workers) as pool:
            waiting: deque[Future[Any]] = deque()
            for generator in generators:
                waiting.append(pool.submit(self._stage.draw, generator))
                if len(waiting) > self._trainer.workers:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def _step(self, model: nn.Module, optimiser: torch.optim.Optimizer, drawn: Any) -> None:
        step = self._progress.step
        noise = self._trainer.generator(f"{self._stage.name} noise", step).integers(2**62)
        torch.manual_seed(int(noise) + self._accelerator.process_index)
        for group in optimiser.param_groups:
            group["lr"] = self._stage.schedule.learning_rate * min((step + 1) / WARM_UP_STEPS, 1)
        loss = self._stage.loss(model, drawn)
        if not loss.isfinite():
            raise InputError(
                f"Training diverged in {self._stage.name} at step {step}. Lower that stage's "
                "learning_rate with --config."
            )
        optimiser.zero_grad()
        self._accelerator.backward(loss)
        self._accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        with torch.no_grad():
            pairs = zip(self._average.parameters(), self._learner.parameters(), strict=True)
            for averaged, current in pairs:
                averaged.lerp_(current, 1 / (1 + AVERAGED_SHARE * step))
            for kept, buffer in zip(self._average.buffers(), self._learner.buffers(), strict=True):
                kept.copy_(buffer)
        self._progress.step += 1

    def _check(self) -> None:
        if self._stage.error and not self._progress.keeps(self._stage.error(self._average.eval())):
            return
        self._progress.kept_step = self._progress.step
        weights = self._average.state_dict()
        self._checkpoint.weights["kept"] = {k: v.to("cpu", copy=True) for k, v in weights.items()}

    def _save(self) -> None:
        if not self._accelerator.is_main_process:
            return
        weights = {"kept": self._checkpoint.weights["kept"]}
        if not self._progress.finished:
            weights["learner"] = self._learner.state_dict()
            weights["average"] = self._average.state_dict()
            weights["optimiser"] = optimiser_tensors(self._optimiser)
        if self._accelerator.scaler is not None:
            self._progress.scaler = self._accelerator.scaler.state_dict()
        Checkpoint(self._progress, weights).save(self._path)


def _optimiser(module: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    learned = [parameter for parameter in module.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in learned if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in learned if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=schedule.learning_rate, fused=True)
