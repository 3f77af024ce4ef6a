"""Options that choose live sensors."""

from dataclasses import replace
from typing import Annotated

import typer

from egosense.cli import options, source_options
from egosense.cli.option_groups import group
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.files.options import SourceOptions
from egosense.sensors.names import parse_sensors


def local(
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="INDEX|URL|none", help="Or a GStreamer pipeline. Default: the first that opens."
        ),
    ] = None,
    mic: Annotated[
        str | None,
        typer.Option(metavar="NAME|none", help="Part of its name. Default: the system's."),
    ] = None,
    imu: Annotated[
        str | None,
        typer.Option(
            metavar="PORT|phone|i2c:BUS|none",
            help="A serial port, the Sensor Logger app, or an MPU-6050.",
        ),
    ] = None,
    sensors: options.Sensors = None,
    rows: SourceOptions = group(source_options.imu_format),
    imu_baud: Annotated[
        int | None,
        typer.Option(metavar="N", min=300, help="A serial IMU's speed. Default: 115200."),
    ] = None,
    imu_sign: Annotated[
        str | None,
        typer.Option(
            metavar="auto|ios|android",
            help="A phone's sign of acceleration. An iPhone set to standardise has Android's.",
        ),
    ] = None,
) -> DeviceChoices:
    return DeviceChoices(
        camera=camera,
        mic=mic,
        imu=imu,
        imu_rate=rows.imu_rate,
        imu_units=rows.imu_units,
        imu_columns=rows.imu_columns,
        imu_baud=imu_baud,
        imu_sign=imu_sign,
        sensors=parse_sensors(sensors),
    )


def local_or_remote(
    choices: DeviceChoices = group(local),
    listen: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Take the other sensors from `egosense publish`."),
    ] = None,
    trust: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A publisher's key, for --listen. May be repeated."),
    ] = None,
) -> DeviceChoices:
    return replace(choices, listen=listen, trust=tuple(trust or ()))
