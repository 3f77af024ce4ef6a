"""SigLIP2: pictures and words in one space."""

from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import SiglipTextModel, SiglipVisionModel

from egosense.models.encoders.pinned import PinnedFile, PinnedWeights

WEIGHTS = PinnedWeights(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    (
        PinnedFile(
            "config.json", 253, "fe8b5fe6d5734360678fd71c11c21e1ea3364bd8598d34295d9206335973ffd7"
        ),
        PinnedFile(
            "tokenizer.model",
            4_241_003,
            "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
        ),
        PinnedFile(
            "model.safetensors",
            1_500_800_904,
            "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        ),
    ),
)


class SiglipFrames(nn.Module):
    """RGB bytes, (n, size, size, 3), to unit vectors."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tower = SiglipVisionModel.from_pretrained(folder).eval()

    def forward(self, frames: Tensor) -> Tensor:
        pixels = frames.permute(0, 3, 1, 2).to(torch.float32) / 127.5 - 1
        return nn.functional.normalize(self.tower(pixels).pooler_output, dim=-1)


class SiglipWords(nn.Module):
    """Token ids, padded to 64 and unmasked as in SigLIP's training, to unit vectors."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tower = SiglipTextModel.from_pretrained(folder).eval()

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.normalize(self.tower(ids).pooler_output, dim=-1)
