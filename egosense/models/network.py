"""The trained network: an adapter for each input, the fusion module and a cosine classifier."""

import math
from collections.abc import Mapping
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from egosense.models.layers import TokenBatch
from egosense.runtime.embedding.summaries import INPUT_SENSORS
from egosense.sensors.names import SENSORS, Sensor

# By the name of the fusion model's input.
Batch = dict[str, TokenBatch]

TIME_FREQUENCIES = 6
LONGEST_PERIOD_SECONDS = 10.0


class Views(NamedTuple):
    """Each is (batch, view, ...). View 0 fuses the sensors; view 1 + i has sensor i alone."""

    embeddings: Tensor
    # With each class of the head.
    cosines: Tensor


class Adapter(nn.Module):
    """Standardises one input's tokens, projects them, and adds an encoding of their times."""

    centre: Tensor
    spread: Tensor

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.project = nn.Linear(features, width, bias=False)
        self.time = nn.Parameter(torch.zeros(2 * TIME_FREQUENCIES, width))

    def standardise_like(self, rows: Tensor, *, by_channel: bool) -> None:
        """Centres tokens like these, and gives them a mean squared length of 1."""
        variances = rows.var(0, correction=0) + 1e-8
        scales = variances + variances.median() if by_channel else torch.ones_like(variances)
        self.centre.copy_(rows.mean(0))
        self.spread.copy_((scales * (variances / scales).sum()).sqrt())

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.spread

    def forward(self, part: TokenBatch) -> TokenBatch:
        cycles = torch.arange(1, TIME_FREQUENCIES + 1, device=part.times.device)
        angles = part.times.unsqueeze(-1) * cycles * (2 * math.pi / LONGEST_PERIOD_SECONDS)
        times = torch.cat([angles.sin(), angles.cos()], dim=-1) @ self.time
        return part._replace(values=self.project(self.standardise(part.values)) + times)


class Network(nn.Module):
    """`backbones` are the encoders being fine-tuned, which are exported as graphs of their own."""

    def __init__(
        self,
        *,
        backbones: Mapping[str, nn.Module],
        branches: Mapping[str, nn.Module],
        fusion: nn.Module,
        head: nn.Linear,
    ) -> None:
        super().__init__()
        used = {INPUT_SENSORS[name] for name in branches}
        self.sensors = tuple(sensor for sensor in SENSORS if sensor in used)
        self.backbones = nn.ModuleDict(backbones)
        self.branches = nn.ModuleDict(branches)
        self.fusion = fusion
        self.head = head

    def forward(self, batch: Batch, keep: Tensor) -> Views:
        """Equations 1 and 2. `keep`, (batch, sensors), is what modality drop leaves for view 0."""
        parts = self.adapt(batch | {name: run(batch[name]) for name, run in self.backbones.items()})
        alone = torch.eye(len(parts), dtype=torch.bool, device=keep.device)
        visible = torch.cat([keep[:, None], alone.expand(len(keep), -1, -1)], dim=1)
        # The views go through the fusion module as one batch, and differ only in their masks.
        for index, (sensor, part) in enumerate(parts.items()):
            values, times, mask = (x.repeat_interleave(len(parts) + 1, dim=0) for x in part)
            parts[sensor] = TokenBatch(values, times, mask & visible[..., index].reshape(-1, 1))
        embeddings = functional.normalize(self.fusion(parts), dim=-1).unflatten(0, (len(keep), -1))
        return Views(embeddings, embeddings @ functional.normalize(self.head.weight, dim=-1).T)

    def adapter(self, name: str) -> Adapter:
        """A frozen encoder's branch is its adapter alone."""
        return cast(Adapter, self.branches[name])

    def adapt(self, batch: Batch) -> dict[Sensor, TokenBatch]:
        """Each sensor's tokens at the fusion module's width, from all of its inputs."""
        parts: dict[Sensor, list[TokenBatch]] = {sensor: [] for sensor in self.sensors}
        for name, branch in self.branches.items():
            parts[INPUT_SENSORS[name]].append(branch(batch[name]))
        return {
            sensor: TokenBatch(*(torch.cat(tensors, dim=1) for tensors in zip(*own, strict=True)))
            for sensor, own in parts.items()
        }
