"""Options that `train`, `align`, `evaluate` and `reproduce` share."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import options
from egosense.cli.option_groups import group
from egosense.errors import InputError
from egosense.sensors.names import Sensor, parse_sensors
from egosense.sensors.options import SourceOptions

if TYPE_CHECKING:
    from egosense.training.workspace import Request

Manifest = Annotated[
    Path, typer.Argument(metavar="MANIFEST", help="A CSV of recordings: path, label, group, split.")
]
ConfigChoice = Annotated[
    str | None,
    typer.Option("--config", metavar="TOML", help="Settings to change, or a preset such as paper."),
]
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
        "--out",
        metavar="DIR",
        callback=options.one_folder,
        help="For report.html, results.json and predictions.csv. Default: the cache.",
    ),
]


@dataclass(frozen=True, slots=True)
class Choices:
    """The options as typed. Only `request` imports PyTorch, which takes seconds."""

    bundle: Path | None
    sensors: tuple[Sensor, ...]
    limit: int | None
    seed: int | None
    backend: str
    reading: SourceOptions

    def request(self, config: str | None = None, *, ignore_alignment: bool = False) -> "Request":
        """With `ignore_alignment`, no --bundle means the default one even after `align`."""
        if importlib.util.find_spec("torch") is None:
            raise InputError(
                "This install has no PyTorch. Train on a machine with the full install."
            )
        from egosense.api.bundles import choose_bundle, default_bundle
        from egosense.training.config import load_config
        from egosense.training.workspace import Request

        settings = load_config(config)
        is_default = ignore_alignment and self.bundle is None
        return Request(
            base=default_bundle(()) if is_default else choose_bundle(self.bundle),
            config=settings if self.seed is None else settings.changed({"seed": self.seed}),
            sensors=self.sensors,
            backend=self.backend,
            reading=self.reading,
            limit=self.limit,
        )


def choices(
    bundle: options.BundleFolder = None,
    sensors: options.Sensors = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="For a trial: at most N rows of each split."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="For every choice.")] = None,
    backend: options.BackendOption = "auto",
    reading: SourceOptions = group(options.log_format),
) -> Choices:
    return Choices(bundle, parse_sensors(sensors), limit, seed, backend, reading)
