"""`evaluate` and `reproduce`: the papers' tables."""

from collections.abc import Callable
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import options, training_options
from egosense.cli.option_groups import group, with_groups
from egosense.cli.selection import selected_activities
from egosense.errors import InputError
from egosense.folders import cache_folder
from egosense.overwriting import check_replaceable, replace_text

if TYPE_CHECKING:
    from egosense.training.evaluation.events import EventScores, EventTally
    from egosense.training.evaluation.figures import Results

app = typer.Typer()

_USUAL_WINDOW, _USUAL_HOP = 5.0, 1.0


class TableName(str, Enum):
    single_sensors = "3"
    few_shot = "4"
    supervised = "5"
    ablations = "6"
    other_ablations = "6.3"
    am3 = "am3"


class AblationName(str, Enum):
    no_alignment = "no-alignment"
    mlp = "mlp"
    no_prototypical_loss = "no-prototypical-loss"
    cls = "cls"
    no_modality_embedding = "no-modality-embedding"


@app.command()
@with_groups
def evaluate(
    manifest: training_options.Manifest,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="The rows to test on. Default: test.")
    ] = None,
    events: Annotated[
        bool,
        typer.Option("--events", help="Score events on the whole recordings, with your library."),
    ] = False,
    ignore_unlabelled: Annotated[
        bool,
        typer.Option("--ignore-unlabelled", help="With --events: only time that a row covers."),
    ] = False,
    window: options.Window = _USUAL_WINDOW,
    hop: options.Hop = _USUAL_HOP,
    names: list[str] | None = group(selected_activities),
    ways: training_options.Ways = None,
    shots: training_options.Shots = None,
    episodes: training_options.Episodes = 1000,
    json: options.Json = False,
    out: training_options.ReportFolder = None,
    force: options.Force = False,
    choices: training_options.Choices = group(training_options.choices),
) -> None:
    """Measure a bundle on labelled recordings: supervised, few-shot, and with sensors missing."""
    if events:
        if ways or shots or choices.limit:
            raise InputError("--ways, --shots and --limit are for the tables, not --events.")
        scored = partial(_score_events, manifest, split, names, choices, window, hop)
        _publish_events(partial(scored, ignore_unlabelled), manifest, out, force=force, json=json)
        return
    if ignore_unlabelled or (window, hop) != (_USUAL_WINDOW, _USUAL_HOP):
        raise InputError(
            "The tables use training's windows. --window, --hop and --ignore-unlabelled go with "
            "--events."
        )
    if names:
        raise InputError("The tables use the manifest's labels. --activities goes with --events.")

    request = choices.request()
    from egosense.training.evaluation.evaluate import evaluate as measure

    tables = partial(
        measure, manifest, request, split=split, ways=ways, shots=shots, episodes=episodes
    )
    _publish(tables, name="evaluate", out=out, force=force, json=json)


