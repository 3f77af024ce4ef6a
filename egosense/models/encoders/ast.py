"""The Audio Spectrogram Transformer, MMG-Ego4D's audio encoder. See `models/backbones.py`."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import ASTConfig, ASTModel

REPOSITORY = "MIT/ast-finetuned-audioset-10-10-0.4593"
# 5.12 s. The published weights expect 10.24 s, half of which would be padding.
FRAMES = 512
# AudioSet's log-mel values.
MEAN, DEVIATION = -4.2677393, 4.5689974
# The class and distillation tokens.
SPECIAL_TOKENS = 2


class Ast(nn.Module):
    """A token each 0.1 s: the mean over its bands. `sizes` go to `ASTConfig` if not pretrained."""

    def __init__(self, *, pretrained: bool, repository: str = REPOSITORY, **sizes: Any) -> None:
        super().__init__()
        self.model = (
            ASTModel.from_pretrained(repository, attn_implementation="eager")
            if pretrained
            else ASTModel(ASTConfig(attn_implementation="eager", **sizes))
        )
        config = self.model.config
        self.identity = f"{repository if pretrained else 'ast/random'}/{FRAMES}"
        self.width = config.hidden_size
        self.inputs = {"spectrogram": "kaldi", "bands": config.num_mel_bins, "pooled_seconds": None}
        self._rows = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
        self._keep_middle_positions((FRAMES - config.patch_size) // config.time_stride + 1)

    def forward(self, mel: Tensor) -> Tensor:
        padded = functional.pad(mel, (0, FRAMES))[..., :FRAMES]
        states = self.model((padded.transpose(1, 2) - MEAN) / (2 * DEVIATION)).last_hidden_state
        return states[:, SPECIAL_TOKENS:].unflatten(1, (self._rows, -1)).mean(1)

    def _keep_middle_positions(self, columns: int) -> None:
        embeddings = self.model.embeddings
        positions = embeddings.position_embeddings.detach()
        grid = positions[:, SPECIAL_TOKENS:].unflatten(1, (self._rows, -1))
        middle = grid.narrow(2, (grid.shape[2] - columns) // 2, columns).flatten(1, 2)
        embeddings.position_embeddings = nn.Parameter(
            torch.cat([positions[:, :SPECIAL_TOKENS], middle], dim=1)
        )
