"""The journal's saved switch. It is a file of its own, so that off needs no database."""

import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.text import counted

FILE_NAME = "journal.sqlite"
LEAST_LIMIT_BYTES = 1_000_000
_SAVED, _SET_ASIDE = "journal.json", "journal.off"


class JournalSettings(msgspec.Struct, frozen=True):
    on: bool = False
    # Whether small pictures and short sounds are kept too.
    pictures: bool = False
    limit_bytes: int = 5_000_000_000
    # When they were saved, so that `journal off` can end a `run --learn`.
    saved: float = 0.0


def read_settings(folder: Path) -> JournalSettings:
    """A file that cannot be read means off, and never a limit that the journal is already past."""
    for name in (_SAVED, _SET_ASIDE):
        try:
            content, saved_at = (folder / name).read_bytes(), (folder / name).stat().st_ctime
            settings = msgspec.json.decode(content, type=JournalSettings)
        except FileNotFoundError:
            continue
        except OSError:
            settings, saved_at = _with_room(folder), 0.0
        except msgspec.DecodeError:
            settings = _with_room(folder)
        if name == _SET_ASIDE:
            settings = JournalSettings(limit_bytes=settings.limit_bytes, saved=saved_at)
        return settings
    return JournalSettings()


def switch(
    folder: Path, *, on: bool, pictures: bool | None = None, limit: int | None = None
) -> None:
    """Pictures must be asked for each time, unless it is only the limit that changes."""
    path, aside, saved = folder / _SAVED, folder / _SET_ASIDE, read_settings(folder)
    if pictures is None:
        pictures = saved.pictures and limit is not None
    settings = JournalSettings(on, on and pictures, limit or saved.limit_bytes, time.time())
    try:
        with draft_of(path) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(msgspec.json.encode(settings))
        aside.unlink(missing_ok=True)
    except OSError as error:
        if on:
            raise InputError(f"Cannot write {path}: {error.strerror}. Make room.") from error
        # Off must work on a full disk, where a new name needs no room.
        with suppress(FileNotFoundError):
            path.replace(aside)
        aside.touch(mode=0o600)


def checked_limit(given: float | str) -> int:
    limit = parse_bytes(given) if isinstance(given, str) else int(given)
    if limit < LEAST_LIMIT_BYTES:
        raise InputError(
            f"A limit of {counted(limit, 'byte')} is too small for the journal. Give 1MB or more."
        )
    # The most that JSON and SQLite hold exactly.
    return min(limit, 2**53)


def parse_bytes(text: str) -> int:
    if match := re.fullmatch(
        r"(\d{1,15}(?:[.,]\d\d?)?) ?(?:([kmgt])(i?)b?|b|bytes?)", text.strip().lower()
    ):
        unit = (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
        return round(float(match[1].replace(",", ".")) * unit)
    raise InputError(f"{text!r} is not a size. Give one with its unit, such as 500MB or 2.5GB.")


def _with_room(folder: Path) -> JournalSettings:
    """For when the limit is lost. It is the least multiple of the usual one that fits."""
    usual, size = JournalSettings().limit_bytes, 0
    with suppress(OSError):
        size = (folder / FILE_NAME).stat().st_size
    return JournalSettings(limit_bytes=usual * (1 + size // usual))
