"""This machine's lasting secrets: its CURVE key, and the token in a phone's address."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.utils import z85

from egosense.errors import InputError
from egosense.folders import home_folder

KEY_BYTES = 32


def stored_secret(name: str, *, size: int) -> str:
    """Hexadecimal, made on first use and readable only by its owner."""
    path = home_folder() / name
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, suppress(FileExistsError):
            draft = Path(folder, name)
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_hex(size))
            # Appears whole or not at all, and never replaces one that another process made.
            os.link(draft, path)
    secret = path.read_text(errors="replace").strip()
    if not _is_hex(secret, size):
        raise InputError(f"{path} is damaged. Delete it, and pair your devices again.")
    return secret


def machine_key() -> str:
    return stored_secret("bus.key", size=KEY_BYTES)


def new_key() -> str:
    return secrets.token_hex(KEY_BYTES)


def public_key(secret: str) -> str:
    """Keys are hexadecimal, since ZeroMQ's own spelling is full of shell characters."""
    return z85.decode(zmq.curve_public(z85.encode(bytes.fromhex(secret)))).hex()


def check_key(text: str, *, option: str) -> str:
    key = text.strip().lower()
    if not _is_hex(key, KEY_BYTES):
        raise InputError(
            f"{option} needs 64 hexadecimal digits, not {text!r}. "
            "Run `egosense publish --show-key` on the other machine, and copy what it prints."
        )
    return key


def _is_hex(text: str, size: int) -> bool:
    return len(text) == 2 * size and set(text) <= set("0123456789abcdef")
