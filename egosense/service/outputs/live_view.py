"""The terminal's live view: sensors and top scores in place, with events scrolling above."""

import logging
import sys
from collections.abc import Sequence
from itertools import islice

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from egosense.runtime.results import EventStart, Result, WindowResult
from egosense.service.outputs.lines import other_tracks, plain_line, verdict
from egosense.service.outputs.status import ActivitySummary, Countdown, Status
from egosense.wording import clock, one_line

SHOWN_SCORES = 5
WIDEST = 100
STATE_STYLES = {"live": "green", "warming up": "yellow", "stale": "yellow", "unusable": "red"}


class LiveView:
    def __init__(self, *, keys: str = "") -> None:
        self._keys = keys
        self._window: WindowResult | None = None
        self._live = Live(
            console=Console(), auto_refresh=False, redirect_stderr=sys.stderr.isatty()
        )
        terminal = sys.stderr
        self._live.start()
        # Log lines have to pass through the view, or it would draw over them.
        self._logs = [
            (handler, handler.setStream(sys.stderr) or terminal)
            for handler in logging.getLogger().handlers
            if isinstance(handler, logging.StreamHandler) and handler.stream is terminal
        ]

    def write(self, result: Result) -> None:
        if isinstance(result, WindowResult):
            self._window = result
        else:
            style = "bold green" if isinstance(result, EventStart) else "dim"
            self._live.console.print(Text(plain_line(result), style=style))

    def show(self, status: Status, activities: Sequence[ActivitySummary]) -> None:
        width = min(WIDEST, self._live.console.width)
        self._live.update(draw(status, self._window, keys=self._keys, width=width), refresh=True)

    def close(self) -> None:
        for handler, stream in self._logs:
            handler.setStream(stream)
        self._live.stop()


def draw(status: Status, window: WindowResult | None, *, keys: str, width: int) -> Panel:
    headline = verdict(window) if window else "starting"
    parts: list[RenderableType] = [
        _text(headline, "bold green" if window and window.activity else "bold"),
        _tracks(window),
        _scores(window),
        _sensors(status),
    ]
    if status.take:
        parts.append(_text(_countdown(status.take, status.now), "bold magenta"))
    if status.advice:
        parts.append(_text(status.advice, "yellow"))
    title = f"egosense · {status.source} · {clock(status.now)}"
    if status.health.latency is not None:
        title += f" · {status.health.latency * 1000:.0f} ms"
    return Panel(
        Group(*parts),
        title=_text(title, "none"),
        title_align="left",
        subtitle=_text(keys) if keys else None,
        border_style="bright_black",
        width=width,
    )


def _tracks(window: WindowResult | None) -> Text:
    """One line at most, so that the rows below do not jump."""
    said = other_tracks(window) if window else {}
    text = _text(" · ".join(f"{track}: {name}" for track, name in said.items()), "cyan")
    text.no_wrap, text.overflow = True, "ellipsis"
    return text


def _scores(window: WindowResult | None) -> Table:
    table = Table.grid(Column(width=30, no_wrap=True), Column(ratio=1), Column(), padding=(0, 1))
    table.expand = True
    for name, score in islice(window.scores.items() if window else (), SHOWN_SCORES):
        colour = "green" if window and name == window.activity else "cyan"
        bar = ProgressBar(1.0, score, complete_style=colour, finished_style=colour)
        table.add_row(_text(name), bar, f"{score:.2f}")
    # A fixed height keeps the sensors' rows from jumping.
    for _ in range(SHOWN_SCORES + 1 - table.row_count):
        table.add_row("")
    return table


def _sensors(status: Status) -> Table:
    table = Table.grid(Column(width=6), Column(width=12), Column(), padding=(0, 1))
    for name, sensor in status.sensors.items():
        state = _text(f"● {sensor.state}", STATE_STYLES.get(sensor.state, "dim"))
        device = sensor.device if status.kind == "run" else ""
        table.add_row(name, state, _text(sensor.reason or device, "dim"))
    return table


def _countdown(take: Countdown, now: float) -> str:
    if now < take.start:
        return f"Teaching {take.activity} in {take.start - now:.0f} s: get ready"
    return f"Teaching {take.activity}: {max(0, take.end - now):.0f} s to go"


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style=style)