@app.command()
@with_groups
def reproduce(
    manifest: training_options.Manifest,
    config: training_options.ConfigChoice = None,
    table: Annotated[
        list[TableName] | None,
        typer.Option(case_sensitive=False, help="Only this table. It may be repeated."),
    ] = None,
    ablation: Annotated[
        list[AblationName] | None,
        typer.Option(case_sensitive=False, help="Only this ablation, beside the full model."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", min=1, max=100, help="Train N times, and give the spread.")
    ] = 1,
    by_group: Annotated[
        bool, typer.Option("--leave-one-group-out", help="Test on each group in turn: top-1 only.")
    ] = False,
    ways: training_options.Ways = None,
    shots: training_options.Shots = None,
    episodes: training_options.Episodes = 10_000,
    json: options.Json = False,
    out: training_options.ReportFolder = None,
    force: options.Force = False,
    choices: training_options.Choices = group(training_options.choices),
) -> None:
    """Run the trainings behind MMG-Ego4D's Tables 3 to 6, beside its figures. It resumes."""
    request = choices.request(config, ignore_alignment=True)
    from egosense.training.evaluation.few_shot import EpisodeProtocol
    from egosense.training.evaluation.reproduce import reproduce as run_all

    usual = EpisodeProtocol()
    protocol = EpisodeProtocol(
        ways or usual.ways, shots or usual.shots, episodes, request.config.seed
    )
    tables = partial(
        run_all,
        manifest,
        request,
        protocol,
        tables=[name.value for name in table or ()],
        ablations=[name.value for name in ablation or ()],
        seeds=seeds,
        by_group=by_group,
    )
    _publish(tables, name="reproduce", out=out, force=force, json=json)


def _publish(
    measure: "Callable[[], Results | None]", *, name: str, out: Path | None, force: bool, json: bool
) -> None:
    """Prints what `measure` returns, and writes its files."""
    from egosense.training.evaluation.report import as_json, as_text, write_report

    folder = _report_folder(name, out, force=force)
    if report := measure():
        write_report(report, folder)
        print(as_json(report) if json else as_text(report))
        _announce(folder)


def _publish_events(
    measure: "Callable[[], tuple[EventScores, EventTally]]",
    manifest: Path,
    out: Path | None,
    *,
    force: bool,
    json: bool,
) -> None:
    """As `_publish`, but a .json file as `out` gets the results alone."""
    import msgspec

    from egosense.training.evaluation.report import write_events_report

    if out and out.suffix.lower() == ".json":
        check_replaceable(out := out.expanduser(), force=force)
        scores, _ = measure()
        replace_text(out, msgspec.json.format(msgspec.json.encode(scores)).decode())
    elif out and (out.is_file() or (out.suffix and not out.exists())):
        raise InputError(f"With --events, --out is a folder or a .json file, not {out}.")
    else:
        folder = _report_folder("events", out, force=force)
        scores, tally = measure()
        write_events_report(f"Events against {manifest}", scores, tally, folder)
        _announce(folder)
    print(msgspec.json.encode(scores).decode() if json else scores)


def _report_folder(name: str, out: Path | None, *, force: bool) -> Path:
    from egosense.training.evaluation.report import prepare_folder

    folder = out.expanduser() if out else cache_folder() / "reports" / name
    prepare_folder(folder, force=force or not out)
    return folder


def _announce(folder: Path) -> None:
    page = folder / "report.html"
    typer.echo(f"Wrote {page} with results.json and predictions.csv beside it.", err=True)


def _score_events(
    manifest: Path,
    split: str | None,
    names: list[str] | None,
    choices: training_options.Choices,
    window: float,
    hop: float,
    ignore_unlabelled: bool,
) -> "tuple[EventScores, EventTally]":
    from egosense.api.library import Library
    from egosense.api.recognition import ReplaySettings
    from egosense.library.catalog import Catalog
    from egosense.sensors.files.manifest import read_manifest
    from egosense.training.data.checks import choose_split
    from egosense.training.evaluation.events import NOTHING, EventTally, score_events

    everything = read_manifest(manifest, labelled=False)
    split = choose_split(manifest, {row.split for row in everything}, split)
    rows = [row for row in everything if row.split == split]
    if not rows:
        raise InputError(f"{manifest} has no row in the split {split!r}. Give --split.")
    # Recordings of nothing alone try every activity in force.
    labels = sorted({row.label for row in rows if row.label.casefold() not in NOTHING})
    settings = ReplaySettings.parse(choices.sensors, window_seconds=window, hop_seconds=hop)
    library, tally = Library(bundle=choices.bundle, backend=choices.backend), EventTally()
    with library.load_model() as model:
        scores = score_events(
            Catalog(model, library.store, only=names or labels or None),
            rows,
            options=settings.options,
            reading=choices.reading,
            ignore_unlabelled=ignore_unlabelled,
            tally=tally,
        )
    return scores, tally
