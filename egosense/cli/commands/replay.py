"""`replay` and `embed`: recognise recordings, or write their vectors."""

import logging
import math
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from egosense.cli import options
from egosense.cli.option_groups import group, with_groups
from egosense.cli.printing import print_records
from egosense.cli.selection import selected_activities
from egosense.errors import InputError
from egosense.sensors.names import parse_sensor, parse_sensors
from egosense.sensors.options import SourceOptions
from egosense.service.outputs.destinations import Destinations
from egosense.service.web.sites import ServerOptions

if TYPE_CHECKING:
    from egosense.api.batch.job import Job
    from egosense.api.library import Library
    from egosense.api.recognition import ReplaySettings
    from egosense.library.catalog import Catalog
    from egosense.runtime.recognizer import RecognizerOptions
    from egosense.sensors.files.tracks import Source, Switch
    from egosense.service.outputs.output import Outputs
    from egosense.service.session import Session

log = logging.getLogger(__name__)
app = typer.Typer()

Play = Callable[["Catalog", "Source"], None]


@app.command()
@with_groups
def replay(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Videos, sounds, photos, IMU logs or recorded folders."
        ),
    ],
    names: list[str] | None = group(selected_activities),
    sensors: options.Sensors = None,
    toggle: Annotated[
        list[str] | None,
        typer.Option(metavar="video=off@3", help="Switch a sensor at a time. May be repeated."),
    ] = None,
    speed: Annotated[
        str, typer.Option(metavar="max|FACTOR", help="1 plays it like a live feed.")
    ] = "max",
    start: options.Start = None,
    end: options.End = None,
    recognising: "RecognizerOptions" = group(options.recognising),
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = "auto",
    reading: SourceOptions = group(options.reading),
    asked: Destinations = group(options.destinations),
    jobs: options.Jobs = 1,
    cluster: options.Cluster = None,
    server: ServerOptions = group(options.dashboard_server),
) -> None:
    """Recognise activities in recordings. With --speed, the dashboard, MQTT and hooks work."""
    from egosense.api.library import Library
    from egosense.api.recognition import ReplaySettings

    settings = ReplaySettings(
        reading=reading,
        options=replace(recognising, sensors=parse_sensors(sensors)),
        start=start,
        end=end,
        activities=names,
        toggles=[parse_toggle(text) for text in toggle or ()],
    )
    factor, library = parse_speed(speed), Library(bundle=bundle, backend=backend)
    if factor is None and (asked.command is not None or asked.webhook is not None):
        raise InputError("--exec and --webhook act as things happen. Add --speed 1.")
    if any(not path.suffix or path.is_dir() for path in asked.out):
        from egosense.api.batch.job import Job
        from egosense.service.outputs.files import SUFFIXES

        out, *others = asked.out
        if out.suffix.lower() in SUFFIXES and not others:
            raise InputError(f"--out {out} is a folder with a file's name. Choose another.")
        if others or factor:
            raise InputError("A folder for --out goes with no other --out, and with no --speed.")
        job = Job(out=out, suffix=".jsonl", force=asked.force, settings=settings)
        _fill_folder(job, sources, library, jobs=jobs, cluster=cluster, json=asked.json)
    if jobs != 1 or cluster:
        raise InputError("--jobs and --cluster write a file a source. Give --out a folder.")
    inputs = [*sources, str(reading.imu)] if reading.imu else sources
    asked = replace(asked, inputs=inputs, many=len(sources) > 1)
    failures = 0
    with ExitStack() as stack:
        if factor is None:
            outputs = stack.enter_context(asked.open_for_replay())
            note, play = outputs.note, _at_full_speed(outputs, settings)
        else:
            from egosense.service.session import open_session

            session = stack.enter_context(open_session("replay", asked, server))
            note, play = session.note, _paced(session, settings, factor)
        catalog = None
        for argument in sources:
            try:
                source = settings.open(argument)
            except InputError as error:
                failures += _report(error, note)
                continue
            # The models load only once a source has opened. If they cannot, nothing goes on.
            catalog = catalog or settings.catalog(
                stack.enter_context(library.load_model()), library
            )
            note(source)
            try:
                play(catalog, source)
            except InputError as error:
                failures += _report(error, note)
    raise typer.Exit(2 if failures else 0)


