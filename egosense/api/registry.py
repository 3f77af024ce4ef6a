"""How a service makes itself known to this user's other commands.

A lock says that it is alive, since the system releases that however the process ends.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.folders import home_folder

# The version of every WebSocket and MQTT message. It rises when a field changes or goes.
SCHEMA_VERSION = 1
# What a route warned of, as a JSON list.
WARNINGS_HEADER = "Egosense-Warnings"
# "journal" is the dashboard alone, with no sensor.
ServiceKind = Literal["run", "replay", "demo", "journal"]
# Longer than a client holds the lock to look at it.
CLAIM_SECONDS = 0.3


@contextmanager
def register(kind: ServiceKind) -> Iterator[Callable[[str], None]]:
    """Gives the function that records this service's address.

    There is one `run` at a time. A second replay or demo goes ahead, and cannot be found.
    """
    lock, address_file = _lock(kind), _address_file(kind)
    with suppress(Timeout):
        lock.acquire(timeout=CLAIM_SECONDS)
    if not lock.is_locked:
        if kind == "run":
            raise InputError(
                "egosense is already running. `egosense dashboard` prints its address; "
                "stop it with Ctrl-C before you start another."
            )
        yield lambda url: None
        return
    try:
        address_file.unlink(missing_ok=True)
        yield partial(_write_address, address_file)
    finally:
        address_file.unlink(missing_ok=True)
        lock.release()


def _write_address(file: Path, url: str) -> None:
    try:
        with draft_of(file) as draft:
            draft.write_text(url, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot write in {home_folder()} ({error.strerror}), so `egosense sensor` "
            "could not reach this run. Free some space, or set EGOSENSE_HOME."
        ) from error


def find_service(kinds: Sequence[ServiceKind]) -> str | None:
    """The address of the first of these that is running."""
    for kind in kinds:
        with suppress(FileNotFoundError):
            url = _address_file(kind).read_text(encoding="utf-8")
            try:
                with _lock(kind).acquire(blocking=False):
                    # Left by a killed service. Its port may now be a stranger's.
                    _address_file(kind).unlink()
            except Timeout:
                return url
    return None


def _lock(kind: ServiceKind) -> FileLock:
    return FileLock(home_folder() / f"{kind}.lock")


def _address_file(kind: ServiceKind) -> Path:
    return home_folder() / f"{kind}.address"
