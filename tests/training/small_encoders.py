"""Encoders as a user would add them."""

import torch
from torch import nn


class MeanColour(nn.Module):
    """A token for each frame."""

    identity = "test/mean-colour"
    width = 6

    def __init__(self):
        super().__init__()
        self.inputs = {"size": 16}
        self.project = nn.Linear(3, self.width)

    def forward(self, frames):
        return self.project(frames.to(torch.float32).mean((2, 3)) / 64 - 2)


class PairedFrames(MeanColour):
    """Like MViT, it takes a whole window and returns a token for each two frames."""

    def __init__(self):
        super().__init__()
        self.inputs |= {"scope": "window", "frames": 4}

    def forward(self, frames):
        return super().forward(frames).unflatten(1, (2, 2)).mean(2)
