"""The names that `--activities` and `--activities-file` give."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from egosense.errors import InputError

MAX_FILE_BYTES = 2_000_000


def selected_activities(
    activities: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these. A new name is words only.")
    ] = None,
    activities_file: Annotated[
        Path | None, typer.Option(help="Like --activities, one a line.")
    ] = None,
) -> list[str] | None:
    """None if neither option was given. A name with a comma in it goes in double quotes."""
    if activities is None and activities_file is None:
        return None
    names = [
        name
        for row in csv.reader((activities or "").splitlines(), skipinitialspace=True)
        for name in row
    ]
    if activities_file is not None:
        names += _read_names(activities_file)
    names = [name.strip() for name in names if name.strip()]
    if not names:
        raise InputError('No activity is named. Give some, as in --activities "cooking,typing".')
    return names


def _read_names(file: Path) -> list[str]:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{file} is over {MAX_FILE_BYTES:,} bytes. List one name a line.")
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    # A spreadsheet saves one column with quotes, and separators for the empty ones beside it.
    names = [line.strip().rstrip(",;\t").strip().strip('"') for line in lines]
    return [name for name in names if not name.startswith("#")]
