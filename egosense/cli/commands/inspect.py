"""`inspect`: what a recording holds, and how it was read."""

from pathlib import Path
from typing import Annotated

import typer

from egosense.cli import options, source_options

app = typer.Typer()


@app.command()
def inspect(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="Anything that replay takes.")],
    json: options.Json = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Also draw it, as PNG, SVG or PDF.")
    ] = None,
    imu: source_options.ImuFile = None,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
    imu_offset: source_options.ImuOffset = None,
    ego4d: source_options.Ego4dRoot = None,
) -> None:
    """Show a recording's sensors, and what was understood and assumed in reading it."""
    from json import dumps

    from egosense.sensors.files.source import SourceOptions, open_source
    from egosense.sensors.files.summary import describe, summarise

    reading = SourceOptions(imu, imu_rate, imu_units, imu_columns, imu_offset, ego4d)
    opened = open_source(source, reading, warn=json)
    if plot:
        from egosense.sensors.files.plot import plot_source

        plot_source(opened, plot)
    typer.echo(dumps(summarise(opened)) if json else "\n".join(describe(opened)))
