"""`sensor`: switch a sensor, now and for later runs."""

from typing import Annotated

import typer

from egosense.errors import InputError
from egosense.sensors.names import SENSORS, parse_sensor

app = typer.Typer()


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
    from egosense.runtime.service.remote import Remote
    from egosense.runtime.service.switches import save_switch, switched_off

    chosen = SENSORS if name is None else (parse_sensor(name),)
    if position is not None:
        if position.lower() not in ("on", "off"):
            raise InputError(f"A sensor is on or off, not {position!r}.")
        wanted = position.lower() == "on"
        try:
            # First, so that a service that is just starting reads it.
            save_switch(chosen[0], on=wanted)
        finally:
            # Even if it cannot be saved, off has to take effect now.
            if (remote := Remote.find(["run"])) and chosen[0] in remote.request("GET", "sensors"):
                remote.request("PUT", f"sensors/{chosen[0]}", {"on": wanted})
    remote = Remote.find(["run"])
    running = remote.request("GET", "sensors") if remote else {}
    for each in chosen:
        line = f"{each}: {'off' if each in switched_off() else 'on'}"
        if remote and each not in running:
            line += " (not part of the current run)"
        elif remote and running[each]["on"]:
            state, reason = running[each]["state"], running[each]["reason"]
            line += f" ({state}: {reason})" if reason else f" ({state})"
        print(line)
