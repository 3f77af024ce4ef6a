"""Options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer


class BackendName(str, Enum):
    auto = "auto"
    tensorrt = "tensorrt"
    onnxruntime = "onnxruntime"


class CameraPolicyName(str, Enum):
    always = "always"
    on_demand = "on-demand"


Activities = Annotated[
    str | None,
    typer.Option("--activities", metavar="A,B", help="Only these. A new name is words only."),
]
ActivitiesFile = Annotated[
    Path | None, typer.Option("--activities-file", help="Like --activities, one a line.")
]
Sensors = Annotated[
    str | None, typer.Option("--sensors", metavar="video,audio,imu", help="Use only these.")
]
BundleFolder = Annotated[
    Path | None, typer.Option("--bundle", metavar="DIR", help="A bundle in place of the default.")
]
BackendOption = Annotated[
    BackendName,
    typer.Option(
        "--backend", case_sensitive=False, help="auto falls back and says why; a named one fails."
    ),
]
Json = Annotated[bool, typer.Option("--json/--no-json", help="One JSON object a line.")]
WindowSeconds = Annotated[
    float, typer.Option("--window", metavar="S", min=0.5, max=30, help="A window's length.")
]
HopSeconds = Annotated[
    float, typer.Option("--hop", metavar="S", min=0.1, max=30, help="Time between windows.")
]
CameraPolicyOption = Annotated[
    CameraPolicyName,
    typer.Option(
        "--camera-policy",
        case_sensitive=False,
        help="on-demand rests the camera while sound and motion are enough.",
    ),
]
