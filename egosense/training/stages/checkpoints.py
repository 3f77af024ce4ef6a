"""A stage's whole state in one file, so that a stopped run goes on exactly where it was."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from egosense.drafts import draft_of

Weights = dict[str, Tensor]

# Errors this close are a sample or two apart, and then the longer training is the better guess.
NOISE = 0.015


class Progress(msgspec.Struct):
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
        return error <= self.best_error + NOISE


@dataclass(slots=True)
class Checkpoint:
    progress: Progress = field(default_factory=Progress)
    # Named sets of tensors, such as "kept" and "optimiser".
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
        with draft_of(path) as draft:
            save_file(tensors, draft, {"progress": msgspec.json.encode(self.progress).decode()})


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Weights:
    state = optimiser.state_dict()["state"]
    return {f"{i}.{name}": value for i, values in state.items() for name, value in values.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Weights) -> None:
    state: dict[int, Weights] = {}
    for key, tensor in tensors.items():
        index, _, name = key.partition(".")
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
