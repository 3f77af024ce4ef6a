"""`devices`: the sensors that this machine has."""

import typer

from egosense.cli import options

app = typer.Typer()


@app.command()
def devices(json: options.Json = False) -> None:
    """List cameras, microphones and IMU ports, with the option that chooses each."""
    from dataclasses import asdict
    from json import dumps

    from egosense.sensors.devices.discovery import find_devices

    found = find_devices()
    width = max(len(device.option or "") for device in found)
    for device in found:
        line = f"{device.sensor:<5}  {device.option or '-':<{width}}  {device.description}"
        typer.echo(dumps(asdict(device)) if json else line)
