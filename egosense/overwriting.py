"""The one rule for a file that the user names: replace only what egosense itself wrote there.

For each such file the cache keeps a receipt: a hash of what was written. A file that no longer
matches it has been edited by the user. A file with no receipt, from a killed command or an earlier
egosense, counts as egosense's only if its first bytes match the format's `opening` pattern.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.folders import cache_folder

_OPENING_BYTES = 1024


def check_replaceable(path: Path, *, force: bool, opening: bytes | None = None) -> None:
    """Called before the work. `opening` is a pattern that only egosense's own files begin with."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path} may not be written. Give another place.")
    if force or not has_content(path):
        return
    if was_edited(path):
        cause = "has been changed since egosense wrote it"
    elif _receipt(path).exists() or (opening and begins_with(path, opening)):
        return
    else:
        cause = "exists, and egosense has no record of writing it"
    raise InputError(f"{path} {cause}. Choose another name, or add --force to replace it.")


def has_content(path: Path) -> bool:
    """A named pipe or a device has nothing to lose."""
    return path.is_file() and path.stat().st_size > 0


def begins_with(path: Path, opening: bytes) -> bool:
    with path.open("rb") as file:
        return bool(re.match(opening, file.read(_OPENING_BYTES), re.DOTALL))


def was_edited(path: Path) -> bool:
    receipt = _receipt(path)
    return receipt.exists() and receipt.read_bytes() != _digest(path)


def keep_receipt(path: Path) -> None:
    # Without one, the worst is that the next command asks for --force.
    with suppress(OSError, InputError):
        if path.is_file():
            _receipt(path).parent.mkdir(mode=0o700, exist_ok=True)
            _receipt(path).write_bytes(_digest(path))


def drop_receipt(path: Path) -> None:
    """Called before appending, so that a kill does not leave the file looking edited."""
    with suppress(OSError, InputError):
        _receipt(path).unlink()


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """As `draft_of`, with a receipt. A link stays a link, and a private file stays private.

    With `private`, only its owner can read it, whoever could read the file that it replaces.
    """
    if path.exists() and not path.is_file():
        yield path
        return
    with draft_of(path.resolve()) as draft:
        if private or path.exists():
            draft.touch(mode=0o600)
        yield draft
        if not private:
            with suppress(OSError):
                shutil.copymode(path, draft)
    keep_receipt(path)


def replace_text(path: Path, text: str, *, private: bool = False) -> None:
    with replacing(path, private=private) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="")


def _receipt(path: Path) -> Path:
    return cache_folder() / "receipts" / hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
