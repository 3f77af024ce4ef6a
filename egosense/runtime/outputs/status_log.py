"""Changes of the service's state as log lines, for when there is no live view."""

import logging
from collections.abc import Sequence

from egosense.runtime.outputs.status import ActivitySummary, Status
from egosense.runtime.outputs.wording import one_line

logger = logging.getLogger(__name__)


class StatusLog:
    def __init__(self) -> None:
        self._said: dict[str, str] = {}

    def show(self, status: Status, activities: Sequence[ActivitySummary]) -> None:
        for name, sensor in status.sensors.items():
            if sensor.state not in ("warming up", "standby"):
                reason = f" ({sensor.reason})" if sensor.reason else ""
                self._say(name, f"{name}: {sensor.state}{reason}")
        self._say("advice", status.advice)

    def _say(self, subject: str, text: str) -> None:
        if text and text != self._said.get(subject):
            logger.info("%s", one_line(text))
        self._said[subject] = text
