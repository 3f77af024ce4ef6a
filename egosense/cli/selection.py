"""The names that `--activities` and `--activities-file` give."""

import csv
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from egosense.errors import InputError
from egosense.text import read_text

MAX_FILE_BYTES = 2_000_000
_HEADERS = {"activity", "activities", "name", "names", "label", "labels"}


def was_typed(context: typer.Context) -> list[str]:
    """Those of the two options that are on the command line, as against in the settings."""
    return [
        name
        for name in ("activities", "activities_file")
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    ]


def _unless_overridden(context: typer.Context, option: typer.CallbackParam, value: Any) -> Any:
    """Either option on the command line overrides both in the settings."""
    typed = was_typed(context)
    return None if typed and option.name not in typed else value


def selected_activities(
    activities: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", callback=_unless_overridden, help="Only these. A new name is words only."
        ),
    ] = None,
    activities_file: Annotated[
        Path | None,
        typer.Option(callback=_unless_overridden, help="Like --activities, one a line."),
    ] = None,
) -> list[str] | None:
    """None if neither option was given. A name with a comma in it goes in double quotes."""
    if activities is None and activities_file is None:
        return None
    names = [name for line in (activities or "").splitlines() for name in _split(line, ",")]
    if activities_file is not None:
        names += _read_names(activities_file)
    if not names:
        raise InputError('No activity is named. Give some, as in --activities "cooking,typing".')
    return names


def _read_names(file: Path) -> list[str]:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{file} is over {MAX_FILE_BYTES:,} bytes. List one name a line.")
        # A spreadsheet saves separators for the empty columns beside the names.
        lines = [line.strip(" \t,;\x1a") for line in read_text(file).splitlines()]
        lines = [line for line in lines if line.strip() and not line.lstrip('"').startswith("#")]
        if len(lines) == 1:
            unquoted = re.sub(r'"[^"]*"', "", lines[0])
            return _split(lines[0], next((mark for mark in "\t;" if mark in unquoted), ","))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    except csv.Error as error:
        raise InputError(f"Cannot read {file}: {error}. List one name a line.") from error
    names = [_one_name(line, file) for line in lines]
    return names[1:] if names and names[0].lower() in _HEADERS else names


def _one_name(line: str, file: Path) -> str:
    if quoted := re.fullmatch(r'"((?:[^"]|"")*)"', line):
        return quoted[1].replace('""', '"').strip()
    # A comma with a space after it is part of a name. Any other separator may be between two.
    if re.search(r'\t|[,;](?! [^"])', line):
        raise InputError(
            f"{file} has the line {line[:60]!r}, which could be one name or several. "
            "List one name a line, or put this one in double quotes."
        )
    return re.sub(r"^[-*•]\s+", "", line).strip()


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells if cell.strip()]
