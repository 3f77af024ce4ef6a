"""`publish`: send this machine's sensors to a runtime on another."""

from typing import Annotated

import typer

from egosense.cli import device_options, options, source_options

app = typer.Typer()


@app.command()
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
    sensors: options.Sensors = None,
    camera: device_options.Camera = None,
    mic: device_options.Mic = None,
    imu: device_options.ImuDevice = None,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
    imu_baud: device_options.ImuBaud = None,
    imu_sign: device_options.ImuSign = None,
) -> None:
    """Send this machine's sensors, encrypted, to `egosense run --listen` on another."""
    from egosense.cli.capturing import capturing
    from egosense.runtime.service.switches import switched_off
    from egosense.sensors.bus import keys
    from egosense.sensors.devices.choices import DeviceChoices
    from egosense.sensors.devices.relay import BATCH_SECONDS, Relay, remote_endpoint
    from egosense.sensors.names import parse_sensors

    if show_key:
        typer.echo(keys.public_key(keys.machine_key()))
        return
    endpoint = remote_endpoint(address, server_key)
    devices = camera, mic, imu, imu_rate, imu_units, imu_columns, imu_baud, imu_sign
    choices = DeviceChoices(*devices, sensors=parse_sensors(sensors), batch_seconds=BATCH_SECONDS)
    with capturing(choices) as feed:
        Relay(feed, endpoint, switched_off=switched_off).run()
