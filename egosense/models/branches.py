"""The trained part of each sensor's path: from its frozen tokens to the fusion module's."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from egosense.models.blocks import Block
from egosense.models.encoders.imu import ImuConfig, ImuTransformer, mean_token
from egosense.models.inputs import SensorBatch

_TIME_WAVES = 6
_LONGEST_WAVE_SECONDS = 10.0


@dataclass(frozen=True, slots=True, kw_only=True)
class AdapterConfig:
    layers: int = 0
    # On the encoder's features.
    dropout: float = 0.0


class Adapter(nn.Module):
    """Projects a video or audio encoder's tokens, and marks each with its time.

    What holds through the window (the room, the person) and what changes within it (the movement)
    are projected apart, so that training can weigh them apart.
    """

    centre: Tensor
    spread: Tensor

    def __init__(
        self, config: AdapterConfig, *, features: int, width: int, heads: int, hidden: int
    ) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.dropout = nn.Dropout(config.dropout)
        self.steady = nn.Linear(features, width)
        self.changing = nn.Linear(features, width, bias=False)
        self.time = nn.Linear(3 * _TIME_WAVES, width, bias=False)
        self.blocks = nn.ModuleList(
            Block(width, heads=heads, hidden=hidden, dropout=0.1) for _ in range(config.layers)
        )

    def standardise_like(self, tokens: Tensor) -> None:
        """Takes each feature's mean and spread from typical tokens, (n, features)."""
        spread = tokens.std(0, correction=0)
        self.centre.copy_(tokens.mean(0))
        # A feature that hardly varies here must not be blown up elsewhere.
        self.spread.copy_(spread.clamp(min=max(0.25 * float(spread.mean()), 1e-4)))

    def forward(self, part: SensorBatch) -> SensorBatch:
        features = (part.values - self.centre) / self.spread
        mean = mean_token(features, part.mask).unsqueeze(1)
        tokens = self.steady(self.dropout(mean)) + self.changing(self.dropout(features - mean))
        tokens = tokens + self.time(_time_waves(part))
        for block in self.blocks:
            tokens = block(tokens, part.mask)
        return part._replace(values=tokens)


class ImuBranch(nn.Module):
    def __init__(self, config: ImuConfig, *, width: int) -> None:
        super().__init__()
        self.transformer = ImuTransformer(config)
        self.project = nn.Linear(self.transformer.width, width)

    def forward(self, part: SensorBatch) -> SensorBatch:
        return part._replace(values=self.project(self.transformer(part.values, part.mask)))


def _time_waves(part: SensorBatch) -> Tensor:
    """When a token is: in seconds, for rhythm, and as a share of the window, for order."""
    turns = torch.arange(1, _TIME_WAVES + 1, device=part.times.device) * math.pi
    times = (part.times * part.mask).unsqueeze(-1)
    absolute = times * turns * (2 / _LONGEST_WAVE_SECONDS)
    relative = times / times.amax(1, keepdim=True).clamp(min=1e-3) * turns
    return torch.cat([absolute.sin(), absolute.cos(), relative.cos()], dim=-1)
