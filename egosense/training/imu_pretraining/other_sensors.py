"""A window as another wearer's sensor might have recorded it."""

import math

import torch
from torch import Tensor

from egosense.models.encoders.imu import CHANNELS, PATCH
from egosense.models.encoders.imu_augment import ImuAugmentation
from egosense.runtime.bundle import ImuSpec
from egosense.training.imu_pretraining.levelling import level_samples, mirrored

_SLOW_SHARE = 0.15
_SLOW_HERTZ = (16, 60)
# The largest noise in one reading at 100 Hz: m/s², then rad/s.
_NOISE = (0.03, 0.03, 0.03, 0.005, 0.005, 0.005)
_GYROSCOPE_BIAS = 0.02


def varied_level_windows(windows: Tensor, *, drop_gyroscope: float) -> Tensor:
    """(batch, samples, 7), turned, retimed, scaled, resampled and made noisy, then levelled."""
    count = len(windows)
    vary = ImuAugmentation(
        rotation_degrees=180, rate=0.12, gain=0.25, shift=0, warp=0, drop_gyroscope=drop_gyroscope
    )
    patches = _with_faults(windows).reshape(count, -1, PATCH * CHANNELS)
    samples = vary(patches, torch.ones(patches.shape[:2], dtype=torch.bool)).reshape(windows.shape)
    level = level_samples(samples, ahead=torch.tensor([1.0, 0, 0]).expand(count, 1, 3))
    return torch.where(torch.rand(count, 1, 1) < 0.5, mirrored(level), level)


def _with_faults(windows: Tensor) -> Tensor:
    count, length, _ = windows.shape
    noise = torch.randn(count, length // 2, 6) * (
        torch.rand(count, 1, 1) ** 3 * torch.tensor(_NOISE)
    )
    noise[..., 3:] += (torch.rand(count, 1, 3) * 2 - 1) * _GYROSCOPE_BIAS
    faulty = windows.clone()
    faulty[..., :6] += noise.repeat_interleave(2, dim=1)
    slow = torch.rand(count) < _SLOW_SHARE
    faulty[slow] = _sampled_slowly(faulty[slow])
    return faulty


def _sampled_slowly(windows: Tensor) -> Tensor:
    count, length, _ = windows.shape
    hertz = torch.empty(count, 1).uniform_(*map(math.log, _SLOW_HERTZ)).exp()
    interval = ImuSpec().rate / hertz
    readings = torch.arange(length) / interval
    rows = torch.arange(count)[:, None]
    before, after = (
        windows[rows, ((readings.floor() + offset) * interval).round().long().clamp(max=length - 1)]
        for offset in (0, 1)
    )
    return before.lerp(after, readings.frac().unsqueeze(-1))
