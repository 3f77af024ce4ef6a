"""`run`: recognise live sensors."""

from typing import Annotated

import typer

from egosense.cli import device_options, options, output_options, source_options
from egosense.errors import InputError

app = typer.Typer()


@app.command()
def run(
    camera: device_options.Camera = None,
    mic: device_options.Mic = None,
    imu: device_options.ImuDevice = None,
    activities: options.Activities = None,
    activities_file: options.ActivitiesFile = None,
    sensors: options.Sensors = None,
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="Stop after this long.")
    ] = None,
    json: options.Json = False,
    out: output_options.Out = None,
    learn: Annotated[
        bool,
        typer.Option(
            "--learn/--no-learn", help="Keep features, never picture or sound, for `align`."
        ),
    ] = False,
    camera_policy: options.CameraPolicyOption = options.CameraPolicyName.always,
    window: options.WindowSeconds = 5.0,
    hop: options.HopSeconds = 1.0,
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = options.BackendName.auto,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
    imu_baud: device_options.ImuBaud = None,
    imu_sign: device_options.ImuSign = None,
    listen: device_options.Listen = None,
    trust: device_options.Trust = None,
    host: output_options.Host = "127.0.0.1",
    port: output_options.Port = None,
    allow_origin: output_options.AllowOrigin = None,
    mqtt: output_options.Mqtt = None,
    mqtt_ca: output_options.MqttCa = None,
    mqtt_commands: output_options.MqttCommands = False,
) -> None:
    """Recognise activities live, from whichever sensors there are, and serve the dashboard."""
    if duration is not None and not duration > 0:
        raise InputError(f"--duration is a number of seconds above 0, not {duration:g}.")

    from contextlib import ExitStack
    from dataclasses import replace

    from egosense.api.bundles import choose_bundle, needs_export
    from egosense.cli.selection import selected_activities
    from egosense.runtime.library.library import Library
    from egosense.runtime.library.wear import WearLog
    from egosense.runtime.recognition.catalog import Catalog
    from egosense.runtime.recognition.model import Model
    from egosense.runtime.recognition.recognizer import RecognizerOptions
    from egosense.runtime.service.live import check_devices, run_live
    from egosense.runtime.service.station import StationOptions, open_station
    from egosense.runtime.windows.schedule import Windowing
    from egosense.sensors.devices.choices import DeviceChoices
    from egosense.sensors.names import parse_sensors

    names = selected_activities(activities, activities_file)
    recognising = RecognizerOptions(
        windowing=Windowing(window, hop), camera_policy=camera_policy.value
    )
    choices = DeviceChoices(
        camera=camera,
        mic=mic,
        imu=imu,
        imu_rate=imu_rate,
        imu_units=imu_units,
        imu_columns=imu_columns,
        imu_baud=imu_baud,
        imu_sign=imu_sign,
        listen=listen,
        trust=tuple(trust or ()),
        sensors=parse_sensors(sensors),
    )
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
    with open_station("run", serving) as station, ExitStack() as stack:
        library = Library()
        if needs_export(bundle):
            check_devices(choices)
        chosen = choose_bundle(bundle)
        run_live(
            station,
            replace(choices, frame_rate=chosen.manifest.video.rate),
            lambda: Catalog(stack.enter_context(Model(chosen, backend.value)), library, names),
            options=replace(recognising, wear_log=WearLog(chosen) if learn else None),
            duration=duration,
        )
