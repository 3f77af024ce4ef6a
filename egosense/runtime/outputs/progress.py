"""How far a long replay has come, on standard error."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from egosense.runtime.outputs.wording import clock, one_line
from egosense.runtime.results import Result, WindowResult

logger = logging.getLogger(__name__)

LONG_SOURCE_SECONDS = 30.0
LOG_EVERY_SECONDS = 5.0


def with_progress(results: Iterable[Result], *, name: str, duration: float) -> Iterator[Result]:
    """The same results. A terminal gets a bar, and a log gets a line now and then."""
    if duration < LONG_SOURCE_SECONDS:
        return iter(results)
    show = _with_bar if sys.stderr.isatty() else _with_log
    return show(results, one_line(name), duration)


def _with_bar(results: Iterable[Result], name: str, duration: float) -> Iterator[Result]:
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=2,
        # Lines for the same terminal must go above the bar; lines for a pipe must stay there.
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        task = progress.add_task(name, total=duration)
        for result in results:
            if isinstance(result, WindowResult):
                progress.update(task, completed=result.end)
            yield result


def _with_log(results: Iterable[Result], name: str, duration: float) -> Iterator[Result]:
    logged_at = time.monotonic()
    for result in results:
        if isinstance(result, WindowResult) and time.monotonic() - logged_at > LOG_EVERY_SECONDS:
            logged_at = time.monotonic()
            done = 100 * result.end / duration
            logger.info("%s: %s of %s (%.0f%%)", name, clock(result.end), clock(duration), done)
        yield result
