"""What must stay flat over a soak, and what must come out even."""

from collections.abc import Sequence
from typing import Any

import psutil

from benchmarks.live.usage import pss_mb


class Ledger:
    def __init__(self) -> None:
        self.windows = self.events = 0
        self.open_events: set[str] = set()

    def add(self, result: dict[str, Any]) -> None:
        if result["type"] == "window":
            self.windows += 1
        elif result["type"] == "start":
            self.events += 1
            self.open_events.add(result["id"])
        else:
            self.open_events.remove(result["id"])

    def __str__(self) -> str:
        return f"{self.windows} windows, {self.events} events, {len(self.open_events)} never ended"


def resources(processes: Sequence[psutil.Process]) -> str:
    threads = sum(process.num_threads() for process in processes)
    handles = sum(process.num_fds() for process in processes)
    return f"PSS {pss_mb(processes):.0f} MB, {threads} threads, {handles} file handles"
