"""A stage's whole state in one file, so that a stopped run goes on exactly where it was."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

Weights = dict[str, Tensor]


class Progress(msgspec.Struct):
    step: int = 0
    best_step: int = 0
    best_error: float | None = None
    checks_since_best: int = 0
    finished: bool = False
    # The state of float16's loss scaling.
    scaler: dict[str, Any] = {}

    def improved_by(self, error: float) -> bool:
        better = error < (math.inf if self.best_error is None else self.best_error)
        if better:
            self.best_step, self.best_error, self.checks_since_best = self.step, error, 0
        else:
            self.checks_since_best += 1
        return better


@dataclass(slots=True)
class Checkpoint:
    progress: Progress = field(default_factory=Progress)
    # Named sets of tensors, such as "best" and "optimiser".
    weights: dict[str, Weights] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """An absent or damaged file means a fresh start."""
        try:
            with safe_open(path, "pt") as file:
                checkpoint = cls(msgspec.json.decode(file.metadata()["progress"], type=Progress))
                for key in file.keys():  # noqa: SIM118
                    part, _, name = key.partition("/")
                    checkpoint.weights.setdefault(part, {})[name] = file.get_tensor(key)
                return checkpoint
        except (FileNotFoundError, SafetensorError):
            return cls()

    def save(self, path: Path) -> None:
        tensors = {
            f"{part}/{name}": tensor.detach().cpu().contiguous().clone()
            for part, weights in self.weights.items()
            for name, tensor in weights.items()
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        save_file(tensors, partial, {"progress": msgspec.json.encode(self.progress).decode()})
        partial.replace(path)


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Weights:
    state = optimiser.state_dict()["state"]
    return {f"{i}.{name}": value for i, values in state.items() for name, value in values.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Weights) -> None:
    state: dict[int, Weights] = {}
    for key, tensor in tensors.items():
        index, _, name = key.partition(".")
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
