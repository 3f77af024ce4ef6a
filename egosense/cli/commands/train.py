"""`train` and `align`: make a bundle from recordings, with labels or without."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import options, training_options
from egosense.cli.option_groups import group, with_groups
from egosense.errors import InputError
from egosense.folders import aligned_folder, home_folder
from egosense.sensors.names import Subset
from egosense.text import counted

if TYPE_CHECKING:
    from egosense.training.bundling.calibration import Trust

app = typer.Typer()


@app.command()
@with_groups
def train(
    manifest: training_options.Manifest,
    out: Annotated[
        Path,
        typer.Option(metavar="BUNDLE", callback=options.one_folder, help="The folder to write."),
    ],
    config: training_options.ConfigChoice = None,
    choices: training_options.Choices = group(training_options.choices),
) -> None:
    """Learn the classes of a manifest's "train" split. A stopped run resumes.

    It starts from --bundle, such as `align`'s. Only --sensors see the labels.
    """
    request = choices.request(config, ignore_alignment=True)
    from egosense.training.train import train as train_bundle

    if trained := train_bundle(manifest, out.expanduser(), request):
        print(f"Wrote {out}, with {counted(len(trained.manifest.activities), 'class', 'classes')}.")
        print(f"Measure it with: egosense evaluate {manifest} --bundle {out}")


@app.command()
@with_groups
def align(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="None: what the journal has."),
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Its recordings. Its labels are not read.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: train and unlabelled.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="BUNDLE",
            callback=options.one_folder,
            help="Without it, the result becomes your default.",
        ),
    ] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Make the bundle before the last `align` the default.")
    ] = False,
    forget: Annotated[
        bool, typer.Option("--forget", help="Delete the features that runs have kept.")
    ] = False,
    json: options.Json = False,
    config: training_options.ConfigChoice = None,
    choices: training_options.Choices = group(training_options.choices),
    ego4d: options.Ego4dRoot = None,
) -> None:
    """Learn, with no labels, to recognise from sound and motion what the camera recognises."""
    if (undo or forget) and (sources or manifest or out):
        raise InputError("--undo and --forget take no recordings and no --out. Give them alone.")
    if undo or forget:
        _take_back(undo=undo, forget=forget)
        return
    if sources and manifest:
        raise InputError("Give either recordings or --manifest, not both.")
    if split and not manifest:
        raise InputError("--split chooses rows of a manifest. Give --manifest too.")

    request = replace(choices, reading=replace(choices.reading, ego4d=ego4d)).request(config)
    from egosense.training import align as aligning

    rows = aligning.rows_of_sources(sources, request) if sources else None
    if manifest:
        rows = aligning.rows_of_manifest(manifest, split)
    trust = aligning.align(request, rows, manifest=manifest, out=out and out.expanduser())
    if trust is not None:
        (_print_json if json else _print_report)(trust, out)


def _take_back(*, undo: bool, forget: bool) -> None:
    from egosense.journal.store import JournalStore
    from egosense.runtime.bundle_writer import undo_alignment

    if forget:
        megabytes = JournalStore(home_folder()).forget_live_features() / 1e6
        print(f"Deleted {megabytes:.1f} MB of features from runs. `journal forget` deletes all.")
    if undo:
        print(
            f"The {'earlier alignment' if undo_alignment() else 'default bundle'} is in use again."
        )


def _print_json(trust: "dict[Subset, Trust]", out: Path | None) -> None:
    import json

    measured = {
        "+".join(subset): {
            "windows": found.windows,
            "auroc": round(found.auroc, 4),
            "margin": round(found.margin, 4),
            "believed": found.believed,
        }
        for subset, found in trust.items()
    }
    print(json.dumps({"bundle": str(out or aligned_folder()), "trust": measured}))


def _print_report(trust: "dict[Subset, Trust]", out: Path | None) -> None:
    print("How far each sensor can be trusted: its agreement with the others on recordings that")
    print("were set aside, as AUROC with a 95% interval. 0.5 is guessing.")
    for subset, found in trust.items():
        verdict = "believed this far" if found.believed else "not believed"
        measure = f"{found.auroc:.2f} ± {found.margin:.2f} on {counted(found.windows, 'window')}"
        print(f"  {' + '.join(subset):<14} {measure}: {verdict}")
    if not any(found.believed for found in trust.values()):
        print("Nothing is believed yet, so recognition is as it was. More varied wear will help.")
    if out:
        print(f"Wrote {out}. Use it with --bundle.")
    else:
        print("This is now the default, from the next `run` on. `egosense align --undo` goes back.")
