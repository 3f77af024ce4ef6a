"""Progress bars on standard error, or a line now and then where there is no terminal."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30.0

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], title: str, total: int) -> Iterator[Item]:
    console = Console(stderr=True)
    if console.is_terminal and log.isEnabledFor(logging.INFO):
        yield from track(items, escape(title), total=total, console=console, transient=True)
        return
    began = said = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - said >= SECONDS_BETWEEN_LINES:
            said = now
            left = in_words((now - began) / done * (total - done))
            log.info("%s: %d of %d, at most %s left", title, done, total, left)


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
