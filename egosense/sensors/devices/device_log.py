"""A line on standard error whenever a device's state changes."""

import logging
from collections.abc import Mapping

from egosense.sensors.feed import DeviceStatus
from egosense.sensors.names import Sensor

log = logging.getLogger(__name__)


class DeviceLog:
    def __init__(self) -> None:
        self._said: dict[Sensor, str] = {}

    def update(self, statuses: Mapping[Sensor, DeviceStatus]) -> None:
        for sensor, status in statuses.items():
            device = f" ({status.device})" if status.device else ""
            line = f"{sensor}: {status.state}{device}. {status.reason}".strip()
            if line != self._said.get(sensor) and (status.state != "starting" or status.reason):
                self._said[sensor] = line
                log.info("%s", line)
