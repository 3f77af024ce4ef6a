"""Puts a finished training into a folder, and reads its weights back."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from msgspec import structs
from safetensors import safe_open
from safetensors.torch import save

from egosense.models.backbones import weights_digest
from egosense.models.network import Network
from egosense.runtime.backends.choose import open_backend
from egosense.runtime.backends.files import copy_graph, verify_files
from egosense.runtime.bundle import FORMAT_VERSION, Bundle, PlattScale, SharedSpec
from egosense.runtime.bundle_writer import is_in_cache
from egosense.runtime.embedding.calibration import (
    ARRAYS_NAME,
    Calibration,
    read_arrays,
    write_arrays,
)
from egosense.runtime.embedding.motion import packaged_graph
from egosense.runtime.embedding.spaces import Spaces, summarise_video
from egosense.runtime.embedding.summaries import SUMMARIES
from egosense.runtime.scoring.vectors import SENSOR_OF, Vectors
from egosense.runtime.sounds.encoder import mean_and_deviation
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.tokens import Tokens, WindowTokens
from egosense.sensors.chunks import Floats
from egosense.sensors.names import SENSORS, Sensor, Subset, subset_name, subsets
from egosense.training.bundling.calibration import Trust
from egosense.training.bundling.familiar import familiar_input
from egosense.training.bundling.graphs import export_am3, export_encoder, export_fusion
from egosense.training.bundling.prototypes import trained_classes
from egosense.training.data.extraction import WINDOW_SECONDS
from egosense.training.data.loader import collate
from egosense.training.encoders import EncoderChoice
from egosense.training.stages.loop import Weights
from egosense.training.stages.trainer import Trainer
from egosense.training.stages.words import WordsModel

# Named as one of the fusion graph's files, so that it is checked and copied with them.
WEIGHTS_NAME = "fusion.safetensors"
# More than any of the encoders gives for a window. The runtime would thin a longer sequence.
SEQUENCE_SLOTS = 64
CENTRING_WINDOWS = 512


@dataclass(frozen=True, slots=True)
class TrainingResult:
    trainer: Trainer
    network: Network
    words: WordsModel
    # The sensors that saw labels: none, after alignment alone.
    labelled: Subset
    trust: dict[Subset, Trust]
    class_lines: dict[Subset, PlattScale]


def write_bundle(result: TrainingResult, choice: EncoderChoice, folder: Path) -> None:
    network, base, manifest = result.network, choice.bundle, choice.bundle.manifest
    arrays, graphs = read_arrays(base.folder / ARRAYS_NAME), {}
    tuned: dict[Any, Any] = dict(network.backbones.items())
    for sensor, backbone in (choice.frozen | tuned).items():
        if sensor in tuned:
            identity = f"{base.encoder(sensor).identity}/tuned-{weights_digest(backbone)}"
            spec = structs.replace(base.encoder(sensor), identity=identity)
            manifest = structs.replace(manifest, **{sensor: spec})
        graphs[str(sensor)] = export_encoder(backbone, manifest, folder)
        # The old encoder's arrays no longer apply. Each is named after the space that it is for.
        arrays = {k: v for k, v in arrays.items() if SENSOR_OF.get(k.partition("_")[0]) != sensor}
        arrays[f"{sensor}_centre"] = _centre(result, choice, sensor)
    # YAMNet is installed apart from any bundle, and its arrays ship with egosense.
    write_arrays(folder / ARRAYS_NAME, {k: v for k, v in arrays.items() if "yamnet" not in k})

    weights = {k: v for k, v in network.state_dict().items() if not k.startswith("backbones.")}
    weights |= result.words.am3.state_dict(prefix="am3.")
    settings = {"config": msgspec.json.encode(result.trainer.config).decode()}
    content = save({name: tensor.cpu().contiguous() for name, tensor in weights.items()}, settings)
    (folder / WEIGHTS_NAME).write_bytes(content)
    shared = _shared_spec(result, manifest.shared)
    graphs["fusion"] = export_fusion(network, shared, folder)
    graphs["am3"] = export_am3(
        result.words, folder, learned=bool(result.trainer.steps.get("words"))
    )

    # The default bundle's large models can be made again from their identities, so are not copied.
    copied = (
        {} if is_in_cache(base.folder) else {name: base.locate(name) for name in manifest.graphs}
    )
    for name, (source, graph) in ({"motion": packaged_graph()} | copied).items():
        if name not in graphs:
            copy_graph(graph, source, folder)
            graphs[name] = graph
    changes = {"format": FORMAT_VERSION, "graphs": graphs, "shared": shared, "activities": ()}
    bundle = Bundle(folder, structs.replace(manifest, **changes))
    data, earlier = result.trainer.data, manifest.shared.familiar if manifest.shared else {}
    with closing(open_backend("onnxruntime", threads=1)) as backend:
        spaces = Spaces(Encoders(bundle, backend), Calibration.of(bundle))

        def embed(tokens: WindowTokens) -> Vectors:
            return spaces.embed(_encoded(network, tokens))

        activities = trained_classes(data.classes, data.fit.only(result.labelled), embed)
        unlabelled = (sensor for sensor in network.sensors if sensor not in result.labelled)
        familiar = familiar_input(data.fit, unlabelled, embed, earlier)
    changes = {"activities": activities, "shared": structs.replace(shared, familiar=familiar)}
    Bundle(folder, structs.replace(bundle.manifest, **changes)).write_manifest()


def read_weights(bundle: Bundle) -> tuple[dict[str, Any], Weights]:
    """Its training's settings, and its weights. The head has a row for each of its activities."""
    verify_files(bundle.folder, bundle.manifest.graphs["fusion"])
    with safe_open(bundle.folder / WEIGHTS_NAME, "pt") as file:
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return msgspec.json.decode(file.metadata()["config"]), weights


