"""The loop that saves a feed."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from egosense.sensors.devices.device_log import DeviceLog
from egosense.sensors.feed import Feed
from egosense.sensors.names import Sensor
from egosense.sensors.recording.recorder import Recorder


def record_feed(
    feed: Feed,
    folder: Path,
    *,
    switched_off: Callable[[], Collection[Sensor]],
    duration: float | None = None,
) -> float:
    """Until `duration` or Ctrl-C, following the user's switches. Returns the seconds recorded."""
    recorder, device_log = Recorder(folder), DeviceLog()
    end = math.inf if duration is None else duration
    off: set[Sensor] = set()
    try:
        with suppress(KeyboardInterrupt):
            while feed.complete_until() < end and feed.ended_at() is None:
                for sensor in (off ^ set(switched_off())) & feed.statuses().keys():
                    off ^= {sensor}
                    feed.switch(sensor, on=sensor not in off)
                    recorder.switch(sensor, on=sensor not in off, at=feed.now())
                for chunk in feed.receive(timeout_seconds=0.1):
                    if chunk.start < end:
                        recorder.write(chunk)
                device_log.update(feed.statuses())
    finally:
        end = min(end, feed.ended_at() or feed.now())
        recorder.close(at=end)
    return end
