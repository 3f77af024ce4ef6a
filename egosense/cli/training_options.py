"""Options that `train`, `align`, `evaluate` and `reproduce` share."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli.options import BackendName

if TYPE_CHECKING:
    from egosense.sensors.files.options import SourceOptions
    from egosense.training.evaluation.figures import Report
    from egosense.training.workspace import Request

log = logging.getLogger(__name__)

Manifest = Annotated[
    Path, typer.Argument(metavar="MANIFEST", help="A CSV of recordings: path, label, group, split.")
]
ConfigChoice = Annotated[
    str | None,
    typer.Option("--config", metavar="TOML", help="Settings to change, or a preset such as paper."),
]
Limit = Annotated[
    int | None,
    typer.Option("--limit", metavar="N", min=1, help="For a trial: at most N rows of each split."),
]
Seed = Annotated[int | None, typer.Option("--seed", metavar="N", min=0, help="For every choice.")]
Ways = Annotated[
    int | None,
    typer.Option("--ways", metavar="N", min=2, help="Classes in an episode. Default: 5."),
]
Shots = Annotated[
    int | None, typer.Option("--shots", metavar="K", min=1, help="Examples of each. Default: 5.")
]
Episodes = Annotated[int, typer.Option("--episodes", metavar="N", min=2, max=100_000)]
ReportFolder = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="For results.json and report.html. Default: the cache."
    ),
]


def build_request(
    *,
    bundle: Path | None,
    config: str | None,
    sensors: str | None,
    backend: BackendName,
    reading: "SourceOptions",
    limit: int | None,
    seed: int | None,
    stock_by_default: bool = False,
) -> "Request":
    """With `stock_by_default`, no --bundle means the stock one even after `align`."""
    import importlib.util

    from egosense.api.bundles import choose_bundle, default_bundle
    from egosense.errors import InputError
    from egosense.sensors.names import parse_sensors

    if importlib.util.find_spec("torch") is None:
        raise InputError("This install has no PyTorch. Train on a machine with the full install.")
    from egosense.training.config import load_config
    from egosense.training.workspace import Request

    chosen, settings = parse_sensors(sensors), load_config(config)
    return Request(
        base=default_bundle() if stock_by_default and bundle is None else choose_bundle(bundle),
        config=settings if seed is None else settings.changed({"seed": seed}),
        sensors=chosen,
        backend=backend.value,
        reading=reading,
        limit=limit,
    )


def publish_report(
    measure: "Callable[[], Report | None]", *, name: str, out: Path | None, json: bool
) -> None:
    """Prints what `measure` returns, and writes its files."""
    from egosense.folders import cache_folder
    from egosense.training.evaluation.report import as_json, as_text, prepare_folder, write_report

    folder = out.expanduser() if out else cache_folder() / "reports" / name
    prepare_folder(folder)
    if report := measure():
        write_report(report, folder)
        print(as_json(report) if json else as_text(report))
        log.info("Wrote %s and results.json beside it.", folder / "report.html")
