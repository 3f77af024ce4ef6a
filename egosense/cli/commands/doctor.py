"""`doctor`: check the models, the backends and the sensors."""

from typing import Annotated, Any

import typer

from egosense.cli import device_options, options, source_options

app = typer.Typer()


@app.command()
def doctor(
    context: typer.Context,
    bundle: options.BundleFolder = None,
    camera: device_options.Camera = None,
    mic: device_options.Mic = None,
    imu: device_options.ImuDevice = None,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
    imu_baud: device_options.ImuBaud = None,
    imu_sign: device_options.ImuSign = None,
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
    from egosense.sensors.devices.choices import DeviceChoices

    choices = DeviceChoices(camera, mic, imu, imu_rate, imu_units, imu_columns, imu_baud, imu_sign)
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


def _with_settings_of_run(choices: Any, context: typer.Context) -> Any:
    """The devices to check are those that `run` would open."""
    from dataclasses import replace

    root: Any = context.find_root()
    saved = root.command.commands["run"].make_context("run", [], parent=root).params
    unset = (name for name, value in context.params.items() if value is None)
    return replace(choices, **{name: saved.get(name) for name in unset if hasattr(choices, name)})
