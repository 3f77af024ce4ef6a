"""Options that say where results go."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Write events as .jsonl, .csv, .vtt or .html."),
]
Host = Annotated[
    str,
    typer.Option("--host", metavar="ADDRESS", help="Serve the dashboard beyond this machine."),
]
Port = Annotated[
    int | None,
    typer.Option(
        "--port", min=0, max=65535, metavar="N", help="The dashboard's. Default: 8750, if free."
    ),
]
AllowOrigin = Annotated[
    list[str] | None,
    typer.Option("--allow-origin", metavar="URL", help="Let a page of your own use the API."),
]
Mqtt = Annotated[
    str | None,
    typer.Option(
        "--mqtt",
        metavar="URL",
        envvar="EGOSENSE_MQTT",
        help="Publish to mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX].",
    ),
]
MqttCa = Annotated[
    Path | None,
    typer.Option("--mqtt-ca", metavar="FILE", help="The certificate that signed the broker's."),
]
MqttCommands = Annotated[
    bool,
    typer.Option(
        "--mqtt-commands/--no-mqtt-commands", help="Let the broker's clients switch sensors."
    ),
]
