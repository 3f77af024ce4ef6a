"""`sensor` and `dashboard`: steer a service that is running, or will be."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import options
from egosense.cli.option_groups import group, with_groups
from egosense.errors import InputError
from egosense.folders import home_folder
from egosense.sensors.names import SENSORS, parse_sensor

if TYPE_CHECKING:
    from egosense.service.web.sites import ServerOptions

app = typer.Typer()
logger = logging.getLogger(__name__)


@app.command()
def sensor(
    name: Annotated[
        str | None, typer.Argument(metavar="[video|audio|imu]", show_default=False)
    ] = None,
    position: Annotated[str | None, typer.Argument(metavar="[on|off]", show_default=False)] = None,
) -> None:
    """Switch a sensor, whether or not egosense is running. It stays so after a restart.

    With no position, show the switches.
    """
    from egosense.api.remote import describe_sensors, switch_sensor

    chosen = SENSORS if name is None else (parse_sensor(name),)
    if position is not None:
        if position.lower() not in ("on", "off"):
            raise InputError(f"A sensor is on or off, not {position!r}.")
        switch_sensor(chosen[0], on=position.lower() == "on")
    print(*describe_sensors(chosen), sep="\n")


@app.command()
@with_groups
def dashboard(
    token: Annotated[bool, typer.Option("--token", help="Print only the token.")] = False,
    certificate: Annotated[
        bool, typer.Option("--certificate", help="Print only the self-made TLS certificate.")
    ] = False,
    revoke: Annotated[
        bool, typer.Option("--revoke", help="Make a new token, and shut out whoever has the old.")
    ] = False,
    revoke_phone: Annotated[
        bool, typer.Option("--revoke-phone", help="The same for phones alone.")
    ] = False,
    serve: Annotated[
        bool | None,
        typer.Option(help="If nothing is running, serve the journal. Default: if there is one."),
    ] = None,
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = "auto",
    server: "ServerOptions" = group(options.dashboard_server),
) -> None:
    """Print the address of the running dashboard, or serve one on the journal, with no sensor."""
    from egosense import secret_store as store
    from egosense.api.remote import Remote

    if revoke:
        # The dashboard shows the phone's code.
        store.renew_secret(store.DASHBOARD_TOKEN)
        store.renew_secret(store.PHONE_PAGE_TOKEN)
        logger.info("The old token is revoked.")
    if revoke_phone:
        store.renew_secret(store.PHONE_PAGE_TOKEN)
        store.renew_secret(store.SENSOR_LOGGER_TOKEN)
        logger.info("Phones are shut out. The dashboard, or the next start, shows the new code.")
    if token:
        print(store.read_secret(store.DASHBOARD_TOKEN))
    elif certificate:
        from egosense.service.web.certificate import load_certificate

        print(load_certificate().pem, end="")
    elif remote := Remote.find(("run", "replay", "demo", "journal")):
        print(f"{remote.url}/?token={remote.token}")
    elif not (revoke or revoke_phone):
        # A script that only wants the address must not be left waiting for an empty page.
        has_journal = any((home_folder() / f"journal.{end}").exists() for end in ("json", "sqlite"))
        is_wanted = has_journal or sys.stdout.isatty() or server.port is not None
        if not (is_wanted if serve is None else serve):
            raise InputError(
                "egosense is not running. Start `egosense run` or `egosense demo`, or add --serve "
                "to open the dashboard with no sensor."
            )
        _browse(bundle, backend, server)


def _browse(bundle: Path | None, backend: str, server: "ServerOptions") -> None:
    from egosense.api.library import Library
    from egosense.api.remote import Remote
    from egosense.library.catalog import Catalog
    from egosense.service.outputs.destinations import Destinations
    from egosense.service.session import open_session

    library = Library(bundle=bundle, backend=backend)
    with open_session("journal", Destinations(), server) as session, library.load_model() as model:
        catalog = Catalog(model, library.store)
        logger.info("No sensor is running, so this is the journal alone. Ctrl-C stops it.")
        session.announce()
        if remote := Remote.find(["journal"]):
            print(f"{remote.url}/?token={remote.token}", flush=True)
        session.browse(catalog)
