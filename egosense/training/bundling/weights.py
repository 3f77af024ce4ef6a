"""The PyTorch weights that a bundle keeps, so that training can go on from it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from safetensors import safe_open
from safetensors.torch import save_file

from egosense.models.am3 import Am3
from egosense.runtime.backends.files import verify_files
from egosense.runtime.bundle import Bundle
from egosense.training.config import Config
from egosense.training.stages.checkpoints import Weights

# Named as one of the fusion graph's files, so that it is checked and copied with them.
FILE_NAME = "fusion.safetensors"
AM3 = "am3."


@dataclass(frozen=True, slots=True)
class StoredNetwork:
    """The head has a row for each of the bundle's activities. Encoders are not included."""

    config: Config
    weights: Weights

    @classmethod
    def read(cls, bundle: Bundle) -> "StoredNetwork":
        verify_files(bundle.folder, bundle.manifest.graphs["fusion"])
        with safe_open(bundle.folder / FILE_NAME, "pt") as file:
            config = msgspec.json.decode(file.metadata()["config"], type=Config)
            return cls(config, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118

    def am3(self) -> Am3:
        weights = {k[len(AM3) :]: v for k, v in self.weights.items() if k.startswith(AM3)}
        words_width, width = weights["grounding"].shape
        module = Am3(self.config.am3, words_width=words_width, width=width)
        module.load_state_dict(weights)
        return module.eval()

    def write(self, folder: Path) -> None:
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.weights.items()}
        save_file(
            tensors, folder / FILE_NAME, {"config": msgspec.json.encode(self.config).decode()}
        )
        # The library makes it private, unlike the bundle's other files.
        (folder / FILE_NAME).chmod(folder.stat().st_mode & 0o666)
