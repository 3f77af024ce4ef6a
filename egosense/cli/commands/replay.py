"""`replay`: recognise recordings."""

from typing import Annotated

import typer

from egosense.cli import options, output_options, source_options

app = typer.Typer()


@app.command()
def replay(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Videos, sounds, photos, IMU logs or recorded folders."
        ),
    ],
    activities: options.Activities = None,
    activities_file: options.ActivitiesFile = None,
    sensors: options.Sensors = None,
    toggle: Annotated[
        list[str] | None,
        typer.Option(metavar="video=off@3", help="Switch a sensor at a time. May be repeated."),
    ] = None,
    speed: Annotated[
        str, typer.Option(metavar="max|FACTOR", help="1 plays it like a live feed.")
    ] = "max",
    start: source_options.Start = None,
    end: source_options.End = None,
    json: options.Json = False,
    out: output_options.Out = None,
    window: options.WindowSeconds = 5.0,
    hop: options.HopSeconds = 1.0,
    camera_policy: options.CameraPolicyOption = options.CameraPolicyName.always,
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = options.BackendName.auto,
    imu: source_options.ImuFile = None,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
    imu_offset: source_options.ImuOffset = None,
    ego4d: source_options.Ego4dRoot = None,
    host: output_options.Host = "127.0.0.1",
    port: output_options.Port = None,
    allow_origin: output_options.AllowOrigin = None,
    mqtt: output_options.Mqtt = None,
    mqtt_ca: output_options.MqttCa = None,
    mqtt_commands: output_options.MqttCommands = False,
) -> None:
    """Recognise activities in recordings. With --speed, the dashboard and MQTT work too."""
    from egosense.cli.replaying import Replayer, parse_speed
    from egosense.cli.selection import selected_activities
    from egosense.runtime.outputs.choose import replay_outputs
    from egosense.runtime.recognition.recognizer import RecognizerOptions
    from egosense.runtime.recognition.replay import Toggle
    from egosense.runtime.windows.schedule import Windowing
    from egosense.sensors.files.source import SourceOptions
    from egosense.sensors.names import parse_sensors

    replayer = Replayer(
        reading=SourceOptions(imu, imu_rate, imu_units, imu_columns, imu_offset, ego4d),
        options=RecognizerOptions(
            sensors=parse_sensors(sensors),
            windowing=Windowing(window, hop),
            camera_policy=camera_policy.value,
        ),
        toggles=[Toggle.parse(text) for text in toggle or ()],
        names=selected_activities(activities, activities_file),
        speed=parse_speed(speed),
        start=start,
        end=end,
        bundle=bundle,
        backend=backend.value,
    )
    if replayer.speed is None:
        with replay_outputs(json=json, out=out, sources=sources, imu=imu) as outputs:
            failures = replayer.play_all(sources, outputs)
        raise typer.Exit(2 if failures else 0)

    from egosense.runtime.service.station import StationOptions, open_station

    serving = StationOptions(
        json=json,
        out=out,
        host=host,
        port=port,
        allowed_origins=tuple(allow_origin or ()),
        mqtt=mqtt,
        mqtt_ca=mqtt_ca,
        mqtt_commands=mqtt_commands,
        inputs=(*sources, str(imu)) if imu else tuple(sources),
        many=len(sources) > 1,
    )
    with open_station("replay", serving) as station:
        failures = replayer.play_all(sources, station)
    raise typer.Exit(2 if failures else 0)
