"""SmoothQuant: moves the outliers of a few activation channels into the weights.

Eight bits cannot hold those channels and the rest at one scale: unsmoothed, SigLIP2's vectors
fall to a cosine of 0.77. The smoothed block computes the same function as the original.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from egosense.sensors.chunks import Floats
from egosense.training.export.weights import Block, Dense, Norm, SourceBlock

# How much of a channel's range moves into the weights.
ALPHA = 0.5


@dataclass(slots=True)
class ChannelRange:
    """A forward pre-hook that keeps the extremes of each input channel."""

    low: Floats | float = np.inf
    high: Floats | float = -np.inf

    def __call__(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        rows = inputs[0].flatten(0, -2).numpy()
        self.low = np.minimum(self.low, rows.min(axis=0))
        self.high = np.maximum(self.high, rows.max(axis=0))


def smoothed(sources: Sequence[SourceBlock], calibrate: Callable[[], object]) -> list[Block]:
    """`calibrate` runs the source network on typical inputs."""
    watched = [(s.attention.q_proj, s.attention.out_proj, s.expand) for s in sources]
    ranges = {layer: ChannelRange() for layers in watched for layer in layers}
    hooks = [layer.register_forward_pre_hook(seen) for layer, seen in ranges.items()]
    with torch.no_grad():
        calibrate()
    for hook in hooks:
        hook.remove()
    return [
        smooth_block(source.weights(), *(ranges[layer] for layer in layers))
        for source, layers in zip(sources, watched, strict=True)
    ]


def smooth_block(
    block: Block, into_qkv: ChannelRange, into_out: ChannelRange, into_mlp: ChannelRange
) -> Block:
    attention_norm, qkv = _fold_into_norm(block.attention_norm, block.qkv, into_qkv)
    mlp_norm, expand = _fold_into_norm(block.mlp_norm, block.expand, into_mlp)
    # Attention averages the values, so a shift and scale of V passes through it unchanged.
    shift, scale, attention_out = _absorb(block.attention_out, into_out)
    shift = np.pad(shift, (2 * len(shift), 0))
    scale = np.pad(scale, (2 * len(scale), 0), constant_values=1)
    return replace(
        block,
        attention_norm=attention_norm,
        qkv=Dense(qkv.weight / scale, (qkv.bias - shift) / scale),
        attention_out=attention_out,
        mlp_norm=mlp_norm,
        expand=expand,
    )


def _fold_into_norm(norm: Norm, dense: Dense, seen: ChannelRange) -> tuple[Norm, Dense]:
    shift, scale, dense = _absorb(dense, seen)
    return Norm(norm.gain / scale, (norm.bias - shift) / scale, norm.epsilon), dense


def _absorb(dense: Dense, seen: ChannelRange) -> tuple[Floats, Floats, Dense]:
    """A shift and scale, and the layer that takes `(x - shift) / scale` in place of `x`."""
    shift = np.asarray((seen.high + seen.low) / 2)
    reach = np.maximum((seen.high - seen.low) / 2, 1e-5)
    weight_reach = np.maximum(np.abs(dense.weight).max(axis=1), 1e-5)
    scale = reach**ALPHA / weight_reach ** (1 - ALPHA)
    return shift, scale, Dense(dense.weight * scale[:, None], dense.bias + shift @ dense.weight)
