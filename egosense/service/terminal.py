"""Input from the terminal: single key presses, and the signals that ask for an orderly stop."""

import math
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

ReadKeys = Callable[[], str]

if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def key_presses() -> Iterator[ReadKeys | None]:
        """A function that returns the keys pressed since its last call; None with no keyboard."""
        yield (lambda: msvcrt.getwch() if msvcrt.kbhit() else "") if sys.stdin.isatty() else None

else:
    import select
    import termios
    import tty

    @contextmanager
    def key_presses() -> Iterator[ReadKeys | None]:
        """A function that returns the keys pressed since its last call; None with no keyboard."""
        if not _owns_terminal():
            yield None
            return
        modes = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        # Ctrl-S would freeze the view, and recognition with it.
        input_modes, *others = termios.tcgetattr(sys.stdin)
        termios.tcsetattr(sys.stdin, termios.TCSANOW, [input_modes & ~termios.IXON, *others])
        try:
            yield _read
        finally:
            with suppress(termios.error):  # The terminal may have been closed.
                termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)

    def _read() -> str:
        if not select.select([sys.stdin], [], [], 0)[0] or not _owns_terminal():
            return ""
        keys = os.read(sys.stdin.fileno(), 64).decode(errors="ignore")
        # The up arrow sends ESC [ A, which must not count as "a".
        return keys.partition("\x1b")[0]

    def _owns_terminal() -> bool:
        """A background job that touches the terminal would be stopped."""
        try:
            return os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return False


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
