"""`train`: make a bundle from labelled recordings."""

from pathlib import Path
from typing import Annotated

import typer

from egosense.cli import options, source_options, training_options

app = typer.Typer()


@app.command()
def train(
    manifest: training_options.Manifest,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    config: training_options.ConfigChoice = None,
    sensors: Annotated[
        str | None, typer.Option(metavar="video,audio,imu", help="The sensors that see labels.")
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Start from this one, such as `align`'s.")
    ] = None,
    limit: training_options.Limit = None,
    seed: training_options.Seed = None,
    backend: options.BackendOption = options.BackendName.auto,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
) -> None:
    """Learn the classes of a manifest's "train" split. A stopped run resumes."""
    from egosense.sensors.files.options import SourceOptions

    request = training_options.build_request(
        bundle=bundle,
        config=config,
        sensors=sensors,
        backend=backend,
        reading=SourceOptions(imu_rate=imu_rate, imu_units=imu_units, imu_columns=imu_columns),
        limit=limit,
        seed=seed,
        stock_by_default=True,
    )
    from egosense.training.train import train as train_bundle

    if trained := train_bundle(manifest, out.expanduser(), request):
        print(f"Wrote {out}, with {len(trained.manifest.activities)} classes.")
        print(f"Measure it with: egosense evaluate {manifest} --bundle {out}")
