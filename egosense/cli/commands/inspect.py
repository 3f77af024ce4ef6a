"""`inspect`: what a recording holds, and how it was read."""

from pathlib import Path
from typing import Annotated

import typer

from egosense.cli import options
from egosense.cli.option_groups import group, with_groups
from egosense.sensors.options import SourceOptions

app = typer.Typer()


@app.command()
@with_groups
def inspect(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="Anything that replay takes.")],
    json: options.Json = False,
    plot: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE.png",
            callback=options.every_file,
            help="Also draw it, as PNG, SVG or PDF. May be repeated.",
        ),
    ] = None,
    force: options.Force = False,
    reading: SourceOptions = group(options.reading),
) -> None:
    """Show a recording's sensors, and what was understood and assumed in reading it."""
    from json import dumps

    from egosense.overwriting import check_replaceable, keep_receipt
    from egosense.sensors.files.summary import describe, summarise
    from egosense.sensors.opening import open_source

    opened = open_source(source, reading, warn=json)
    if plot:
        from egosense.sensors.files.plot import plot_source

        for path in plot:
            check_replaceable(path, force=force)
        for path in plot:
            plot_source(opened, path)
            keep_receipt(path)
    typer.echo(dumps(summarise(opened)) if json else "\n".join(describe(opened)))
