"""`publish`: send this machine's sensors to a runtime on another."""

from dataclasses import replace
from typing import Annotated

import typer

from egosense.cli import device_options
from egosense.cli.option_groups import group, with_groups
from egosense.sensors.devices.choices import DeviceChoices

app = typer.Typer()


@app.command()
@with_groups
def publish(
    address: Annotated[
        str | None, typer.Argument(metavar="HOST:PORT", help="Where `run --listen` listens.")
    ] = None,
    server_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="The key that `run --listen` prints.")
    ] = None,
    show_key: Annotated[
        bool, typer.Option("--show-key", help="Print this machine's public key, and exit.")
    ] = False,
    choices: DeviceChoices = group(device_options.local),
) -> None:
    """Send this machine's sensors, encrypted, to `egosense run --listen` on another."""
    from egosense.cli.capturing import capturing
    from egosense.runtime.service.switches import switched_off
    from egosense.sensors.bus import keys
    from egosense.sensors.devices.relay import BATCH_SECONDS, Relay, remote_endpoint

    if show_key:
        typer.echo(keys.public_key(keys.machine_key()))
        return
    endpoint = remote_endpoint(address, server_key)
    with capturing(replace(choices, batch_seconds=BATCH_SECONDS)) as feed:
        Relay(feed, endpoint, switched_off=switched_off).run()
