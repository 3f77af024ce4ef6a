"""`demo`: see it work, with no device or file."""

import sys
from typing import Annotated

import typer

from egosense.cli import options, output_options

app = typer.Typer()

NEXT_STEP = """
That was a simulation. To use your own camera and microphone:

    {egosense} run
"""


@app.command()
def demo(
    rounds: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Repeat, to explore the dashboard.")
    ] = 1,
    speed: Annotated[
        float, typer.Option(min=0.1, max=10, metavar="FACTOR", help="1 is real time.")
    ] = 1.0,
    json: options.Json = False,
    out: output_options.Out = None,
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = options.BackendName.auto,
    host: output_options.Host = "127.0.0.1",
    port: output_options.Port = None,
    allow_origin: output_options.AllowOrigin = None,
    mqtt: output_options.Mqtt = None,
    mqtt_ca: output_options.MqttCa = None,
    mqtt_commands: output_options.MqttCommands = False,
) -> None:
    """Teach and recognise a simulated wearer, for 45 seconds. It needs no device or file."""
    import shlex
    import shutil

    from egosense.api.bundles import choose_bundle
    from egosense.cli.demo.story import play
    from egosense.runtime.recognition.model import Model
    from egosense.runtime.service.station import StationOptions, open_station

    serving = StationOptions(
        json=json,
        out=out,
        host=host,
        port=port,
        allowed_origins=allow_origin,
        mqtt=mqtt,
        mqtt_ca=mqtt_ca,
        mqtt_commands=mqtt_commands,
    )
    with (
        open_station("demo", serving) as station,
        Model(choose_bundle(bundle), backend.value) as model,
    ):
        play(station, model, rounds=rounds, speed=speed)
        # After `make demo`, the command is not on the PATH.
        command = "egosense" if shutil.which("egosense") else shlex.quote(sys.argv[0])
        if sys.argv[0].endswith("__main__.py"):
            command = f"{shlex.quote(sys.executable)} -m egosense"
        print(NEXT_STEP.format(egosense=command), file=sys.stderr if json else sys.stdout)
