"""Picture, video and sound models from the Hugging Face Hub or a folder, by name."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoModel, ImageProcessingMixin, logging

from egosense.models.backbones import weights_digest
from egosense.models.encoders.ast import Ast
from egosense.models.encoders.whisper import WhisperSounds

logging.disable_progress_bar()

VIDEO_MODELS = ("vjepa2", "videomae", "timesformer", "vivit")
# A window has 20 frames at most. A model that was trained on longer clips takes this many.
USUAL_FRAMES = 16


class HubPictures(nn.Module):
    """A token for each frame: the model's pooled output, as a unit vector."""

    def __init__(self, name: str, size: int | None = None) -> None:
        super().__init__()
        self._pixels, (model, missing) = _Preprocessing(name), _load(name)
        self.tower = getattr(model, "vision_model", model).eval()
        if self.tower.main_input_name != "pixel_values":
            raise ValueError("it is not a picture model")
        # A classifier's checkpoint has no weights for the pooler, which would then be random.
        self._has_pooler = not any("pooler" in key for key in missing)
        size = size or self._pixels.size
        self.inputs = {"size": size}
        self.width = self(torch.zeros(1, 1, size, size, 3, dtype=torch.uint8)).shape[-1]
        self.identity = f"{model.config.model_type}@{weights_digest(self.tower)}/rgb{size}"

    def forward(self, frames: Tensor) -> Tensor:
        output = self.tower(self._pixels(frames).flatten(0, 1))
        pooled = output.get("pooler_output") if self._has_pooler else None
        pooled = output.last_hidden_state.mean(1) if pooled is None else pooled.flatten(1)
        return functional.normalize(pooled, dim=-1).unflatten(0, frames.shape[:2])


class HubVideo(nn.Module):
    """It sees a window's frames together. A token is one step in time: the mean of its patches."""

    def __init__(self, name: str, size: int | None = None, frames: int | None = None) -> None:
        super().__init__()
        self._pixels, (model, _) = _Preprocessing(name), _load(name)
        config, kind = model.config, model.config.model_type
        # V-JEPA 2's predictor serves only its pretraining.
        self.tower = (model.encoder if kind == "vjepa2" else model).eval()
        if kind == "vjepa2":
            # Its rotary positions take any number of frames, but only its own grid of patches.
            fixed = {"size": config.crop_size}
        else:
            fixed = {"size": config.image_size, "frames": config.num_frames}
        shape = {
            "size": size or fixed["size"],
            "frames": frames or fixed.get("frames", USUAL_FRAMES),
        }
        if shape | fixed != shape:
            raise ValueError(f"its options can only be {fixed}")
        # TimeSformer has no tubelets, and lists each patch's frames together.
        self._is_by_patch = kind == "timesformer"
        tubelet = getattr(config, "tubelet_size", 1)
        depth, side = (tubelet, config.patch_size) if isinstance(tubelet, int) else tubelet[:2]
        if shape["frames"] < 1 or shape["frames"] % depth:
            raise ValueError(f"its frames must be a multiple of {depth}")
        self._steps, self._patches = shape["frames"] // depth, (shape["size"] // side) ** 2
        self.inputs, self.width = {"scope": "window", **shape}, config.hidden_size
        self.identity = f"{kind}@{weights_digest(self.tower)}/{shape['frames']}xrgb{shape['size']}"

    def forward(self, frames: Tensor) -> Tensor:
        # Any class token comes first.
        tokens = self.tower(self._pixels(frames)).last_hidden_state
        tokens = tokens[:, -self._steps * self._patches :]
        if self._is_by_patch:
            steps = tokens.unflatten(1, (self._patches, self._steps)).mean(1)
        else:
            steps = tokens.unflatten(1, (self._steps, self._patches)).mean(2)
        return functional.normalize(steps, dim=-1)


def hub_video(name: str, **options: int) -> nn.Module:
    config = AutoConfig.from_pretrained(name)
    if config.model_type in VIDEO_MODELS:
        return HubVideo(name, **options)
    if hasattr(getattr(config, "vision_config", config), "num_frames"):
        raise ValueError(
            f"it is a {config.model_type} model, and video models by name must be one of "
            + ", ".join(VIDEO_MODELS)
        )
    return HubPictures(name, **options)


class _Preprocessing:
    """From RGB bytes, (batch, frames, size, size, 3), to a model's pixels, with channels first."""

    def __init__(self, name: str) -> None:
        for file in ("video_preprocessor_config.json", "preprocessor_config.json"):
            with suppress(OSError):
                stated, _ = ImageProcessingMixin.get_image_processor_dict(
                    name, image_processor_filename=file
                )
                if "image_mean" in stated:
                    break
        else:
            raise ValueError("it has no preprocessor_config.json for pictures")
        self._mean, self._deviation = stated["image_mean"], stated["image_std"]
        self._scale = stated.get("rescale_factor", 1 / 255)
        # ViViT's processor centres the bytes before it normalises them.
        self._offset = float(stated.get("offset", False))
        sizes = stated.get("crop_size") or stated.get("size", 224)
        self.size = min(sizes.values()) if isinstance(sizes, dict) else sizes

    def __call__(self, frames: Tensor) -> Tensor:
        pixels = frames.to(torch.float32) * self._scale - self._offset
        pixels = (pixels - pixels.new_tensor(self._mean)) / pixels.new_tensor(self._deviation)
        return pixels.permute(0, 1, 4, 2, 3)


def _load(name: str) -> tuple[Any, list[str]]:
    """The model, and the weights that its checkpoint lacks."""
    model, loading = AutoModel.from_pretrained(
        name, attn_implementation="eager", dtype=torch.float32, output_loading_info=True
    )
    return model, loading["missing_keys"]


class HubWhisper(WhisperSounds):
    def __init__(self, name: str, layers: int | None = None) -> None:
        super().__init__(name, layers)
        self.width = self.conv2.out_channels
        self.inputs = {"bands": self.conv1.in_channels, "pooled_seconds": 0.5}
        self.identity = f"whisper@{weights_digest(self)}/0.5s"

    def forward(self, mel: Tensor) -> Tensor:
        return self.steps(mel)


def hub_sounds(name: str, **options: int) -> nn.Module:
    kind = AutoConfig.from_pretrained(name).model_type
    if kind == "whisper":
        return HubWhisper(name, **options)
    if kind == "audio-spectrogram-transformer":
        return Ast(pretrained=True, repository=name)
    raise ValueError(f"it is a {kind} model, and sound models by name must be Whisper or AST")
