"""Ctrl-C, SIGTERM and a closed terminal as a request to stop in good order."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# `timeout` and `make` pass one signal on twice, so only a later one means "now".
REPEAT_SECONDS = 2.0


@contextmanager
def on_signals(stop: Callable[[], None]) -> Iterator[None]:
    first_at = math.inf

    def handle(number: int, _: object) -> None:
        nonlocal first_at
        first_at = min(first_at, time.monotonic())
        if time.monotonic() - first_at > REPEAT_SECONDS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a closed terminal is to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
