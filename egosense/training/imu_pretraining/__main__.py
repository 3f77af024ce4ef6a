"""`python -m egosense.training.imu_pretraining MANIFEST`: make the pretrained IMU graph."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
import typer
from safetensors.torch import load_model, save_model

from egosense.errors import InputError
from egosense.runtime.recognition.motion import WEIGHTS_FOLDER
from egosense.sensors.files.manifest import ManifestRow, read_manifest
from egosense.training.imu_pretraining.learning import fit_statistics, train_network
from egosense.training.imu_pretraining.network import MotionNetwork
from egosense.training.imu_pretraining.prototypes import LABELS, builtin_prototypes
from egosense.training.imu_pretraining.recordings import read_recordings
from egosense.training.imu_pretraining.spaces import MotionGraph
from egosense.training.imu_pretraining.writing import write_weights

NETWORK_NAME = "network.safetensors"
# Every other split, "test" above all, is never opened.
SPLITS = ("train", "extra")


def pretrain(
    manifest: Annotated[Path, typer.Argument(help="ClassyGlass's recordings.")],
    out: Annotated[Path, typer.Option(help="Where the weights go.")] = WEIGHTS_FOLDER,
    steps: Annotated[int, typer.Option(min=20)] = 3000,
    seed: int = 0,
    reuse: Annotated[
        bool, typer.Option(help="Keep the network in OUT, and make only what follows from it.")
    ] = False,
) -> None:
    """Train the IMU transformer, and write its graph and the built-in motions."""
    rows = _training_rows(read_manifest(manifest))
    if reuse and not (out / NETWORK_NAME).is_file():
        raise InputError(f"{out} has no {NETWORK_NAME} to reuse. Leave out --reuse.")
    out.mkdir(parents=True, exist_ok=True)
    recordings = read_recordings(rows)
    torch.manual_seed(seed)
    statistics = fit_statistics(recordings)
    if reuse:
        network = MotionNetwork(statistics.width)
        load_model(network, out / NETWORK_NAME)
    else:
        network = train_network(recordings, statistics, steps)
        save_model(network, str(out / NETWORK_NAME))
    graph = MotionGraph(statistics, network).eval()
    torch.manual_seed(seed)
    graph.fit(recordings)
    write_weights(graph, builtin_prototypes(graph, recordings), out)


def _training_rows(rows: Sequence[ManifestRow]) -> list[ManifestRow]:
    used = [row for row in rows if row.split in SPLITS]
    if missing := set(LABELS.values()) - {row.label for row in used}:
        raise InputError(
            f"The built-in motions need training rows labelled {', '.join(sorted(missing))}. "
            "Add some to the manifest."
        )
    tested = {row.group for row in rows if row.split == "test"}
    if leaked := next((row for row in used if row.group in tested), None):
        raise InputError(
            f"Row {leaked.row}: {leaked.group!r} is also a test wearer. Keep it to one split."
        )
    return used


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("egosense").setLevel(logging.INFO)
    try:
        typer.run(pretrain)
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
