"""The `egosense` command: gathers the commands, and turns errors into exit statuses."""

import importlib
import io
import logging
import os
import pkgutil
import sys

import typer

from egosense.cli import commands
from egosense.cli.settings import read_defaults
from egosense.errors import InputError

app = typer.Typer(
    help="Recognise what a wearer is doing from a camera, a microphone and an IMU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


@app.callback()
def apply_settings(context: typer.Context) -> None:
    context.default_map = read_defaults(context.command)


def main() -> None:
    # NumPy's products here are tiny, and its idle threads would spin on the encoders' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("egosense").setLevel(logging.INFO)
    try:
        app(prog_name="egosense")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
