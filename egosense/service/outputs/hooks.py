"""`--exec` and `--webhook`: acting on each start and end, without ever holding up recognition."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from base64 import b64encode
from collections import deque
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, Protocol
from urllib.parse import quote, unquote, urlsplit

import msgspec
import psutil

from egosense.errors import InputError
from egosense.runtime.results import Result, WindowResult
from egosense.wording import one_line

logger = logging.getLogger(__name__)

MAX_WAITING_EVENTS = 100
COMMAND_SECONDS = 30.0
ANSWER_SECONDS = 5.0
# The pause before each further attempt at a webhook.
RETRY_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
# How long the last events may delay the end of a run.
CLOSE_SECONDS = 5.0
_CONNECTIONS: dict[str, type[HTTPConnection]] = {"http": HTTPConnection, "https": HTTPSConnection}
_VARIABLES = ("type", "activity", "track", "id", "score", "time", "reason", "utc", "source")


class Action(Protocol):
    option: str

    def __call__(self, event: dict[str, Any], abandoned: threading.Event) -> str | None:
        """Returns what went wrong. It gives up soon after `abandoned` is set."""


class Hook:
    """Does an action for each event, in order, on a thread of its own."""

    def __init__(self, action: Action) -> None:
        self._action = action
        self._waiting: deque[dict[str, Any]] = deque(maxlen=MAX_WAITING_EVENTS)
        self._changed = threading.Condition()
        self._abandoned = threading.Event()
        self._is_closed = self._is_dropping = False
        self._thread = threading.Thread(target=self._work, name=action.option, daemon=True)
        self._thread.start()

    def write(self, result: Result) -> None:
        if isinstance(result, WindowResult):
            return
        with self._changed:
            if len(self._waiting) == MAX_WAITING_EVENTS and not self._is_dropping:
                self._is_dropping = True
                logger.warning("%s is too slow, so the oldest events are dropped.", self._option)
            self._waiting.append(msgspec.to_builtins(result))
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join(CLOSE_SECONDS)
        if self._thread.is_alive():
            logger.warning("%s had not finished %d events.", self._option, len(self._waiting) + 1)
            self._abandoned.set()
            self._thread.join(1.0)

    @property
    def _option(self) -> str:
        return self._action.option

    def _work(self) -> None:
        while not self._abandoned.is_set() and (event := self._next()):
            fault = self._action(event, self._abandoned)
            if fault and not self._abandoned.is_set():
                what = one_line(f"the {event['type']} of {event['activity']}")
                logger.warning("%s failed for %s: %s.", self._option, what, one_line(fault))

    def _next(self) -> dict[str, Any] | None:
        with self._changed:
            self._is_dropping &= bool(self._waiting)
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            return self._waiting.popleft() if self._waiting else None


class Command:
    """The shell gets the user's own words and nothing else. The event is only ever data."""

    option = "--exec"

    def __init__(self, command: str) -> None:
        if not command.strip():
            raise InputError("--exec needs a command, such as ./on-event.sh.")
        self._command = command

    def __call__(self, event: dict[str, Any], abandoned: threading.Event) -> str | None:
        line = json.dumps(event)
        variables = {f"EGOSENSE_{key.upper()}": str(event.get(key, "")) for key in _VARIABLES}
        try:
            process = subprocess.Popen(
                self._command,
                shell=True,
                env=os.environ | variables | {"EGOSENSE_EVENT": line},
                stdin=subprocess.PIPE,
                # Standard output is for results.
                stdout=sys.__stderr__ or subprocess.DEVNULL,
                # So that the Ctrl-C which ends the events does not end their commands.
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return f"it could not be started ({error})"
        assert process.stdin
        with suppress(OSError), process.stdin:
            process.stdin.write(f"{line}\n".encode())
        deadline = time.monotonic() + COMMAND_SECONDS
        while time.monotonic() < deadline and not abandoned.is_set():
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(0.1)
                return f"it exited with status {status}" if status else None
        _kill_with_children(process)
        return f"it was stopped after {COMMAND_SECONDS:g} s"


class Webhook:
    """No message quotes more than the host, since the rest of such an address is its secret."""

    option = "--webhook"

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            self._host, self._port = (parts.hostname or "").encode("idna").decode(), parts.port
            self._kind = _CONNECTIONS[parts.scheme]
            if not self._kind(self._host).host:
                raise ValueError
        except (ValueError, KeyError, HTTPException):
            raise InputError(
                "--webhook takes http[s]://[USER:PASSWORD@]HOST[:PORT]/PATH."
            ) from None
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._target = quote(target, safe="%/?:@!$&'()*+,;=[]")
        self._headers = {"Content-Type": "application/json", "User-Agent": "egosense"}
        if parts.username is not None:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"

    def __call__(self, event: dict[str, Any], abandoned: threading.Event) -> str | None:
        for pause in (0.0, *RETRY_SECONDS):
            if abandoned.wait(pause):
                return None
            try:
                status = self._post(event)
            except (OSError, HTTPException) as error:
                fault = f"{self._host} could not be reached ({error})"
                continue
            if 200 <= status < 300:
                return None
            fault = f"{self._host} answered with status {status}"
            # Any other refusal would only be repeated. A redirect is not followed.
            if status < 500 and status not in (408, 429):
                break
        return fault

    def _post(self, event: dict[str, Any]) -> int:
        port = self._port or self._kind.default_port
        with closing(self._kind(self._host, port, timeout=ANSWER_SECONDS)) as connection:
            connection.request("POST", self._target, json.dumps(event).encode(), self._headers)
            return connection.getresponse().status


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error):
        shell = psutil.Process(process.pid)
        for each in (shell, *shell.children(recursive=True)):
            with suppress(psutil.Error):
                each.kill()
    process.wait()
