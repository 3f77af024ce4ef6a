"""One sensor's samples, kept out of memory and read back in time order."""

import math
import tempfile
import threading
import weakref
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise
from typing import IO

import numpy as np
from numpy.typing import NDArray

from egosense.errors import InputError
from egosense.sensors.chunks import Seconds

Readings = NDArray[np.float64]

PAGE_SECONDS = 10.0
# Rows this far from all others have corrupt times, if they add up to under a second.
_STRAY_PAGES = 6
# Past this it is the clock that jumped, as when it is set. Replaying the gap would take hours.
_MAX_PAUSE_DAYS = 31
_DAY_PAGES = 24 * 3600 / PAGE_SECONDS
_IN_MEMORY_BYTES = 1 << 20
# No IMU resolves more than a float32 holds.
_ROW = np.dtype([("time", "f8"), ("values", "f4", 3)])


class Series:
    """Rows may be added in any order. Call `finish` before reading.

    Each batch is spooled to an unnamed file and indexed by the pages of time that it touches,
    so a seek reads only what it needs. In memory, a day at 200 Hz would take over 1 GB.
    """

    def __init__(self) -> None:
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._spool)
        self._lock = threading.Lock()
        # For each page, the byte offset and the number of rows of each run of it in the spool.
        self._runs: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._counts: Counter[int] = Counter()
        self._active: set[int] = set()
        self.pages: list[int] = []
        # The number of rows that were dropped for their corrupt times.
        self.strays = 0
        self.first = self.last = 0.0
        # The usual time between samples.
        self.step = 0.0

    def add(self, times: Seconds, values: Readings) -> NDArray[np.bool_]:
        """Returns which rows were whole. The others are not kept."""
        rows = np.column_stack([times, values])
        whole = np.ones(len(rows), bool)
        if not np.isfinite(rows).all():
            whole = np.isfinite(rows).all(axis=1)
            rows = rows[whole]
        rows = _in_time_order(rows)
        pages, starts, counts = np.unique(
            np.floor(rows[:, 0] / PAGE_SECONDS), return_index=True, return_counts=True
        )
        for page, start, count in zip(map(int, pages), starts, counts.tolist(), strict=True):
            self._runs[page].append((self._spool.tell() + int(start) * _ROW.itemsize, count))
            self._counts[page] += count
        self._active.update(
            map(int, pages[np.logical_or.reduceat(rows[:, 1:].any(axis=1), starts)])
        )
        packed = np.empty(len(rows), _ROW)
        packed["time"], packed["values"] = rows[:, 0], rows[:, 1:].clip(-1e30, 1e30)
        try:
            self._spool.write(packed.tobytes())
            self._spool.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the log's readings in {tempfile.gettempdir()}: {error.strerror}. A "
                "day at 100 Hz takes 175 MB for each sensor. Free some space there, or set TMPDIR "
                "to another folder."
            ) from None
        return whole

    @property
    def active_pages(self) -> list[int]:
        """Those that hold anything but zeros."""
        return [page for page in self.pages if page in self._active]

    def finish(self) -> "Series":
        if not self._counts:
            return self
        fullest = self._counts.most_common(1)[0][0]
        # A page may hold a single row, where times are in the wrong unit.
        sampled = [fullest] if self._counts[fullest] > 1 else sorted(self._counts)[:20]
        self.step = usual_step(np.concatenate([self._rows(page)[:, 0] for page in sampled]))
        self.pages = self._credible_pages(fullest)
        self.strays = self._counts.total() - sum(self._counts[page] for page in self.pages)
        self._runs = {page: self._runs[page] for page in self.pages}
        self.first = float(self._rows(self.pages[0])[0, 0])
        self.last = float(self.read(self.pages[-1] * PAGE_SECONDS, np.inf)[0][-1])
        return self

    def read(self, start: float, end: float) -> tuple[Seconds, Readings]:
        """The samples from `start` to before `end`, at strictly rising times."""
        start, end = max(start, self.first), min(end, (self.pages[-1] + 1) * PAGE_SECONDS)
        pages = range(math.floor(start / PAGE_SECONDS), math.floor(end / PAGE_SECONDS) + 1)
        rows = np.concatenate([np.empty((0, 4)), *(self._spread(page) for page in pages)])
        rows = rows[slice(*np.searchsorted(rows[:, 0], [start, end]))]
        return rows[:, 0], rows[:, 1:]

    def _rows(self, page: int) -> Readings:
        parts = []
        with self._lock:
            for offset, count in self._runs.get(page, ()):
                self._spool.seek(offset)
                parts.append(self._spool.read(count * _ROW.itemsize))
        packed = np.frombuffer(b"".join(parts), _ROW)
        return _in_time_order(np.column_stack([packed["time"], packed["values"]]))

    def _spread(self, page: int) -> Readings:
        """A coarse clock stamps several samples alike: space them out toward the next stamp."""
        rows = self._rows(page)
        if not np.diff(rows[:, 0]).all():
            stamps, starts, counts = np.unique(rows[:, 0], return_index=True, return_counts=True)
            room = np.diff(stamps, append=(page + 1) * PAGE_SECONDS)
            spacing = np.minimum(room / counts, self.step)
            places = np.arange(len(rows)) - np.repeat(starts, counts)
            rows[:, 0] += places * np.repeat(spacing, counts)
            rows = rows[np.diff(rows[:, 0], prepend=-np.inf) > 0]
        return rows

    def _credible_pages(self, fullest: int) -> list[int]:
        pages = [
            page
            for cluster in _clusters(sorted(self._counts), _STRAY_PAGES)
            if fullest in cluster or sum(self._counts[page] for page in cluster) * self.step >= 1
            for page in cluster
        ]
        # Days from the rest, rows are real only if their times advance as the others' do.
        pages = [
            page
            for cluster in _clusters(pages, _DAY_PAGES)
            if fullest in cluster or self._keeps_pace(max(cluster, key=self._counts.__getitem__))
            for page in cluster
        ]
        if (days := np.diff(pages).max(initial=0) / _DAY_PAGES) > _MAX_PAUSE_DAYS:
            raise InputError(
                f"The IMU log's clock jumps by {days:,.0f} days. Split the log there, or give "
                "--imu-rate HZ to count its rows as one unbroken recording."
            )
        return pages

    def _keeps_pace(self, page: int) -> bool:
        return self.step / 10 < usual_step(self._rows(page)[:, 0]) < self.step * 10


def _discard(spool: IO[bytes]) -> None:
    # On a full disk, closing tries to write again.
    with suppress(OSError):
        spool.close()


def _clusters(pages: list[int], max_gap: float) -> list[list[int]]:
    cuts = [at for at in range(1, len(pages)) if pages[at] - pages[at - 1] > max_gap]
    return [pages[start:end] for start, end in pairwise([0, *cuts, len(pages)])]


def _in_time_order(rows: Readings) -> Readings:
    is_sorted = (rows[1:, 0] >= rows[:-1, 0]).all()
    return rows if is_sorted else rows[np.argsort(rows[:, 0], kind="stable")]


def usual_step(times: Seconds) -> float:
    """The time between samples, unmoved by gaps, repeated stamps or a few wrong ones."""
    stamps, counts = np.unique(times[np.isfinite(times)], return_counts=True)
    if len(stamps) < 2:
        return 0.0
    lag = min(16, max(1, len(stamps) // 4))
    rows_before = np.cumsum(counts) - counts
    spans = (stamps[lag:] - stamps[:-lag]) / (rows_before[lag:] - rows_before[:-lag])
    return float(np.median(spans))
