"""`evaluate` and `reproduce`: the papers' tables."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from egosense.cli import options, source_options, training_options
from egosense.errors import InputError

app = typer.Typer()


@app.command()
def evaluate(
    manifest: training_options.Manifest,
    bundle: options.BundleFolder = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="The rows to test on. Default: test.")
    ] = None,
    events: Annotated[
        bool,
        typer.Option("--events", help="Score events on the whole recordings, with your library."),
    ] = False,
    activities: options.Activities = None,
    activities_file: options.ActivitiesFile = None,
    sensors: options.Sensors = None,
    ways: training_options.Ways = None,
    shots: training_options.Shots = None,
    episodes: training_options.Episodes = 1000,
    json: options.Json = False,
    out: training_options.ReportFolder = None,
    limit: training_options.Limit = None,
    seed: training_options.Seed = None,
    backend: options.BackendOption = options.BackendName.auto,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
) -> None:
    """Measure a bundle on labelled recordings: supervised, few-shot, and with sensors missing."""
    from egosense.cli.selection import selected_activities

    names = selected_activities(activities, activities_file)
    if events:
        if ways or shots or out or limit:
            raise InputError("--ways, --shots, --limit and --out are for the tables, not --events.")
        _print_events(manifest, split, names, bundle, sensors, backend, as_json=json)
        return
    if names:
        raise InputError("The tables use the manifest's labels. --activities goes with --events.")

    from egosense.sensors.files.options import SourceOptions

    request = training_options.build_request(
        bundle=bundle,
        config=None,
        sensors=sensors,
        backend=backend,
        reading=SourceOptions(imu_rate=imu_rate, imu_units=imu_units, imu_columns=imu_columns),
        limit=limit,
        seed=seed,
    )
    from egosense.training.evaluate import evaluate as measure

    tables = partial(
        measure, manifest, request, split=split, ways=ways, shots=shots, episodes=episodes
    )
    training_options.publish_report(tables, name="evaluate", out=out, json=json)


@app.command()
def reproduce(
    manifest: training_options.Manifest,
    config: training_options.ConfigChoice = None,
    bundle: options.BundleFolder = None,
    sensors: options.Sensors = None,
    ways: training_options.Ways = None,
    shots: training_options.Shots = None,
    episodes: training_options.Episodes = 10_000,
    json: options.Json = False,
    out: training_options.ReportFolder = None,
    limit: training_options.Limit = None,
    seed: training_options.Seed = None,
    backend: options.BackendOption = options.BackendName.auto,
    imu_rate: source_options.ImuRate = None,
    imu_units: source_options.ImuUnits = None,
    imu_columns: source_options.ImuColumns = None,
) -> None:
    """Run the trainings behind MMG-Ego4D's Tables 3 to 6, beside its figures. It resumes."""
    from egosense.sensors.files.options import SourceOptions

    request = training_options.build_request(
        bundle=bundle,
        config=config,
        sensors=sensors,
        backend=backend,
        reading=SourceOptions(imu_rate=imu_rate, imu_units=imu_units, imu_columns=imu_columns),
        limit=limit,
        seed=seed,
        stock_by_default=True,
    )
    from egosense.training.evaluation.few_shot import Protocol
    from egosense.training.reproduce import reproduce as run_all

    usual = Protocol()
    protocol = Protocol(ways or usual.ways, shots or usual.shots, episodes, request.config.seed)
    tables = partial(run_all, manifest, request, protocol)
    training_options.publish_report(tables, name="reproduce", out=out, json=json)


def _print_events(
    manifest: Path,
    split: str | None,
    names: list[str] | None,
    bundle: Path | None,
    sensors: str | None,
    backend: options.BackendName,
    *,
    as_json: bool,
) -> None:
    import msgspec

    from egosense.api.bundles import choose_bundle
    from egosense.runtime.library.library import Library
    from egosense.runtime.recognition.catalog import Catalog
    from egosense.runtime.recognition.model import Model
    from egosense.sensors.files.manifest import read_manifest
    from egosense.sensors.names import parse_sensors
    from egosense.training.data.checks import choose_split
    from egosense.training.evaluation.events import score_events

    chosen, everything = parse_sensors(sensors), read_manifest(manifest)
    split = choose_split(manifest, {row.split for row in everything}, split)
    rows = [row for row in everything if row.split == split and row.label]
    if not rows:
        raise InputError(f"{manifest} has no labelled row in the split {split!r}. Give --split.")
    with Model(choose_bundle(bundle), backend.value) as model:
        catalog = Catalog(model, Library(), only=names or sorted({row.label for row in rows}))
        scores = score_events(catalog, rows, sensors=chosen)
    print(msgspec.json.encode(scores).decode() if as_json else scores)
