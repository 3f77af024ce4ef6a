"""The service's sensor states and health, gathered from its parts."""

import logging
import math
from collections import deque
from collections.abc import Mapping

from egosense.runtime.embedding.model import Model
from egosense.runtime.recognizer import RESTING, StreamRecognizer
from egosense.runtime.windows.state import SensorState
from egosense.sensors.feed import DeviceStatus
from egosense.sensors.names import Sensor
from egosense.service.outputs.status import Health, SensorStatus

logger = logging.getLogger(__name__)

LATENCY_WINDOWS = 60
# The service counts as overloaded for this long after it last had to drop something.
OVERLOAD_SECONDS = 30.0


def sensor_status(device: DeviceStatus, data: SensorState, *, on: bool) -> SensorStatus:
    """The driver knows why a device is gone; the buffers know whether its data is any use."""
    if not on:
        return SensorStatus(False, "off", device=device.device)
    if data == RESTING:
        return SensorStatus(True, "standby", data.reason, device.device)
    if device.state == "failed":
        return SensorStatus(True, "unusable", device.reason, device.device)
    if device.state == "starting" and (device.reason or data.state == "warming up"):
        return SensorStatus(True, "warming up", device.reason, device.device)
    return SensorStatus(True, data.state, data.reason, device.device)


class HealthMonitor:
    def __init__(self, recognizer: StreamRecognizer, model: Model) -> None:
        self._recognizer = recognizer
        self._model = model
        self._latencies: deque[float] = deque(maxlen=LATENCY_WINDOWS)
        self._windows = 0
        self._dropped = self._lost_chunks = 0
        self._overloaded_until = -math.inf
        self._timed_from = self._timed_until = recognizer.options.origin
        self._camera_seconds = 0.0

    @property
    def camera_share(self) -> float | None:
        elapsed = self._timed_until - self._timed_from
        return round(self._camera_seconds / elapsed, 3) if self._camera_seconds else None

    def count_window(self, latency: float) -> None:
        self._windows += 1
        self._latencies.append(latency)

    def update(self, now: float, devices: Mapping[Sensor, DeviceStatus]) -> None:
        if "video" in devices and devices["video"].state == "streaming":
            self._camera_seconds += now - self._timed_until
        self._timed_until = now
        self._lost_chunks = sum(device.lost_chunks for device in devices.values())
        dropped = self._recognizer.skipped_windows + self._recognizer.dropped_frames
        if dropped > self._dropped:
            if now > self._overloaded_until:
                logger.warning(
                    "Recognition cannot keep up, so it is skipping old frames and windows. Close "
                    "other programs, raise --hop, or switch the camera off."
                )
            self._dropped, self._overloaded_until = dropped, now + OVERLOAD_SECONDS

    def health(self, *, invalid_chunks: int, clock_jumps: int) -> Health:
        latencies = sorted(self._latencies)
        return Health(
            backends=self._model.encoders.descriptions,
            latency=latencies[len(latencies) // 2] if latencies else None,
            latency_p95=latencies[math.ceil(0.95 * len(latencies)) - 1] if latencies else None,
            windows=self._windows,
            skipped_windows=self._recognizer.skipped_windows,
            dropped_frames=self._recognizer.dropped_frames,
            lost_chunks=self._lost_chunks,
            invalid_chunks=invalid_chunks + self._recognizer.invalid_chunks,
            clock_jumps=clock_jumps,
            overloaded=self._timed_until < self._overloaded_until,
            camera_share=self.camera_share,
            running_seconds=round(self._timed_until - self._timed_from, 1),
        )
