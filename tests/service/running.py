"""An egosense command in a process of its own, watched from outside as a user's script would."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from json import loads
from pathlib import Path
from typing import Any, TypeVar

import psutil

from egosense.api.remote import Remote

Found = TypeVar("Found")

COMMAND = (sys.executable, "-m", "egosense")
# Generous, for a loaded machine.
PATIENCE_SECONDS = 120.0


class Running:
    def __init__(
        self,
        *arguments: object,
        home: Path,
        environment: Mapping[str, str] | None = None,
        json: bool = True,
    ) -> None:
        self.results: list[dict[str, Any]] = []
        # By a window's end, the wall-clock time at which its line was read.
        self.written_at: dict[float, float] = {}
        self.log = ""
        self.home = home
        self.environment = {**os.environ, "EGOSENSE_HOME": str(home), **(environment or {})}
        self.began = time.monotonic()
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments), *["--json"] * json],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # So that a signal can go to it and its drivers together, as Ctrl-C does.
            start_new_session=True,
        )
        self._readers = [
            threading.Thread(target=read, daemon=True)
            for read in (self._read_results, self._read_log)
        ]
        for reader in self._readers:
            reader.start()

    @property
    def address(self) -> str:
        return self.wait_for(lambda: re.search(r"Dashboard: (\S+)", self.log))[1]

    @property
    def remote(self) -> Remote:
        url, _, token = self.address.partition("/?token=")
        return Remote(url, token)

    @property
    def windows(self) -> list[dict[str, Any]]:
        return self.of_type("window")

    def of_type(self, kind: str) -> list[dict[str, Any]]:
        return [result for result in self.results if result["type"] == kind]

    def family(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def wait_for(self, find: Callable[[], Found | None]) -> Found:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            is_over = not any(reader.is_alive() for reader in self._readers)
            if found := find():
                return found
            if is_over or time.monotonic() > deadline:
                raise TimeoutError(f"It never happened.\n{self.results[-3:]}\n{self.log}")
            time.sleep(0.02)

    def next_window(self, *, using: list[str] | None = None) -> dict[str, Any]:
        """The first from now on, or the first that has exactly these sensors."""
        seen = len(self.windows)
        return self.wait_for(
            lambda: next((w for w in self.windows[seen:] if using in (None, w["sensors"])), None)
        )

    def command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Another command of the same user."""
        return subprocess.run(
            [*COMMAND, *arguments], env=self.environment, capture_output=True, text=True
        )

    def wait(self, seconds: float = PATIENCE_SECONDS) -> int:
        status = self.process.wait(seconds)
        for reader in self._readers:
            reader.join(seconds)
        return status

    def stop(self) -> int:
        self.process.terminate()
        return self.wait()

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        finally:
            self.process.kill()

    def _read_results(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in (line for line in lines if line.startswith("{")):
                result = loads(line)
                if result["type"] == "window":
                    self.written_at[result["end"]] = time.time()
                self.results.append(result)

    def _read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as lines:
            for line in lines:
                self.log += line
