"""`devices`, `record` and `publish`: live sensors, with no model."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import options
from egosense.cli.option_groups import group, with_groups
from egosense.cli.printing import print_records, table
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.switches import Switches
from egosense.service.web.sites import ServerOptions

if TYPE_CHECKING:
    from egosense.sensors.devices.live import LiveFeed

log = logging.getLogger(__name__)
app = typer.Typer()


@app.command()
def devices(json: options.Json = False) -> None:
    """List cameras, microphones and IMU ports, with the option that chooses each."""
    from egosense.sensors.devices.discovery import find_devices

    found = find_devices()
    rows = [[device.sensor, device.option or "-", device.description] for device in found]
    print_records(found, table(rows), json=json)


@app.command()
@with_groups
def record(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    duration: Annotated[
        float | None, typer.Option(metavar="S", min=0.1, help="Default: until Ctrl-C.")
    ] = None,
    choices: DeviceChoices = group(options.local_or_remote),
    server: ServerOptions = group(options.phone_server),
) -> None:
    """Save live sensors as MKV, WAV and CSV, for replay, teach and align.

    `egosense sensor NAME off` works while it runs.
    """
    from egosense.sensors.recording.recorder import check_unused, record_feed

    check_unused(folder)
    with _capturing(choices, server) as feed:
        typer.echo(f"Recording to {folder}. Ctrl-C stops.", err=True)
        seconds = record_feed(feed, folder, Switches(), duration=duration)
        typer.echo(f"Recorded {seconds:.1f} s in {folder}")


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
    choices: DeviceChoices = group(options.local),
) -> None:
    """Send this machine's sensors, encrypted, to `egosense run --listen` on another."""
    from egosense.sensors.bus.sockets import public_key
    from egosense.sensors.devices.relay import BATCH_SECONDS, Relay, machine_key, remote_endpoint

    if show_key:
        typer.echo(public_key(machine_key()))
        return
    endpoint = remote_endpoint(address, server_key)
    with _capturing(replace(choices, batch_seconds=BATCH_SECONDS), ServerOptions()) as feed:
        Relay(feed, endpoint, Switches()).run()


@contextmanager
def _capturing(choices: DeviceChoices, server: ServerOptions) -> Iterator["LiveFeed"]:
    """Ctrl-C and SIGTERM both end the block quietly."""
    from egosense.service.web.server import open_live_feed

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for sensor in Switches().off:
        log.info("%s is switched off. `egosense sensor %s on` switches it on.", sensor, sensor)
    with suppress(KeyboardInterrupt), open_live_feed(choices, server) as feed:
        feed.require_devices()
        feed.begin()
        yield feed
