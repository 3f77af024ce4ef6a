"""Standard output and error that can be closed, full or blocked without stopping the work."""

import io
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from errno import EINVAL
from pathlib import Path
from typing import Any, TextIO

from egosense.errors import InputError

logger = logging.getLogger(__name__)

Printer = Callable[[str], None]

# Why standard output cannot be written, once that is so. Any thread may add to it.
stdout_failures: list[OSError] = []

MAX_QUEUED_LINES = 1000
CLOSE_TIMEOUT_SECONDS = 0.3


class StdoutLost(Exception):
    """Stops a command whose only result is what it prints."""


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Within this, printing never raises. `check_stdout` reports a full disk afterwards."""
    stdout_failures.clear()
    out, err = _guarded(sys.stdout, stdout_failures), _guarded(sys.stderr, [])
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            out.flush()
            err.flush()


def check_stdout() -> None:
    if stdout_failures and not _reader_has_left():
        raise InputError(f"Cannot write to standard output: {stdout_failures[0].strerror}.")


def print_now(line: str) -> None:
    """Raises `StdoutLost` once nobody gets the lines, which ends a long stream of them."""
    print(line, flush=True)
    if stdout_failures:
        raise StdoutLost


def outlasting_stdout(printer: Printer, *, stop_with_reader: bool = False) -> Printer:
    """Wraps `printer` so that losing standard output does not stop a command with files to finish.

    With `stop_with_reader`, a closed pipe still stops it.
    """
    is_lost = False

    def attempt(line: str) -> None:
        nonlocal is_lost
        try:
            if not is_lost:
                printer(line)
        except StdoutLost:
            if stop_with_reader and _reader_has_left():
                raise
            is_lost = True
            logger.info("Standard output takes no more. Going on, for --out.")

    return attempt


def _reader_has_left() -> bool:
    # On Windows, writing to a closed pipe is an invalid argument.
    failure = stdout_failures[0]
    return isinstance(failure, BrokenPipeError) or (os.name == "nt" and failure.errno == EINVAL)


class _ErrorRecordingFile(io.FileIO):
    """Puts its first write error in `failures`, and discards everything from then on."""

    def __init__(self, descriptor: int, failures: list[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._failures = failures

    def write(self, data: Any) -> int:
        if not self._failures:
            try:
                return super().write(data)
            except OSError as error:
                self._failures.append(error)
        return len(data)


def _guarded(stream: TextIO | None, failures: list[OSError]) -> TextIO:
    if stream is None:
        # This also takes the free descriptor, which would otherwise go to some file of results.
        return Path(os.devnull).open("w", encoding="utf-8", errors="backslashreplace")
    if stream.isatty():
        # A Windows console needs its own kind of file.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        return stream
    file = io.BufferedWriter(_ErrorRecordingFile(stream.fileno(), failures))
    return io.TextIOWrapper(file, stream.encoding, "backslashreplace", line_buffering=True)


class DetachedPrinter:
    """Prints from a thread, so that a reader who stops reading blocks nothing else.

    Closing waits for the last lines, but only briefly once `is_stopped` returns true.
    """

    def __init__(self, is_stopped: Callable[[], bool]) -> None:
        self._is_stopped = is_stopped
        self._lines: deque[str] = deque(maxlen=MAX_QUEUED_LINES)
        self._wake = threading.Event()
        self._is_closed = self._has_warned = False
        self._thread = threading.Thread(target=self._drain, name="stdout", daemon=True)
        self._thread.start()

    def print(self, line: str) -> None:
        if stdout_failures:
            raise StdoutLost
        if len(self._lines) == MAX_QUEUED_LINES and not self._has_warned:
            self._has_warned = True
            logger.warning("Standard output is not being read, so its oldest lines are dropped.")
        self._lines.append(line)
        self._wake.set()

    def close(self) -> None:
        self._is_closed = True
        self._wake.set()
        self._thread.join(CLOSE_TIMEOUT_SECONDS)
        while self._thread.is_alive() and not self._is_stopped():
            self._thread.join(CLOSE_TIMEOUT_SECONDS)

    def _drain(self) -> None:
        # A file of its own: Python cannot exit while a thread is stuck inside sys.stdout.
        descriptor, encoding = os.dup(sys.stdout.fileno()), sys.stdout.encoding
        with suppress(OSError), os.fdopen(descriptor, "w", 1, encoding, "replace") as file:
            while self._lines or not self._is_closed:
                if not self._lines:
                    self._wake.wait()
                    self._wake.clear()
                    continue
                try:
                    print(self._lines.popleft(), file=file)
                except OSError as error:
                    stdout_failures.append(error)
                    raise
