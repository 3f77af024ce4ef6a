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
from egosense.overwriting import check_replaceable, replacing

if TYPE_CHECKING:
    from egosense.training.evaluation.figures import Results

app = typer.Typer()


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
        file = _events_file(out, force=force) if out else None
        _print_events(manifest, split, names, choices, as_json=json, file=file)
        return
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
    from egosense.training.evaluation.report import as_json, as_text, prepare_folder, write_report

    folder = out.expanduser() if out else cache_folder() / "reports" / name
    prepare_folder(folder, force=force or not out)
    if report := measure():
        write_report(report, folder)
        print(as_json(report) if json else as_text(report))
        typer.echo(
            f"Wrote {folder / 'report.html'} with results.json and predictions.csv beside it.",
            err=True,
        )


def _events_file(out: Path, *, force: bool) -> Path:
    """A JSON file, or results.json in a folder, as for the tables."""
    out = out.expanduser()
    if out.suffix.lower() != ".json":
        if out.is_file() or (out.suffix and not out.exists()):
            raise InputError(f"With --events, --out is a folder or a .json file, not {out}.")
        out.mkdir(parents=True, exist_ok=True)
        out /= "results.json"
    check_replaceable(out, force=force)
    return out


def _print_events(
    manifest: Path,
    split: str | None,
    names: list[str] | None,
    choices: training_options.Choices,
    *,
    as_json: bool,
    file: Path | None,
) -> None:
    import msgspec

    from egosense.api.library import Library
    from egosense.library.catalog import Catalog
    from egosense.sensors.files.manifest import read_manifest
    from egosense.training.data.checks import choose_split
    from egosense.training.evaluation.events import NOTHING, score_events

    everything = read_manifest(manifest, labelled=False)
    split = choose_split(manifest, {row.split for row in everything}, split)
    rows = [row for row in everything if row.split == split]
    if not rows:
        raise InputError(f"{manifest} has no row in the split {split!r}. Give --split.")
    # Recordings of nothing alone try every activity in force.
    labels = sorted({row.label for row in rows if row.label.casefold() not in NOTHING})
    library = Library(bundle=choices.bundle, backend=choices.backend)
    with library.load_model() as model:
        catalog = Catalog(model, library.store, only=names or labels or None)
        scores = score_events(catalog, rows, sensors=choices.sensors, reading=choices.reading)
    if file:
        with replacing(file) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(scores)))
    print(msgspec.json.encode(scores).decode() if as_json else scores)
