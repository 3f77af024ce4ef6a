"""The whole trained network: a branch for each sensor, the fusion module and a softmax head."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from egosense.models.encoders.imu import mean_token
from egosense.models.inputs import Batch
from egosense.sensors.names import SENSORS, Sensor


class Views(NamedTuple):
    """Each is (batch, view, ...). View 0 fuses the sensors; view 1 + i has sensor i alone."""

    embeddings: Tensor
    # With each class of the head.
    cosines: Tensor


class CosineHead(nn.Module):
    """A direction for each class, because the scorer also compares directions."""

    known: Tensor

    def __init__(self, width: int, known: Tensor) -> None:
        """`known` has a flag for each label: whether it may be the answer."""
        super().__init__()
        self.weight = nn.Parameter(torch.randn(len(known), width) * width**-0.5)
        self.register_buffer("known", known)

    def forward(self, embeddings: Tensor) -> Tensor:
        directions = functional.normalize(embeddings, dim=-1)
        cosines = directions @ functional.normalize(self.weight, dim=-1).T
        return cosines.masked_fill(~self.known, -1)


class Network(nn.Module):
    """`backbones` are the encoders being fine-tuned. Every other sensor arrives as tokens."""

    def __init__(
        self,
        *,
        backbones: Mapping[Sensor, nn.Module],
        branches: Mapping[Sensor, nn.Module],
        fusion: nn.Module,
        head: CosineHead,
    ) -> None:
        super().__init__()
        self.sensors = tuple(sensor for sensor in SENSORS if sensor in branches)
        self.backbones = nn.ModuleDict({str(name): part for name, part in backbones.items()})
        self.branches = nn.ModuleDict({str(name): part for name, part in branches.items()})
        self.fusion = fusion
        self.head = head

    def forward(self, batch: Batch, keep: Tensor | None = None) -> Views:
        """`keep`, (batch, sensors), is false for what modality drop hides from the fused view."""
        tokens = {
            sensor: self.backbones[sensor](part) if sensor in self.backbones else part
            for sensor, part in batch.items()
        }
        embeddings = self.embed(tokens, keep)
        return Views(embeddings, self.head(embeddings))

    def embed(self, tokens: Batch, keep: Tensor | None = None) -> Tensor:
        """Equations 1 and 2 as unit vectors, (batch, view, width), from the encoders' tokens."""
        parts = {sensor: self.branches[sensor](tokens[sensor]) for sensor in self.sensors}
        alone = [self.fusion({sensor: part}) for sensor, part in parts.items()]
        if keep is not None:
            parts = {
                sensor: part._replace(mask=part.mask & keep[:, index, None])
                for index, (sensor, part) in enumerate(parts.items())
            }
        # Alignment on its own never looks at the fused view, which costs as much as the rest.
        unused = len(parts) == 1 or (keep is not None and not keep.any())
        fused = alone[0] if unused else self.fusion(parts)
        return functional.normalize(torch.stack([fused, *alone], dim=1), dim=-1)

    def path(self, sensor: Sensor) -> nn.Sequential:
        """All that comes before fusion for one sensor. Its weights are this network's own."""
        backbone = [self.backbones[sensor]] if sensor in self.backbones else []
        return nn.Sequential(*backbone, self.branches[sensor])


class UnimodalNetwork(nn.Module):
    """One sensor's path with a head of its own, as in the first stage of Table 2."""

    def __init__(self, sensor: Sensor, path: nn.Module, head: CosineHead) -> None:
        super().__init__()
        self.sensors = (sensor,)
        self.path = path
        self.head = head

    def forward(self, batch: Batch, keep: Tensor | None = None) -> Views:
        part = self.path(batch[self.sensors[0]])
        embedding = functional.normalize(mean_token(part.values, part.mask), dim=-1)
        embeddings = torch.stack([embedding, embedding], dim=1)
        return Views(embeddings, self.head(embeddings))
