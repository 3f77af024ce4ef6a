"""`python -m tools.imu_pretraining DATA`: make the pretrained IMU graph."""

import logging
import math
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import msgspec
import torch
import typer
from msgspec import structs
from safetensors.torch import load_model, save
from torch import Tensor

from egosense.errors import InputError
from egosense.runtime.backends.files import copy_graph
from egosense.runtime.backends.spec import BATCH, Axis
from egosense.runtime.bundle import ImuSpec
from egosense.runtime.embedding.motion import (
    INDEX_NAME,
    MAX_PATCHES,
    MOST_ROWS,
    SPACES,
    WEIGHTS_FOLDER,
    MotionWeights,
)
from egosense.sensors.chunks import GRAVITY
from egosense.training.export.graphs import export_graph
from tools.imu_pretraining.learning import class_names, train_network
from tools.imu_pretraining.network import MotionNetwork
from tools.imu_pretraining.recordings import read_recordings, set_aside
from tools.imu_pretraining.spaces import MotionGraph

NETWORK_NAME = "network.safetensors"


def write_weights(graph: MotionGraph, folder: Path) -> None:
    """The folder is touched only once the graph has passed its checks."""
    windows = [
        _made_up_window(MAX_PATCHES, size=1),
        _made_up_window(MAX_PATCHES, size=0.01),
        _made_up_window(7, size=3, has_gyro=False),
        _made_up_window(1, size=1),
    ]
    inputs, *checks = ({"patches": each} for each in [torch.cat(windows[:2]), *windows[2:]])
    rows, patches = Axis(BATCH, 1, 1, MOST_ROWS), Axis("patches", 1, MAX_PATCHES, MAX_PATCHES)
    dynamic = {"patches": {0: rows, 1: patches}}
    outputs = (*SPACES, "activities")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        spec = export_graph(
            graph, scratch, "motion", inputs=inputs, outputs=outputs, dynamic=dynamic, checks=checks
        )
        copy_graph(spec, scratch, folder)
    (folder / NETWORK_NAME).write_bytes(save(graph.network.state_dict()))
    weights = MotionWeights(structs.replace(spec, cpu_only=True), tuple(graph.naming.names))
    (folder / INDEX_NAME).write_bytes(msgspec.json.encode(weights) + b"\n")


def _made_up_window(patches: int, *, size: float, has_gyro: bool = True) -> Tensor:
    """Reference inputs ship with the graph, so they are waves and not someone's recording."""
    imu, random = ImuSpec(), torch.Generator().manual_seed(patches)
    seconds = torch.arange(patches * imu.patch)[:, None, None] / imu.rate
    hertz, phase = torch.rand(2, 6, 8, generator=random)
    waves = size * (2 * math.pi * (12 * hertz**2 * seconds + phase)).sin().mean(-1)
    accel = 3 * waves[:, :3] + GRAVITY * torch.tensor([0.6, 0.0, 0.8])
    gyro = torch.cat([waves[:, 3:], torch.ones_like(waves[:, :1])], dim=1) * has_gyro
    return torch.cat([accel, gyro], dim=1).reshape(1, patches, imu.width)


def pretrain(
    data: Annotated[
        Path, typer.Argument(help="Holds wrist, pocket, sports and glasses, each with a manifest.")
    ],
    out: Annotated[Path, typer.Option(help="Where the weights go.")] = WEIGHTS_FOLDER,
    steps: Annotated[int, typer.Option(min=20)] = 12_000,
    seed: int = 0,
    reuse: Annotated[
        bool, typer.Option(help="Keep the network in OUT, and make only what follows from it.")
    ] = False,
) -> None:
    """Train the IMU network, and write its graph with the built-in motions."""
    if reuse and not (out / NETWORK_NAME).is_file():
        raise InputError(f"{out} has no {NETWORK_NAME} to reuse. Leave out --reuse.")
    learning, calibrating = set_aside(read_recordings(data))
    out.mkdir(parents=True, exist_ok=True)
    classes = class_names(learning)
    torch.manual_seed(seed)
    if reuse:
        network = MotionNetwork(len(classes))
        load_model(network, out / NETWORK_NAME)
    else:
        network = train_network(learning, classes, steps)
    graph = MotionGraph(network, classes).eval()
    graph.fit(learning)
    graph.calibrate(calibrating)
    write_weights(graph, out)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    for name in ("egosense", "tools"):
        logging.getLogger(name).setLevel(logging.INFO)
    try:
        typer.run(pretrain)
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
