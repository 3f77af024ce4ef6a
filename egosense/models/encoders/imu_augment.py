"""Random changes to IMU patches that leave the activity the same."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from egosense.models.encoders.imu import CHANNELS, PATCH


@dataclass(frozen=True, slots=True, kw_only=True)
class ImuAugmentation:
    """The largest change of each kind. Zero turns one off."""

    rotation_degrees: float = 30.0
    # Shares: 0.2 is up to a fifth faster or slower, stronger or weaker.
    rate: float = 0.2
    gain: float = 0.25
    # Shares of the window: how far it slides, and how far its middle runs early or late.
    shift: float = 0.1
    warp: float = 0.08
    drop_gyroscope: float = 0.0

    def __call__(self, patches: Tensor, mask: Tensor) -> Tensor:
        """Changes each row of (batch, n, 350) in its own way, by torch's seed. The mask holds."""
        samples = patches.unflatten(-1, (PATCH, CHANNELS)).flatten(1, 2)
        lengths = mask.sum(1).clamp(min=1) * PATCH
        samples = self._retime(samples, lengths)
        accel, gyro, has_gyro = samples.split([3, 3, 1], dim=-1)

        weights = mask.repeat_interleave(PATCH, dim=1).unsqueeze(-1)
        gravity = (accel * weights).sum(1, keepdim=True) / lengths[:, None, None]
        accel = gravity + (accel - gravity) * (1 + self.gain * _spread(samples, 1, 1))
        gyro = gyro * (1 + self.gain * _spread(samples, 1, 1))

        turn = random_rotations(len(samples), self.rotation_degrees).to(samples)
        kept = torch.rand_like(samples[:, :1, :1]) >= self.drop_gyroscope
        changed = torch.cat([accel @ turn, gyro @ turn * kept, has_gyro * kept], dim=-1)
        return (changed * weights).reshape(patches.shape)

    def _retime(self, samples: Tensor, lengths: Tensor) -> Tensor:
        last = (lengths - 1)[:, None]
        share = torch.arange(samples.shape[1], device=samples.device) / last
        source = 0.5 + (share - 0.5) * (1 + self.rate * _spread(samples, 1))
        source = source + self.shift * _spread(samples, 1)
        for bends in (1, 2):
            source = (
                source + self.warp / bends * _spread(samples, 1) * (bends * math.pi * share).sin()
            )
        # Mirrored at both ends, so that no stretch stands still.
        position = (1 - (source % 2 - 1).abs()) * last
        before = position.floor().long()
        after = torch.minimum(before + 1, last)
        rows = torch.arange(len(samples), device=samples.device)[:, None]
        fraction = (position - before).unsqueeze(-1).to(samples.dtype)
        return samples[rows, before].lerp(samples[rows, after], fraction)


def random_rotations(count: int, max_degrees: float) -> Tensor:
    """(count, 3, 3) turns about random axes. From 180 degrees on, every turn is equally likely."""
    if max_degrees >= 180:
        quaternions = functional.normalize(torch.randn(count, 4), dim=-1)
        angles = 2 * quaternions[:, :1].acos()
        axes = quaternions[:, 1:]
    else:
        angles = torch.rand(count, 1) * math.radians(max_degrees)
        axes = torch.randn(count, 3)
    vectors = (functional.normalize(axes, dim=-1) * angles)[:, None].expand(-1, 3, -1)
    return torch.linalg.matrix_exp(torch.linalg.cross(torch.eye(3).expand_as(vectors), vectors))


def _spread(like: Tensor, *shape: int) -> Tensor:
    """Uniform from -1 to 1, drawn anew for each row."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1
