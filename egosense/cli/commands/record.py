"""`record`: save live sensors to a folder."""

from pathlib import Path
from typing import Annotated

import typer

from egosense.cli import device_options
from egosense.cli.option_groups import group, with_groups
from egosense.sensors.devices.choices import DeviceChoices

app = typer.Typer()


@app.command()
@with_groups
def record(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    duration: Annotated[
        float | None, typer.Option(metavar="S", min=0.1, help="Default: until Ctrl-C.")
    ] = None,
    choices: DeviceChoices = group(device_options.local_or_remote),
) -> None:
    """Save live sensors as MKV, WAV and CSV, for replay, teach and align.

    `egosense sensor NAME off` works while it runs.
    """
    from egosense.cli.capturing import capturing
    from egosense.runtime.service.switches import switched_off
    from egosense.sensors.recording.recorder import check_unused
    from egosense.sensors.recording.session import record_feed

    check_unused(folder)
    with capturing(choices) as feed:
        typer.echo(f"Recording to {folder}. Ctrl-C stops.", err=True)
        seconds = record_feed(feed, folder, switched_off=switched_off, duration=duration)
        typer.echo(f"Recorded {seconds:.1f} s in {folder}")
