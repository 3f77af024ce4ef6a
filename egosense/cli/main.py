"""The `egosense` command: gathers the commands, and turns errors into exit statuses."""

import gc
import importlib
import logging
import os
import pkgutil
import sys
from contextlib import suppress
from typing import Annotated

import typer

from egosense.cli import commands
from egosense.cli.settings import read_defaults
from egosense.errors import InputError
from egosense.folders import explain_unwritable
from egosense.service.outputs.streams import StdoutLost, check_stdout, guarded_streams

app = typer.Typer(
    help="Recognise what a wearer is doing from a camera, a microphone and an IMU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"egosense {version('egosense')}")
        raise typer.Exit


@app.callback()
def apply_settings(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option(
            "--version", is_eager=True, callback=_print_version, help="Print the version."
        ),
    ] = False,
) -> None:
    context.default_map = read_defaults(context.command)


def main() -> None:
    # NumPy's products here are tiny, and its idle threads would spin on the encoders' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with guarded_streams():
        logging.basicConfig(format="%(message)s")
        logging.getLogger("egosense").setLevel(logging.INFO)
        try:
            status = _run()
            sys.stdout.flush()
            check_stdout()
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            status = 2
    # Python would search all that the libraries hold for garbage, only to exit.
    gc.freeze()
    sys.exit(status)


def _run() -> str | int | None:
    try:
        with suppress(StdoutLost), explain_unwritable():
            app(prog_name="egosense")
    except SystemExit as ending:
        return ending.code
    return 0