def _shared_spec(result: TrainingResult, earlier: SharedSpec | None) -> SharedSpec:
    network, trainer = result.network, result.trainer
    # A set of sensors that this training could not measure keeps the starting bundle's line.
    trust, class_lines = dict(earlier.trust) if earlier else {}, {}
    for subset in subsets(SENSORS):
        # A sensor that the network never saw changes nothing by being on.
        name, seen = subset_name(subset), tuple(s for s in subset if s in network.sensors)
        if measured := result.trust.get(seen):
            trust.pop(name, None)
            trust |= {name: measured.line} if measured.believed else {}
        if seen in result.class_lines:
            class_lines[name] = {"shared": result.class_lines[seen]}
    return SharedSpec(
        width=trainer.config.fusion.width,
        slots={name: 1 if name in SUMMARIES else SEQUENCE_SLOTS for name in network.branches},
        widths={name: trainer.token_width(name) for name in network.branches},
        seconds=WINDOW_SECONDS,
        labelled=result.labelled,
        trust=trust,
        class_lines=class_lines,
    )


def _centre(result: TrainingResult, choice: EncoderChoice, sensor: Sensor) -> Floats:
    """A new encoder's mean, on which its space is centred."""
    windows = result.trainer.data.fit.only([sensor]).at_most(CENTRING_WINDOWS).windows()
    parts = (_encoded(result.network, window.tokens)[sensor] for window in windows)
    if sensor == "video":
        return np.mean([summarise_video(part) for part in parts], axis=0)
    is_pooled = bool(choice.bundle.manifest.audio.pooled_seconds)
    return np.mean([mean_and_deviation(part.values, is_pooled) for part in parts], axis=0)


@torch.no_grad()
def _encoded(network: Network, tokens: WindowTokens) -> WindowTokens:
    """As the bundle will make them. A sample holds a fine-tuned encoder's input, not its output."""
    encoded = dict(tokens)
    for sensor, part in tokens.items():
        if sensor in network.backbones:
            raw = collate([{sensor: part}], {sensor: part.values.shape[1]})[sensor]
            values, times, _ = network.backbones[sensor](raw)
            encoded[sensor] = Tokens(times[0].numpy(), values[0].numpy())
    return encoded
