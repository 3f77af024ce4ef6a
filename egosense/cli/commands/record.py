"""`record`: save live sensors to a folder."""

from pathlib import Path
from typing import Annotated

import typer

from egosense.cli import device_options, options, source_options

app = typer.Typer()


@app.command()
def record(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    duration: Annotated[
        float | None, typer.Option(metavar="S", min=0.1, help="Default: until Ctrl-C.")
    ] = None,
    sensors: options.Sensors = None,
    camera: device_options.Camera = None,
    mic: device_options.Mic = None,
    imu: device_options.ImuDevice = None,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
    imu_baud: device_options.ImuBaud = None,
    imu_sign: device_options.ImuSign = None,
    listen: device_options.Listen = None,
    trust: device_options.Trust = None,
) -> None:
    """Save live sensors as MKV, WAV and CSV, for replay, teach and align.

    `egosense sensor NAME off` works while it runs.
    """
    from egosense.cli.capturing import capturing
    from egosense.runtime.service.switches import switched_off
    from egosense.sensors.devices.choices import DeviceChoices
    from egosense.sensors.names import parse_sensors
    from egosense.sensors.recording.recorder import check_unused
    from egosense.sensors.recording.session import record_feed

    check_unused(folder)
    devices = camera, mic, imu, imu_rate, imu_units, imu_columns, imu_baud, imu_sign
    choices = DeviceChoices(*devices, listen, tuple(trust or ()), parse_sensors(sensors))
    with capturing(choices) as feed:
        typer.echo(f"Recording to {folder}. Ctrl-C stops.", err=True)
        seconds = record_feed(feed, folder, switched_off=switched_off, duration=duration)
        typer.echo(f"Recorded {seconds:.1f} s in {folder}")
