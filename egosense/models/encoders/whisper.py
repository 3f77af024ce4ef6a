"""The early layers of Whisper's encoder, which describe sounds better than its last."""

from pathlib import Path

from torch import Tensor, nn
from transformers import WhisperModel

from egosense.models.encoders.pinned import PinnedFile, PinnedWeights

WEIGHTS = PinnedWeights(
    "openai/whisper-base",
    "e37978b90ca9030d5170a5c07aadb050351a65bb",
    (
        PinnedFile(
            "config.json", 1983, "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1"
        ),
        PinnedFile(
            "model.safetensors",
            290_403_936,
            "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        ),
    ),
)
LAYERS = 3


class WhisperSounds(nn.Module):
    """A log-mel spectrogram, (1, bands, frames), to (frames / 2, width), not padded to 30 s."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        encoder = WhisperModel.from_pretrained(folder).encoder.eval()
        self.conv1, self.conv2 = encoder.conv1, encoder.conv2
        self.positions = encoder.embed_positions.weight
        self.layers = encoder.layers[:LAYERS]

    def forward(self, mel: Tensor) -> Tensor:
        steps = nn.functional.gelu(self.conv2(nn.functional.gelu(self.conv1(mel)))).transpose(1, 2)
        steps = steps + self.positions[: steps.shape[1]]
        for layer in self.layers:
            steps = layer(steps, None)
        return steps[0]
