"""Keeps a run from holding on to what `journal forget` has erased, in any process."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from egosense.errors import InputError
from egosense.journal.store import JournalStore


class ForgetWatcher:
    def __init__(
        self, folder: Path, now: Callable[[], float], forget: Callable[[float, float], object]
    ) -> None:
        """`forget` drops a span in the run's seconds, and returns once it has."""
        self._store, self._now, self._forget = JournalStore(folder), now, forget
        self._seen = set(self._store.forgotten())
        # The Unix time of the run's second 0. A suspend or a change of clocks adds another.
        self._zeros: list[float] = []
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self.follow_clock()

    def follow_clock(self) -> None:
        self._zeros.append(time.time() - self._now())

    def check(self) -> None:
        """Not from the loop, which must never wait for the journal's file."""
        with self._lock, suppress(InputError):
            for period in set(self._store.forgotten()) - self._seen:
                for zero in self._zeros:
                    if period.until > zero:
                        self._forget(period.since - zero, min(period.until - zero, self._now()))
                self._seen.add(period)

    def check_soon(self) -> None:
        if not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(target=self.check, daemon=True)
            self._worker.start()
