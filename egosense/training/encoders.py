"""The encoders that a training uses: the starting bundle's, or others that its settings name."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import structs
from torch import Tensor, nn

from egosense.errors import InputError
from egosense.models.backbones import AudioBackbone, Backbone, VideoBackbone
from egosense.runtime.backends.spec import BATCH, Arrays, Axis, Backend, Graph, GraphSpec
from egosense.runtime.bundle import AudioSpec, Bundle, Manifest, VideoSpec
from egosense.runtime.windows.encoders import Encoders
from egosense.sensors.names import SENSORS, Sensor
from egosense.training.config import Config, EncoderConfig
from egosense.training.export.graphs import export_graph


@dataclass(frozen=True, slots=True)
class EncoderChoice:
    base: Bundle
    # The base's, with the encoders that replace its own.
    manifest: Manifest
    frozen: dict[Sensor, Backbone]
    finetuned: dict[Sensor, Backbone]

    @classmethod
    def of(
        cls, base: Bundle, config: Config, sensors: tuple[Sensor, ...], *, every_frame: bool
    ) -> "EncoderChoice":
        manifest = base.manifest
        frozen: dict[Sensor, Backbone] = {}
        finetuned: dict[Sensor, Backbone] = {}
        for sensor, settings in config.encoders.items():
            if settings.encoder and sensor in sensors:
                torch.manual_seed(config.seed)
                manifest, backbone = _replace_encoder(manifest, sensor, settings)
                (finetuned if settings.finetune else frozen)[sensor] = backbone
        if every_frame:
            video = structs.replace(manifest.video, every_frame=True)
            manifest = structs.replace(manifest, video=video)
        return cls(base, manifest, frozen, finetuned)

    @property
    def features(self) -> dict[Sensor, int]:
        """The width of each encoder's tokens."""
        return {sensor: getattr(self.manifest, sensor).width for sensor in SENSORS}

    @property
    def widths(self) -> dict[Sensor, int]:
        """The width of what is read from a recording: for fine-tuning, an encoder's input."""
        raw = {"video": 3 * self.manifest.video.size**2, "audio": self.manifest.audio.bands}
        return self.features | {sensor: raw[sensor] for sensor in self.finetuned}

    def open(self, backend: Backend, device: torch.device) -> Encoders:
        encoders = Encoders(Bundle(self.base.folder, self.manifest), backend)
        for sensor, backbone in self.frozen.items():
            encoders.graphs[sensor] = _TorchGraph(backbone, device)
        for sensor in self.finetuned:
            encoders.graphs[sensor] = _Unencoded()
        return encoders


def export_encoder(backbone: Backbone, manifest: Manifest, folder: Path) -> GraphSpec:
    generator = torch.Generator().manual_seed(0)
    module = _AsGraph(backbone).cpu()
    if isinstance(backbone, AudioBackbone):
        mel = torch.randn(1, manifest.audio.bands, 500, generator=generator)
        return export_graph(
            module,
            folder,
            "audio",
            inputs={"mel": mel},
            outputs=["tokens"],
            dynamic={"mel": {2: Axis("frames", least=2, usual=500, most=3000)}},
            checks=[{"mel": mel[..., :100]}],
        )
    video = manifest.video
    shape = (video.frames, video.size, video.size, 3)
    frames = torch.randint(256, shape, dtype=torch.uint8, generator=generator)
    any_count = {"frames": {0: Axis(BATCH, least=1, usual=1, most=16)}}
    return export_graph(
        module,
        folder,
        "video",
        inputs={"frames": frames},
        outputs=["tokens"],
        dynamic=any_count if video.scope == "frame" else None,
    )


def _replace_encoder(
    manifest: Manifest, sensor: Sensor, settings: EncoderConfig
) -> tuple[Manifest, Backbone]:
    encoder = _build(settings)
    stated = {"identity": encoder.identity, "width": encoder.width, **encoder.inputs}
    if sensor == "audio":
        defaults: dict[str, Any] = {"pooled_seconds": None}
        audio = AudioSpec(**defaults | stated)
        return structs.replace(manifest, audio=audio), AudioBackbone(encoder)
    video, words = VideoSpec(**stated), structs.replace(manifest.words, matches_video=False)
    backbone = VideoBackbone(encoder, size=video.size)
    return structs.replace(manifest, video=video, words=words), backbone


def _build(settings: EncoderConfig) -> Any:
    try:
        return pkgutil.resolve_name(settings.encoder)(**settings.options)
    except (ImportError, AttributeError, TypeError, ValueError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot build the encoder {settings.encoder} ({cause}). Check its name and options. "
            'The paper preset needs `pip install ".[paper]"`, and the network for its weights.'
        ) from error


class _AsGraph(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, inputs: Tensor) -> Tensor:
        return self.backbone.graph(inputs)


class _TorchGraph(Graph):
    description = "PyTorch"

    def __init__(self, backbone: Backbone, device: torch.device) -> None:
        self._backbone = backbone.eval().to(device)
        self._device = device

    @torch.no_grad()
    def run(self, inputs: Arrays) -> dict[str, np.ndarray]:
        (given,) = inputs.values()
        tokens = self._backbone.graph(torch.from_numpy(given).to(self._device))
        return {"tokens": tokens.cpu().numpy()}


class _Unencoded(Graph):
    """Hands an encoder's input on as tokens, so that fine-tuning shares the preprocessing."""

    description = "not encoded"

    def run(self, inputs: Arrays) -> dict[str, np.ndarray]:
        if "mel" in inputs:
            return {"tokens": inputs["mel"][0].T}
        return {"tokens": inputs["frames"].reshape(len(inputs["frames"]), -1)}
