"""MViT-B 16x4, MMG-Ego4D's video encoder. `models/backbones.py` states the contract."""

import torch
from torch import Tensor, nn
from torchvision.models.video import MViT_V1_B_Weights, mvit_v1_b

FRAMES = 16
# Kinetics-400's pixels, from 0 to 1.
MEAN, DEVIATION = 0.45, 0.225


class Mvit(nn.Module):
    """A token for each pair of frames: the mean of its 7 x 7 places."""

    width = 768

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.identity = f"torchvision/mvit_v1_b/{'kinetics400' if pretrained else 'random'}"
        self.inputs = {"scope": "window", "frames": FRAMES}
        self.model = mvit_v1_b(weights=MViT_V1_B_Weights.KINETICS400_V1 if pretrained else None)
        del self.model.head

    def forward(self, frames: Tensor) -> Tensor:
        pixels = (frames.permute(0, 4, 1, 2, 3).to(torch.float32) / 255 - MEAN) / DEVIATION
        positions = self.model.pos_encoding
        tokens = positions(self.model.conv_proj(pixels).flatten(2).transpose(1, 2))
        grid = (positions.temporal_size, *positions.spatial_size)
        for block in self.model.blocks:
            tokens, grid = block(tokens, grid)
        return self.model.norm(tokens)[:, 1:].unflatten(1, (grid[0], -1)).mean(2)
