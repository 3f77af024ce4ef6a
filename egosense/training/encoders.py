"""The encoders that a training uses: the starting bundle's, or others that its settings name."""

import logging
import pkgutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import structs

from egosense.errors import InputError
from egosense.models.backbones import AudioBackbone, Backbone, VideoBackbone
from egosense.runtime.backends.spec import Arrays, Backend, Graph
from egosense.runtime.bundle import FROZEN_MODELS, AudioSpec, Bundle, VideoSpec
from egosense.runtime.windows.encoders import Encoders
from egosense.sensors.names import Sensor, Subset
from egosense.training.config import Config, EncoderConfig

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class EncoderChoice:
    # The starting bundle, whose manifest describes the encoders that replace its own.
    bundle: Bundle
    frozen: dict[Sensor, Backbone]
    finetuned: dict[Sensor, Backbone]

    @classmethod
    def of(cls, base: Bundle, config: Config, sensors: Subset) -> "EncoderChoice":
        manifest = base.manifest
        frozen: dict[Sensor, Backbone] = {}
        finetuned: dict[Sensor, Backbone] = {}
        for sensor, settings in config.encoders.items():
            if not settings.encoder or sensor not in sensors:
                continue
            torch.manual_seed(config.seed)
            encoder, chosen = _build(sensor, settings), finetuned if settings.finetune else frozen
            stated = {"identity": encoder.identity, "width": encoder.width, **encoder.inputs}
            if sensor == "audio":
                pooled = None if settings.finetune else stated.get("pooled_seconds")
                # A pooled token is a mean and a deviation.
                stated |= {"pooled_seconds": pooled, "width": encoder.width * (2 if pooled else 1)}
                manifest = structs.replace(manifest, audio=AudioSpec(**stated))
                chosen[sensor] = AudioBackbone(encoder)
                continue
            log.warning(
                "Words cannot be compared with %s's pictures. The built-in activities, and any "
                "that is only named, will not be recognised by sight: teach or train them.",
                settings.encoder,
            )
            words = structs.replace(manifest.words, matches_video=False)
            manifest = structs.replace(manifest, video=VideoSpec(**stated), words=words)
            chosen[sensor] = VideoBackbone(encoder, size=manifest.video.size)
        if config.data.every_frame:
            video = structs.replace(manifest.video, every_frame=True)
            manifest = structs.replace(manifest, video=video)
        return cls(replace(base, manifest=manifest), frozen, finetuned)

    def open(self, backend: Backend, device: torch.device) -> Encoders:
        encoders = Encoders(self.bundle, backend)
        for sensor, backbone in self.frozen.items():
            encoders.graphs[sensor] = _TorchGraph(backbone, device)
        for sensor in self.finetuned:
            encoders.graphs[sensor] = _Unencoded()
        return encoders


def without_training(bundle: Bundle) -> Bundle:
    """Only its encoders, beside which the packaged IMU network runs."""
    graphs = {k: graph for k, graph in bundle.manifest.graphs.items() if k in FROZEN_MODELS}
    manifest = structs.replace(bundle.manifest, graphs=graphs, shared=None, activities=())
    return replace(bundle, manifest=manifest)


def _build(sensor: Sensor, settings: EncoderConfig) -> Any:
    name, path = settings.encoder, Path(settings.encoder).expanduser()
    try:
        if ":" in name and not path.is_dir():
            # Last, so that a file in the working folder cannot take a library's place.
            sys.path.append(str(Path.cwd()))
            return pkgutil.resolve_name(name)(**settings.options)
        from egosense.models.encoders.hub import hub_sounds, hub_video

        build: Any = hub_video if sensor == "video" else hub_sounds
        return build(str(path) if path.is_dir() else name, **settings.options)
    except (ImportError, AttributeError, TypeError, ValueError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot build the encoder {name} ({cause}). Give a model's id on the Hugging Face "
            'Hub, its folder, or "module:Class" for a module in this folder or on PYTHONPATH. '
            'The paper preset needs `pip install ".[paper]"`.'
        ) from error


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
