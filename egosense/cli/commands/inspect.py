"""`inspect`: what a recording holds, and how it was read."""

from pathlib import Path
from typing import Annotated

import typer

from egosense.cli import options, source_options
from egosense.cli.option_groups import group, with_groups
from egosense.sensors.files.options import SourceOptions

app = typer.Typer()


@app.command()
@with_groups
def inspect(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="Anything that replay takes.")],
    json: options.Json = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Also draw it, as PNG, SVG or PDF.")
    ] = None,
    reading: SourceOptions = group(source_options.reading),
) -> None:
    """Show a recording's sensors, and what was understood and assumed in reading it."""
    from json import dumps

    from egosense.sensors.files.source import open_source
    from egosense.sensors.files.summary import describe, summarise

    opened = open_source(source, reading, warn=json)
    if plot:
        from egosense.sensors.files.plot import plot_source

        plot_source(opened, plot)
    typer.echo(dumps(summarise(opened)) if json else "\n".join(describe(opened)))
