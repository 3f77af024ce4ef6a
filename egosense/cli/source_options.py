"""Options that say how to read a recording: the fields of `SourceOptions`, and a span."""

from pathlib import Path
from typing import Annotated

import typer

from egosense.sensors.files.options import parse_seconds

ImuFile = Annotated[
    Path | None,
    typer.Option(
        "--imu", metavar="FILE|none", help="The IMU log that goes with a video or a sound."
    ),
]
ImuRate = Annotated[
    float | None,
    typer.Option("--imu-rate", metavar="HZ", help="Samples a second, where rows have no times."),
]
ImuUnits = Annotated[
    str | None,
    typer.Option(
        "--imu-units",
        metavar="UNITS",
        help="Such as g,deg/s,ms. For raw counts: g/16384,deg/s/131.",
    ),
]
ImuColumns = Annotated[
    str | None,
    typer.Option(
        "--imu-columns",
        metavar="NAMES",
        help="Every column in order, such as t,ax,ay,az,-,gx,gy,gz.",
    ),
]
ImuOffset = Annotated[
    float | None,
    typer.Option("--imu-offset", metavar="S", help="The video's time at the log's first sample."),
]
Ego4dRoot = Annotated[
    Path | None,
    typer.Option("--ego4d", metavar="ROOT", help="An Ego4D download; sources may be its ids."),
]
Start = Annotated[
    float | None,
    typer.Option("--start", metavar="TIME", parser=parse_seconds, help="Such as 90 or 1:30."),
]
End = Annotated[
    float | None,
    typer.Option("--end", metavar="TIME", parser=parse_seconds, help="Stop at this time."),
]
