"""How this user's other commands reach a running service."""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from egosense.api.registry import WARNINGS_HEADER, ServiceKind, find_service
from egosense.errors import InputError
from egosense.secret_store import DASHBOARD_TOKEN, read_secret
from egosense.sensors.names import Sensor
from egosense.sensors.switches import Switches

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 30.0
POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Remote:
    url: str
    token: str = field(repr=False)

    @classmethod
    def find(cls, kinds: Sequence[ServiceKind] = ("run", "replay", "demo")) -> "Remote | None":
        url = find_service(kinds)
        return cls(url, read_secret(DASHBOARD_TOKEN)) if url else None

    def request(
        self, method: str, path: str, body: object = None, *, timeout: float | None = ANSWER_SECONDS
    ) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        # urllib would hand the token to any proxy that the environment names.
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=timeout)) as connection:
            try:
                text = None if body is None else json.dumps(body)
                connection.request(method, f"/api/{path}", text, headers)
                response = connection.getresponse()
                reply = json.loads(response.read() or "null")
            except (OSError, HTTPException, ValueError) as error:
                raise InputError(
                    f"egosense at {self.url} did not answer ({error}). Is it still running?"
                ) from error
        for warning in json.loads(response.getheader(WARNINGS_HEADER, "[]")):
            logger.warning("%s", warning)
        if response.status >= 400:
            raise InputError(reply["detail"])
        return reply


def switch_sensor(sensor: Sensor, *, on: bool) -> None:
    """Whether or not egosense is running. It stays so after a restart."""
    try:
        # First, so that a service that is just starting reads it.
        Switches().switch(sensor, on)
    finally:
        # Even if it cannot be saved, off has to take effect now.
        if (remote := Remote.find(["run"])) and sensor in remote.request("GET", "sensors"):
            remote.request("PUT", f"sensors/{sensor}", {"on": on})


def describe_sensors(sensors: Sequence[Sensor]) -> Iterator[str]:
    """Each one's switch and, if egosense is running, its state."""
    remote = Remote.find(["run"])
    running = remote.request("GET", "sensors") if remote else {}
    for each in sensors:
        line = f"{each}: {'off' if each in Switches().off else 'on'}"
        if remote and each not in running:
            line += " (not part of the current run)"
        elif remote and running[each]["on"]:
            state, reason = running[each]["state"], running[each]["reason"]
            line += f" ({state}: {reason})" if reason else f" ({state})"
        yield line


def teach_live(**lesson: object) -> str:
    """Count down on standard error, and return what the service says of the take."""
    # Not a demo, whose library would take the example with it.
    remote = Remote.find(("run", "replay"))
    if remote is None:
        raise InputError(
            "egosense is not running, so there is nothing to teach from. Start `egosense run` in "
            "another terminal, or give a file: `egosense teach NAME FILE`."
        )
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(remote.request, "POST", "teach", lesson, timeout=None)
        said = ""
        try:
            while not wait([answer], POLL_SECONDS).done:
                cue = _cue(remote.request("GET", "status"))
                if cue and cue != said:
                    logger.info("%s", said := cue)
        except KeyboardInterrupt:
            with suppress(InputError):
                remote.request("DELETE", "teach")
            raise
        return answer.result()["message"]


def _cue(status: dict[str, Any] | None) -> str:
    if not status or not (take := status["take"]):
        return ""
    if status["now"] < take["start"]:
        return f"Get ready: {math.ceil(take['start'] - status['now'])}"
    return f"Go. Recording for {round(take['end'] - take['start'], 1):g} s."
