"""`doctor`: check the models, the backends and the sensors."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from egosense.cli import device_options, options
from egosense.cli.option_groups import group, with_groups
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.names import parse_sensors

app = typer.Typer()


@app.command()
@with_groups
def doctor(
    context: typer.Context,
    bundle: options.BundleFolder = None,
    choices: DeviceChoices = group(device_options.local),
    seconds: Annotated[
        float, typer.Option(metavar="S", min=1, max=60, help="How long to listen to the sensors.")
    ] = 3.0,
    json: options.Json = False,
) -> None:
    """Check the models, each backend and each sensor, and give the fix for whatever fails.

    The exit status is 1 if anything fails. Nothing is downloaded or recorded.
    """
    import msgspec

    from egosense.api.doctor import examine

    has_failed = False
    for finding in examine(bundle, _with_settings_of_run(choices, context), seconds=seconds):
        has_failed |= finding.status == "fail"
        if json:
            print(msgspec.json.encode(finding).decode(), flush=True)
            continue
        print(f"{finding.status:<5} {finding.subject:<17} {finding.detail}", flush=True)
        if finding.fix:
            print(f"{'':<23} {finding.fix}", flush=True)
    raise typer.Exit(1 if has_failed else 0)


def _with_settings_of_run(choices: DeviceChoices, context: typer.Context) -> DeviceChoices:
    """The devices to check are those that `run` would open."""
    root: Any = context.find_root()
    saved = root.command.commands["run"].make_context("run", [], parent=root).params
    saved["sensors"] = parse_sensors(saved["sensors"])
    unset = (name for name, value in context.params.items() if value is None)
    return replace(choices, **{name: saved[name] for name in unset if hasattr(choices, name)})
