"""Turning a window into the frame of gravity, so that the mounting no longer shows."""

import torch
from torch import Tensor


def unit(vectors: Tensor) -> Tensor:
    return vectors * vectors.square().sum(-1, keepdim=True).clamp(min=1e-20).rsqrt()


def level_samples(samples: Tensor, ahead: Tensor | None = None) -> Tensor:
    """(batch, samples, 7) with each sensor's axes as up, ahead and aside, and gravity removed.

    Gravity does not say which way is ahead. Unless `ahead` gives it, (batch, 1, 3), it is where
    the strongest level acceleration points, which turns with the sensor and so hides the turn.
    """
    accel, gyro, has_gyro = samples.split([3, 3, 1], dim=-1)
    gravity = accel.mean(1, keepdim=True)
    up, moving = unit(gravity), accel - gravity
    if ahead is None:
        sway = _level_part(moving, up)
        ahead = (sway * sway.square().sum(-1, keepdim=True)).mean(1, keepdim=True)
        # With no sway at all, any direction will do.
        ahead = ahead * 1e6 + samples.new_tensor([2.7e-6, 5.3e-6, 8e-6])
    ahead = unit(_level_part(ahead, up))
    axes = torch.cat([up, ahead, torch.linalg.cross(up, ahead)], dim=1).mT
    return torch.cat([moving @ axes, gyro @ axes, has_gyro], dim=-1)


def _level_part(vectors: Tensor, up: Tensor) -> Tensor:
    return vectors - (vectors * up).sum(-1, keepdim=True) * up


def mirrored(level: Tensor) -> Tensor:
    """The same motion with left and right swapped. Turning changes sign where moving does not."""
    return level * level.new_tensor([1, 1, -1, -1, -1, 1, 1])


def turned_about(level: Tensor) -> Tensor:
    """The same motion, facing the other way."""
    return level * level.new_tensor([1, -1, -1, 1, -1, -1, 1])
