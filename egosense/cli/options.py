"""Options that several commands share. A function here is a group of them."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from egosense.cli.option_groups import group
from egosense.folders import home_folder
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.names import parse_sensors
from egosense.sensors.options import SourceOptions, parse_seconds
from egosense.service.outputs.destinations import Destinations
from egosense.service.web.sites import ServerOptions

if TYPE_CHECKING:
    from egosense.runtime.recognizer import RecognizerOptions

Ego4dRoot = Annotated[
    Path | None,
    typer.Option("--ego4d", metavar="ROOT", help="An Ego4D download; sources may be its ids."),
]
Start = Annotated[
    float | None,
    typer.Option("--start", metavar="TIME", parser=parse_seconds, help="Such as 90 or 1:30."),
]
End = Annotated[
    float | None,
    typer.Option("--end", metavar="TIME", parser=parse_seconds, help="Stop at this time."),
]


BackendName = Literal["auto", "tensorrt", "openvino", "onnxruntime"]
Sensors = Annotated[
    str | None, typer.Option("--sensors", metavar="video,audio,imu", help="Use only these.")
]
BundleFolder = Annotated[
    Path | None, typer.Option("--bundle", metavar="DIR", help="A bundle in place of the default.")
]
BackendOption = Annotated[
    BackendName,
    typer.Option(
        "--backend", case_sensitive=False, help="auto falls back and says why; a named one fails."
    ),
]
Track = Annotated[
    str | None,
    typer.Option(
        "--track",
        metavar="TRACK",
        help="task, body, place, sound or a new one. Names on one track exclude each other.",
    ),
]
Json = Annotated[bool, typer.Option("--json/--no-json", help="One JSON object a line.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that egosense did not write.")]
Window = Annotated[float, typer.Option(metavar="S", min=0.5, max=30, help="A window's length.")]
Hop = Annotated[float, typer.Option(metavar="S", min=0.1, max=30, help="Time between windows.")]
Jobs = Annotated[
    int, typer.Option(metavar="N", help="Sources at a time; with --cluster, on each GPU.")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Share the sources on this Ray cluster.")
]


def one_folder(context: typer.Context, value: Path | None) -> Path | None:
    """Refuses a repeated --out, of which the parser would silently keep the last."""
    given = [word for word in sys.argv if word.partition("=")[0] == "--out"]
    if len(given) > 1 and _origin(context, "out") == "COMMANDLINE":
        raise typer.BadParameter("this command writes one folder, so give it once.")
    return value


def every_file(
    context: typer.Context, option: typer.CallbackParam, value: list[Path] | None
) -> list[Path]:
    """A path from the settings file is relative to that file."""
    from_settings = _origin(context, option.name or "") == "DEFAULT_MAP"
    return [home_folder() / p.expanduser() if from_settings else p for p in value or ()]


def _origin(context: typer.Context, name: str) -> str:
    source = context.get_parameter_source(name)
    return source.name if source else ""


def recognising(
    window: Window = 5.0,
    hop: Hop = 1.0,
    camera_policy: Annotated[
        Literal["always", "on-demand"],
        typer.Option(
            case_sensitive=False,
            help="on-demand rests the camera while sound and motion are enough.",
        ),
    ] = "always",
) -> "RecognizerOptions":
    from egosense.runtime.recognizer import RecognizerOptions
    from egosense.runtime.windows.schedule import Windowing

    return RecognizerOptions(windowing=Windowing(window, hop), camera_policy=camera_policy)


def imu_format(
    imu_rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="Samples a second, where rows have no times.")
    ] = None,
    imu_units: Annotated[
        str | None,
        typer.Option(
            metavar="UNITS",
            help="Such as g,deg/s,ms. For raw counts: g/16384,deg/s/131. -g negates the readings.",
        ),
    ] = None,
    imu_columns: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Every column in order, such as t,ax,ay,az,-,gx,gy,gz."),
    ] = None,
) -> SourceOptions:
    return SourceOptions(imu_rate=imu_rate, imu_units=imu_units, imu_columns=imu_columns)


def log_format(
    rows: SourceOptions = group(imu_format),
    imu_quaternion: Annotated[
        str | None,
        typer.Option(
            metavar="enu|ned[-inverse]", help="Its convention, in a log with gravity removed."
        ),
    ] = None,
) -> SourceOptions:
    return replace(rows, imu_quaternion=imu_quaternion)


def reading(
    imu: Annotated[
        Path | None,
        typer.Option(metavar="FILE|none", help="The IMU log that goes with a video or a sound."),
    ] = None,
    rows: SourceOptions = group(log_format),
    imu_offset: Annotated[
        float | None, typer.Option(metavar="S", help="The video's time at the log's first sample.")
    ] = None,
    ego4d: Ego4dRoot = None,
) -> SourceOptions:
    return replace(rows, imu=imu, imu_offset=imu_offset, ego4d=ego4d)


def local(
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="INDEX|URL|none", help="Or a GStreamer pipeline. Default: the first that opens."
        ),
    ] = None,
    mic: Annotated[
        str | None,
        typer.Option(metavar="NAME|none", help="Part of its name. Default: the system's."),
    ] = None,
    imu: Annotated[
        str | None,
        typer.Option(
            metavar="PORT|phone|i2c:BUS|none",
            help="A serial port, the Sensor Logger app, or an MPU-6050.",
        ),
    ] = None,
    sensors: Sensors = None,
    rows: SourceOptions = group(imu_format),
    imu_baud: Annotated[
        int | None,
        typer.Option(metavar="N", min=300, help="A serial IMU's speed. Default: 115200."),
    ] = None,
    imu_sign: Annotated[
        str | None,
        typer.Option(
            metavar="auto|ios|android",
            help="A phone's sign of acceleration. An iPhone set to standardise has Android's.",
        ),
    ] = None,
    imu_plain_http: Annotated[
        bool | None, typer.Option(help="Take Sensor Logger's push unencrypted.", show_default=False)
    ] = None,
) -> DeviceChoices:
    return DeviceChoices(
        camera=camera,
        mic=mic,
        imu=imu,
        imu_rate=rows.imu_rate,
        imu_units=rows.imu_units,
        imu_columns=rows.imu_columns,
        imu_baud=imu_baud,
        imu_sign=imu_sign,
        imu_plain_http=imu_plain_http,
        sensors=parse_sensors(sensors),
    )


def local_or_remote(
    choices: DeviceChoices = group(local),
    phone: Annotated[
        bool, typer.Option(help="Take the other sensors from a phone's browser, by a QR code.")
    ] = False,
    listen: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Take the other sensors from `egosense publish`."),
    ] = None,
    trust: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A publisher's key, for --listen. May be repeated."),
    ] = None,
) -> DeviceChoices:
    return replace(choices, phone=phone, listen=listen, trust=tuple(trust or ()))


def destinations(
    json: Json = False,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            callback=every_file,
            help="Write events as .jsonl, .csv, .vtt, .html, .eaf (ELAN) or .json (Label Studio). "
            "May be repeated. For `replay`, a folder gets a file a source.",
        ),
    ] = None,
    force: Force = False,
    mqtt: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="EGOSENSE_MQTT",
            help="Publish to mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX].",
        ),
    ] = None,
    mqtt_ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate that signed the broker's.")
    ] = None,
    mqtt_commands: Annotated[
        bool, typer.Option(help="Let the broker's clients switch sensors.")
    ] = False,
    command: Annotated[
        str | None,
        typer.Option(
            "--exec",
            metavar="COMMAND",
            help="Run this on each start and end. The event is on its standard input as JSON, "
            "and in EGOSENSE_TYPE, EGOSENSE_ACTIVITY and other variables.",
        ),
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="POST each start and end here, as JSON.")
    ] = None,
) -> Destinations:
    return Destinations(
        json=json,
        out=out or (),
        force=force,
        mqtt=mqtt,
        mqtt_ca=mqtt_ca,
        mqtt_commands=mqtt_commands,
        command=command,
        webhook=webhook,
    )


def phone_server(
    host: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Serve here, over TLS. Default: the dashboard on this machine only, and the "
            "phone's page on every interface.",
        ),
    ] = None,
    phone_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="For --phone. Default: 8751, if free."),
    ] = None,
    cert: Annotated[
        Path | None, typer.Option(metavar="PEM", help="Your own TLS certificate.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="PEM", help="Its private key, if that is apart.")
    ] = None,
) -> ServerOptions:
    return ServerOptions(host=host, phone_port=phone_port, cert_file=cert, key_file=key)


def dashboard_server(
    shared: ServerOptions = group(phone_server),
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="N", help="The dashboard's. Default: 8750, if free."
        ),
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Let a page of your own use the API.")
    ] = None,
) -> ServerOptions:
    return replace(shared, port=port, allowed_origins=allow_origin or ())
