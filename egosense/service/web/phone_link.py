"""Joins the phone's drivers, which the web server feeds, to the sensor bus."""

import asyncio
import time

from egosense.secret_store import PHONE_PAGE_TOKEN, is_secret
from egosense.sensors.bus.sockets import Publisher
from egosense.sensors.devices.live import LiveFeed
from egosense.sensors.feed import Notice
from egosense.sensors.names import Sensor
from egosense.sensors.phone.page import PageDriver
from egosense.sensors.phone.sensor_logger import LoggerDriver
from egosense.sensors.switches import Switches

PUMP_SECONDS = 0.25


class PhoneLink:
    """Once made, it is used only on the server's thread."""

    def __init__(self, feed: LiveFeed, switches: Switches) -> None:
        choices = feed.choices
        sign = (choices.imu_sign or "auto").lower()
        self.page = PageDriver(choices.served_by("phone page"), sign=sign)
        self.logger = LoggerDriver(sign=sign) if choices.logger_address else None
        self.switches, self.frame_rate = switches, choices.frame_rate
        # The one that the page last used.
        self.token: str | None = None
        self._publisher = Publisher(feed.endpoint)

    def wanted(self) -> list[Sensor]:
        """The sensors that the page should have open."""
        wanted = self._publisher.wanted() - self.switches.off
        return [sensor for sensor in self.page.sensors if sensor in wanted]

    def flush(self, *, heartbeat: bool = False) -> None:
        """Send what the drivers have. That all is well, which chunks show too, is a `heartbeat`."""
        self._publisher.wanted()
        now = time.monotonic()
        from_logger = self.logger.poll(now) if self.logger else ()
        for sensor, item in (*self.page.poll(now), *from_logger):
            is_well = isinstance(item, Notice) and item == Notice("streaming", item.device)
            if heartbeat or not is_well:
                self._publisher.send(sensor, item)

    async def pump(self) -> None:
        """Keeps the sensors' states current while no phone is sending."""
        try:
            while True:
                if self.token and not is_secret(PHONE_PAGE_TOKEN, self.token):
                    self.token = None
                    self.page.revoke()
                self.flush(heartbeat=True)
                await asyncio.sleep(PUMP_SECONDS)
        finally:
            self._publisher.close()