@app.command()
@with_groups
def embed(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Recordings, folders or manifests.")
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="FOLDER", callback=options.one_folder, help="Gets a file a source."),
    ],
    sensors: options.Sensors = None,
    start: options.Start = None,
    end: options.End = None,
    window: options.Window = 5.0,
    hop: options.Hop = 1.0,
    jobs: options.Jobs = 1,
    cluster: options.Cluster = None,
    force: options.Force = False,
    json: options.Json = False,
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = "auto",
    reading: SourceOptions = group(options.reading),
) -> None:
    """Write each window's vectors as Parquet. Run again, it resumes."""
    from egosense.api.batch.job import Job
    from egosense.api.library import Library
    from egosense.api.recognition import ReplaySettings

    settings = ReplaySettings.parse(parse_sensors(sensors), start, end, window, hop, reading)
    job = Job(out=out, suffix=".parquet", force=force, settings=settings)
    library = Library(":memory:", bundle=bundle, backend=backend)
    _fill_folder(job, sources, library, jobs=jobs, cluster=cluster, json=json)


def _at_full_speed(outputs: "Outputs", settings: "ReplaySettings") -> Play:
    from egosense.runtime.replay import watched
    from egosense.service.outputs.advice import advice

    warn_once = cache(log.warning)

    def play(catalog: "Catalog", source: "Source") -> None:
        used = [sensor for sensor in source.sensors if sensor in settings.options.sensors]
        judges = catalog.judging_sensors()
        context = {activity.name for activity in catalog.activities if activity.is_context}
        if not used:
            log.warning("--sensors leaves out all that %s has.", source.name)
        elif hint := advice(judges, in_use=used, available=source.sensors, context=context):
            warn_once("%s", hint)
        for result in watched(settings.replay(catalog, source), source.name, source.duration):
            outputs.write(result)

    return play


def _paced(session: "Session", settings: "ReplaySettings", speed: float) -> Play:
    from egosense.service.feeds import replay_paced

    def play(catalog: "Catalog", source: "Source") -> None:
        if not session.is_stopped:
            replay_paced(
                session,
                catalog,
                source,
                speed=speed,
                options=settings.options,
                toggles=settings.toggles,
                start=settings.start,
                end=settings.end,
            )

    return play


def _report(error: InputError, note: Callable[[str], None]) -> int:
    note(str(error))
    log.error("error: %s", error)
    return 1


def _fill_folder(
    job: "Job",
    sources: list[str],
    library: "Library",
    *,
    jobs: int,
    cluster: str | None,
    json: bool,
) -> NoReturn:
    """Bad sources are listed last, where thousands of lines cannot bury them."""
    from egosense.api.batch.folder import write_folder

    seen, pipe = [], None if sys.stdout.isatty() else sys.stdout
    # Ray announces a lost node on standard output.
    with redirect_stdout(sys.stderr if pipe else sys.stdout):
        for each in write_folder(job, sources, library, jobs=jobs, cluster=cluster):
            seen.append(each)
            plain = f"{each.source}: {each.outcome}" + (f", {each.file}" if each.file else "")
            print_records([each], [plain], json=json, file=pipe)
            if each.file and each.note:
                log.warning("%s: %s", each.source, each.note)
    counts = Counter(each.outcome for each in seen)
    log.info("%s.", ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()))
    for each in seen:
        if each.outcome == "failed":
            log.error("error: %s%s", f"{each.source}: " * (each.source not in each.note), each.note)
    raise typer.Exit(2 if counts["failed"] else 0)


def parse_speed(text: str) -> float | None:
    """None for full speed."""
    if text.strip().lower() == "max":
        return None
    try:
        if 0.01 <= (factor := float(text.lower().removesuffix("x").replace(",", "."))) < math.inf:
            return factor
    except ValueError:
        pass
    raise InputError(f"--speed is max or a factor such as 1 or 0.5, not {text!r}.")


def parse_toggle(text: str) -> "Switch":
    from egosense.sensors.files.tracks import Switch

    match = re.fullmatch(r"([^=]+)=(on|off)@(\d+\.?\d*|\.\d+)s?", "".join(text.lower().split()))
    if not match:
        raise InputError(f"Cannot read the toggle {text!r}. Write it like video=off@3.")
    return Switch(parse_sensor(match[1]), on=match[2] == "on", at=float(match[3]))
