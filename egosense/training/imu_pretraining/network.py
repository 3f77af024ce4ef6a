"""The pretrained transformer: levelled samples to one embedding."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from egosense.models.encoders.imu import CHANNELS, PATCH, ImuConfig, ImuTransformer
from egosense.training.imu_pretraining.levelling import unit
from egosense.training.imu_pretraining.statistics import merge_level_axes, moving_mean

CONFIG = ImuConfig(width=64, layers=2, heads=2, hidden=128, dropout=0.0)
EMBEDDING_WIDTH = 32

_FILTER_RATE = 100
_FILTER_HERTZ = (1.5, 2.5, 3.5, 4.5, 6, 7.5, 9, 11, 13, 16, 19, 23, 28, 34, 40)
_WAVEFORM_STEPS = 5
# Motion is on a linear scale below these sizes, in m/s² and rad/s, and on a log scale above.
_KNEES = (0.15, 0.15, 0.15, 0.05, 0.05, 0.05)
_STEM_HIDDEN = 128


class MotionNetwork(nn.Module):
    def __init__(self, statistics_width: int) -> None:
        super().__init__()
        self.transformer = ImuTransformer(CONFIG, _WaveAndSpectrumStem())
        self.from_statistics = nn.Sequential(nn.Dropout(0.15), nn.Linear(statistics_width, 128))
        self.from_tokens = nn.Linear(CONFIG.width, 128)
        self.head = nn.Sequential(nn.GELU(), nn.Dropout(0.1), nn.Linear(128, EMBEDDING_WIDTH))

    def forward(self, level: Tensor, statistics: Tensor) -> Tensor:
        """(batch, samples, 7) from `level_samples`, and their standardised statistics."""
        tokens = self.transformer(level.reshape(level.shape[0], -1, PATCH * CHANNELS))
        return unit(self.head(self.from_tokens(tokens.mean(1)) + self.from_statistics(statistics)))


class _WaveAndSpectrumStem(nn.Module):
    """Shows each patch, with its neighbours, as a slow waveform and as a spectrum.

    Both are on log scales: typing moves the head a thousandth as much as running does.
    """

    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", _filter_bank(), persistent=False)
        inputs = 3 * _WAVEFORM_STEPS * 6 + 4 * len(_FILTER_HERTZ) + 1
        self.mix = nn.Sequential(
            nn.Linear(inputs, _STEM_HIDDEN), nn.GELU(), nn.Linear(_STEM_HIDDEN, CONFIG.width)
        )

    def forward(self, samples: Tensor, present: Tensor) -> Tensor:
        signals = samples[..., :6].unflatten(2, (-1, 2)).mean(3)
        parts = [self._waveform(signals), self._spectrum(signals), samples[:, :, 0, 6:]]
        return self.mix(torch.cat(parts, dim=-1))

    def _waveform(self, signals: Tensor) -> Tensor:
        steps = signals.unflatten(2, (_WAVEFORM_STEPS, -1)).mean(3).flatten(1, 2)
        # A slow nod tips gravity into the level axes, and would hide the quicker motion there.
        slow = moving_mean(steps, 21)
        steps = (steps - 0.7 * slow) / steps.new_tensor(_KNEES)
        compressed = steps.sign() * steps.abs().log1p() * 0.7
        return _with_neighbours(compressed.unflatten(1, (-1, _WAVEFORM_STEPS)).flatten(2))

    def _spectrum(self, signals: Tensor) -> Tensor:
        signals = signals - signals.mean((1, 2), keepdim=True)
        power = (_with_neighbours(signals.permute(0, 3, 1, 2)) @ self.filters).square()
        power = power.unflatten(-1, (2, -1)).sum(-2).permute(0, 2, 3, 1)
        return ((merge_level_axes(power) + 2e-7).log().flatten(2) + 9) / 3


def _with_neighbours(patches: Tensor) -> Tensor:
    padded = functional.pad(patches, (0, 0, 1, 1))
    return torch.cat([padded[..., :-2, :], patches, padded[..., 2:, :]], dim=-1)


def _filter_bank() -> Tensor:
    """Cosines, then sines, three patches long. Quicker ones are tapered shorter."""
    length = 3 * PATCH // 2
    seconds = (torch.arange(length)[:, None] - (length - 1) / 2) / _FILTER_RATE
    hertz = torch.tensor(_FILTER_HERTZ)
    reach = (3 / hertz).clamp(0.2, length / 2 / _FILTER_RATE)
    taper = (math.pi / 2 * (seconds / reach).clamp(-1, 1)).cos().square()
    taper = (taper / taper.sum(0)).repeat(1, 2)
    angles = 2 * math.pi * hertz * seconds
    filters = torch.cat([angles.cos(), angles.sin()], dim=1) * taper
    return filters - taper * filters.sum(0)
