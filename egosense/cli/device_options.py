"""Options that choose live sensors: the fields of `DeviceChoices`.

The IMU's rate, units and columns are in `source_options`, since logs take them too.
"""

from typing import Annotated

import typer

Camera = Annotated[
    str | None,
    typer.Option(
        "--camera",
        metavar="INDEX|URL|none",
        help="Or a GStreamer pipeline. Default: the first that opens.",
    ),
]
Mic = Annotated[
    str | None,
    typer.Option("--mic", metavar="NAME|none", help="Part of its name. Default: the system's."),
]
ImuDevice = Annotated[
    str | None,
    typer.Option(
        "--imu",
        metavar="PORT|phone|i2c:BUS|none",
        help="A serial port, the Sensor Logger app, or an MPU-6050.",
    ),
]
ImuBaud = Annotated[
    int | None,
    typer.Option("--imu-baud", metavar="N", min=300, help="A serial IMU's speed. Default: 115200."),
]
ImuSign = Annotated[
    str | None,
    typer.Option(
        "--imu-sign",
        metavar="auto|ios|android",
        help="A phone's sign of acceleration. An iPhone set to standardise has Android's.",
    ),
]
Listen = Annotated[
    str | None,
    typer.Option(
        "--listen", metavar="[HOST:]PORT", help="Take the other sensors from `egosense publish`."
    ),
]
Trust = Annotated[
    list[str] | None,
    typer.Option(
        "--trust", metavar="KEY", help="A publisher's key, for --listen. May be repeated."
    ),
]
