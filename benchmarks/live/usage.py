"""What a running service and its drivers use, and how late its windows are."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import psutil

from tests.service.running import Running

SAMPLE_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class Usage:
    windows: int
    missed: int
    latencies_ms: list[float]
    # Of one core.
    cpu_percent: float
    runtime_cpu_percent: float
    pss_mb: list[float]

    def __str__(self) -> str:
        median, p95 = np.percentile(self.latencies_ms, [50, 95])
        thirds = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(self.pss_mb, 3))
        return (
            f"{self.windows} windows, {self.missed} missed; latency median {median:.0f} ms, "
            f"p95 {p95:.0f} ms; CPU {self.cpu_percent:.1f}% of one core "
            f"({self.runtime_cpu_percent:.1f}% without drivers); "
            f"PSS by thirds {thirds} MB, peak {max(self.pss_mb):.0f} MB"
        )


def measure(service: Running, seconds: float) -> Usage:
    family, seen = service.family(), len(service.windows)
    began, cpu, runtime_cpu = time.monotonic(), cpu_seconds(family), cpu_seconds(family[:1])
    samples = max(3, round(seconds / SAMPLE_SECONDS))
    pss = []
    for _ in range(samples):
        time.sleep(seconds / samples)
        pss.append(pss_mb(family))
    elapsed, windows = time.monotonic() - began, service.windows[seen:]
    return Usage(
        windows=len(windows),
        missed=round(windows[-1]["end"] - windows[0]["end"]) + 1 - len(windows),
        latencies_ms=[1000 * window["latency"] for window in windows],
        cpu_percent=100 * (cpu_seconds(family) - cpu) / elapsed,
        runtime_cpu_percent=100 * (cpu_seconds(family[:1]) - runtime_cpu) / elapsed,
        pss_mb=pss,
    )


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def pss_mb(processes: Iterable[psutil.Process]) -> float:
    return sum(process.memory_full_info().pss for process in processes) / 1e6
