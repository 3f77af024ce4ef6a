"""The trained part of each sensor's path: from its frozen tokens to the fusion module's."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from egosense.models.encoders.imu import ImuConfig, ImuTransformer
from egosense.models.inputs import SensorBatch

_TREND_GAIN = 4.0
_TIME_WAVES = 6
_LONGEST_WAVE_SECONDS = 10.0


@dataclass(frozen=True, slots=True, kw_only=True)
class AdapterConfig:
    # How many of the slowest cosine waves sum up the changes through a window.
    trends: int = 0
    # On the window's mean and trends.
    dropout: float = 0.0
    # The width through which each token's own departure from the mean passes.
    rank: int = 16


class Adapter(nn.Module):
    """Projects a video or audio encoder's tokens, and marks each with its time.

    What holds through the window (the room, the person) and what changes within it (the movement)
    are projected apart, so that training can weigh them apart. Trends let one linear layer tell a
    movement from its reverse, which attention needs far more recordings to learn.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, config: AdapterConfig, *, features: int, width: int) -> None:
        super().__init__()
        self.trends = config.trends
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.dropout = nn.Dropout(config.dropout)
        self.whole = nn.Linear((1 + config.trends) * features, width)
        self.narrow = nn.Linear(features, config.rank, bias=False)
        self.widen = nn.Linear(config.rank, width, bias=False)
        self.time = nn.Linear(3 * _TIME_WAVES, width, bias=False)

    def standardise_like(self, tokens: Tensor) -> None:
        """Takes each feature's mean and spread from typical tokens, (n, features)."""
        spread = tokens.std(0, correction=0)
        self.centre.copy_(tokens.mean(0))
        # A feature that hardly varies here must not be blown up elsewhere.
        self.spread.copy_(spread.clamp(min=max(0.25 * float(spread.mean()), 1e-4)))

    def forward(self, part: SensorBatch) -> SensorBatch:
        # Tokens differ by far less than their size, which half precision would blur.
        with torch.autocast(part.values.device.type, enabled=False):
            values, waves = part.values.float(), _cosine_waves(part.mask.float(), self.trends)
            summary = (waves @ values - waves.sum(2, keepdim=True) * self.centre) / self.spread
            narrowed = values @ (self.narrow.weight / self.spread).T
            changes = narrowed - waves[:, :1] @ narrowed
        whole = self.whole(self.dropout(summary.flatten(1))).unsqueeze(1)
        return part._replace(values=whole + self.widen(changes) + self.time(_time_waves(part)))


class ImuBranch(nn.Module):
    def __init__(self, config: ImuConfig, *, width: int) -> None:
        super().__init__()
        self.transformer = ImuTransformer(config)
        self.project = nn.Linear(self.transformer.width, width)

    def forward(self, part: SensorBatch) -> SensorBatch:
        return part._replace(values=self.project(self.transformer(part.values, part.mask)))


def _cosine_waves(mask: Tensor, trends: int) -> Tensor:
    """(batch, 1 + trends, n) weights: the real tokens' mean, then their cosine transform."""
    count = mask.sum(1).clamp(min=1)[:, None, None]
    orders = torch.arange(1 + trends, device=mask.device)[:, None]
    places = torch.arange(mask.shape[1], device=mask.device) + 0.5
    # A wave needs more tokens than its order: a photo has no trend.
    gains = torch.where(orders == 0, 1.0, _TREND_GAIN) * (orders < count)
    return gains * (math.pi * orders * places / count).cos() * mask[:, None] / count


def _time_waves(part: SensorBatch) -> Tensor:
    """When a token is: in seconds, for rhythm, and as a share of the window, for order."""
    turns = torch.arange(1, _TIME_WAVES + 1, device=part.times.device) * math.pi
    times = (part.times * part.mask).unsqueeze(-1)
    absolute = times * turns * (2 / _LONGEST_WAVE_SECONDS)
    relative = times / times.amax(1, keepdim=True).clamp(min=1e-3) * turns
    return torch.cat([absolute.sin(), absolute.cos(), relative.cos()], dim=-1)
