"""A ViT-style transformer over the IMU's patches."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from egosense.models.blocks import Block
from egosense.sensors.chunks import GRAVITY

# As a bundle's `ImuSpec` states them: samples in a patch, and accel, gyro and has-gyro.
PATCH = 50
CHANNELS = 7
_VIEW_CHANNELS = 31


@dataclass(frozen=True, slots=True, kw_only=True)
class ImuConfig:
    width: int = 96
    layers: int = 1
    heads: int = 4
    hidden: int = 192
    dropout: float = 0.1
    # "linear" is ViT's patch embedding. Convolutions learn from far fewer recordings.
    stem: Literal["convolution", "linear"] = "convolution"
    stem_width: int = 64


class ImuTransformer(nn.Module):
    """Patches as `ImuSpec` describes them, to one token a patch, in time order."""

    def __init__(self, config: ImuConfig, stem: nn.Module | None = None) -> None:
        """`stem` replaces the one that the configuration names."""
        super().__init__()
        self.width = config.width
        self.stem = stem or _STEMS[config.stem](config)
        self.blocks = nn.ModuleList(
            Block(config.width, config.heads, config.dropout, config.hidden)
            for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(config.width)

    def forward(self, patches: Tensor, mask: Tensor | None = None) -> Tensor:
        """(batch, n, 350) to (batch, n, width). `mask` is true for real patches, which come first.

        Padding never changes the real patches' tokens.
        """
        present = torch.ones_like(patches[..., 0]) if mask is None else mask.to(patches.dtype)
        samples = patches.unflatten(-1, (PATCH, CHANNELS))
        tokens = self.stem(samples, present)
        tokens = tokens + _positions(present, self.width).to(tokens.dtype)
        for block in self.blocks:
            tokens = block(tokens, present)
        return self.norm(tokens)


def mean_token(tokens: Tensor, mask: Tensor) -> Tensor:
    """The mean over each row's real tokens."""
    weights = mask.to(tokens.dtype).unsqueeze(-1)
    return (tokens * weights).sum(1) / weights.sum(1).clamp(min=1)


def _to_unit_scale(samples: Tensor) -> Tensor:
    return samples * samples.new_tensor([1 / GRAVITY] * 3 + [0.5] * 3 + [1.0])


def _positions(present: Tensor, width: int) -> Tensor:
    """Sinusoids, so that a window may have any length."""
    index = torch.arange(present.shape[1], device=present.device, dtype=torch.float32)
    frequencies = torch.logspace(0, -2, width // 2, device=present.device)
    angles = index[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1) * 0.3


class _LinearStem(nn.Module):
    def __init__(self, config: ImuConfig) -> None:
        super().__init__()
        self.project = nn.Linear(PATCH * CHANNELS, config.width)

    def forward(self, samples: Tensor, present: Tensor) -> Tensor:
        return self.project(_to_unit_scale(samples).flatten(2))


class _ConvolutionStem(nn.Module):
    """Filters at 20 Hz that reach across patches, then each patch's mean and peak."""

    _STEPS = 5
    _DILATIONS = (1, 2, 4)

    def __init__(self, config: ImuConfig) -> None:
        super().__init__()
        width = config.stem_width
        self.first = nn.Linear(2 * _VIEW_CHANNELS, width)
        self.filters = nn.ModuleList(nn.Linear(3 * width, width) for _ in self._DILATIONS)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self._DILATIONS)
        self.project = nn.Linear(2 * width, config.width)

    def forward(self, samples: Tensor, present: Tensor) -> Tensor:
        readings = samples.unflatten(2, (2 * self._STEPS, -1)).mean(3).flatten(1, 2)
        keep = present[:, :, None].expand(-1, -1, 2 * self._STEPS).flatten(1).unsqueeze(-1)
        views = _views(_to_unit_scale(readings), keep)
        steps, keep = self.first(views.unflatten(1, (-1, 2)).flatten(2)), keep[:, ::2]
        for dilation, linear, norm in zip(self._DILATIONS, self.filters, self.norms, strict=True):
            steps = steps + functional.gelu(linear(_with_neighbours(norm(steps) * keep, dilation)))
        steps = steps.unflatten(1, (-1, self._STEPS))
        return self.project(torch.cat([steps.mean(2), steps.amax(2)], dim=-1))


def _views(readings: Tensor, keep: Tensor) -> Tensor:
    """Readings at 40 Hz in several forms, which a few hundred recordings are too few to learn."""
    signals = readings[..., :6]
    accel, gyro = signals.chunk(2, dim=-1)
    share = keep / keep.sum(1, keepdim=True).clamp(min=1)
    centred = (signals - (signals * share).sum(1, keepdim=True)) * keep
    power = (centred.square() * share).sum(1, keepdim=True).unflatten(-1, (2, 3))
    shape = centred.unflatten(-1, (2, 3)) * (power.mean(-1, keepdim=True) + 0.003).rsqrt()
    change = signals - torch.cat([signals[:, :1], signals[:, :-1]], dim=1)
    sizes = [3 * (accel.norm(dim=-1, keepdim=True) - 1), gyro.norm(dim=-1, keepdim=True)]
    products = [(accel * gyro).sum(-1, keepdim=True), torch.linalg.cross(accel, gyro)]
    compressed = torch.cat([2 * readings, 10 * change, *sizes, *products], dim=-1).asinh()
    # The running sum is speed and angle.
    return torch.cat([compressed, shape.flatten(2), centred.cumsum(1) / 20], dim=-1)


def _with_neighbours(steps: Tensor, distance: int) -> Tensor:
    """A three-tap convolution's input. As a matmul it is quicker on a CPU than `Conv1d`."""
    padded = functional.pad(steps, (0, 0, distance, distance))
    return torch.cat([padded[:, : -2 * distance], steps, padded[:, 2 * distance :]], dim=-1)


_STEMS = {"linear": _LinearStem, "convolution": _ConvolutionStem}
