"""The folder that egosense ships: the graph, its reference outputs and the built-in motions."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import onnx
import torch
from msgspec import structs
from torch import Tensor

from egosense.runtime.backends.files import copy_graph
from egosense.runtime.backends.spec import Axis
from egosense.runtime.bundle import BundledActivity, ImuSpec
from egosense.runtime.recognition.motion import INDEX_NAME, MAX_PATCHES, SPACES, MotionWeights
from egosense.sensors.chunks import GRAVITY
from egosense.training.export.graphs import export_graph, reference_cases, seal_graph
from egosense.training.imu_pretraining.spaces import MotionGraph

_NAME = "motion"


def write_weights(graph: MotionGraph, activities: Sequence[BundledActivity], folder: Path) -> None:
    """The folder is touched only once the graph has passed its checks."""
    windows = [
        _made_up_window(MAX_PATCHES, size=1),
        _made_up_window(MAX_PATCHES, size=0.01),
        _made_up_window(7, size=3, has_gyro=False),
        _made_up_window(1, size=1),
    ]
    inputs = [{"patches": window} for window in windows]
    dynamic = {"patches": {1: Axis("patches", 1, MAX_PATCHES, MAX_PATCHES)}}
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        traced, bare = Path(first), Path(second)
        spec = export_graph(graph, traced, _NAME, inputs=inputs[0], outputs=SPACES, dynamic=dynamic)
        _save_bare(traced / spec.file, bare / spec.file)
        spec = seal_graph(bare, _NAME, reference_cases(graph, inputs, SPACES), dynamic)
        folder.mkdir(parents=True, exist_ok=True)
        copy_graph(spec, bare, folder)
    weights = MotionWeights(structs.replace(spec, cpu_only=True), tuple(activities))
    (folder / INDEX_NAME).write_bytes(msgspec.json.encode(weights) + b"\n")


def _save_bare(source: Path, target: Path) -> None:
    """One file, without the exporter's stack traces, which name the trainer's own folders."""
    model = onnx.load(source)
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    onnx.save(model, target)


def _made_up_window(patches: int, *, size: float, has_gyro: bool = True) -> Tensor:
    """Reference inputs ship with the graph, so they are waves and not someone's recording."""
    imu, random = ImuSpec(), torch.Generator().manual_seed(patches)
    seconds = torch.arange(patches * imu.patch)[:, None, None] / imu.rate
    hertz, phase = torch.rand(2, 6, 8, generator=random)
    waves = size * (2 * math.pi * (12 * hertz**2 * seconds + phase)).sin().mean(-1)
    accel = 3 * waves[:, :3] + GRAVITY * torch.tensor([0.6, 0.0, 0.8])
    gyro = torch.cat([waves[:, 3:], torch.ones_like(waves[:, :1])], dim=1) * has_gyro
    return torch.cat([accel, gyro], dim=1).reshape(1, patches, imu.width)
