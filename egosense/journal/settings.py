"""The journal's saved switch. It is a file of its own, so that off needs no database."""

import re
import time
from pathlib import Path

import msgspec

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.text import counted

LEAST_LIMIT_BYTES = 1_000_000


class JournalSettings(msgspec.Struct, frozen=True):
    on: bool = False
    # Whether small pictures and short sounds are kept too.
    pictures: bool = False
    limit_bytes: int = 5_000_000_000
    # When they were saved, so that `journal off` can end a `run --learn`.
    saved: float = 0.0


def read_settings(folder: Path) -> JournalSettings:
    """A file that cannot be read means off."""
    try:
        return msgspec.json.decode((folder / "journal.json").read_bytes(), type=JournalSettings)
    except (OSError, msgspec.DecodeError):
        return JournalSettings()


def switch(
    folder: Path, *, on: bool, pictures: bool | None = None, limit: int | None = None
) -> None:
    """Pictures must be asked for each time, unless it is only the limit that changes."""
    if limit is not None and limit < LEAST_LIMIT_BYTES:
        raise InputError(
            f"A limit of {counted(limit, 'byte')} is too small for the journal. Give 1MB or more."
        )
    path, saved = folder / "journal.json", read_settings(folder)
    if pictures is None:
        pictures = saved.pictures and limit is not None
    settings = JournalSettings(on, on and pictures, limit or saved.limit_bytes, time.time())
    try:
        with draft_of(path) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(msgspec.json.encode(settings))
    except OSError:
        # Off must work on a full disk.
        if on:
            raise
        path.unlink(missing_ok=True)


def parse_bytes(text: str) -> int:
    if match := re.fullmatch(
        r"(\d{1,15}(?:[.,]\d\d?)?) ?(?:([kmgt])(i?)b?|b|bytes?)", text.strip().lower()
    ):
        unit = (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
        return round(float(match[1].replace(",", ".")) * unit)
    raise InputError(f"{text!r} is not a size. Give one with its unit, such as 500MB or 2.5GB.")
