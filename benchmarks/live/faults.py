"""How soon a fault shows in a sensor's state, and how soon the sensor is back."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import psutil

from benchmarks.live.wearable import ALL, Wearable
from tests.service.running import Running


@dataclass(frozen=True, slots=True)
class Fault:
    sensor: str
    name: str
    cause: Callable[[], object]
    mend: Callable[[], object] = lambda: None


def all_faults(wearable: Wearable, service: Running) -> list[Fault]:
    camera, microphone, imu = wearable.camera, wearable.microphone, wearable.imu
    faults = [
        Fault("video", "covered", camera.cover, camera.plug),
        Fault("audio", "muted", microphone.mute, microphone.plug),
    ]
    devices: dict[str, Any] = {"video": camera, "audio": microphone, "imu": imu}
    for sensor, device in devices.items():
        faults += [
            Fault(sensor, "device frozen", device.freeze, device.plug),
            Fault(sensor, "unplugged", device.unplug, device.plug),
            Fault(sensor, "driver killed", partial(_hit, service, sensor, psutil.Process.kill)),
            Fault(sensor, "driver frozen", partial(_hit, service, sensor, psutil.Process.suspend)),
        ]
    return faults


def faults(wearable: Wearable, _: float) -> Iterator[str]:
    with wearable.run() as service:
        service.next_window(using=ALL)
        for fault in all_faults(wearable, service):
            fault.cause()
            noticed = _seconds_until(service, fault.sensor, is_live=False)
            fault.mend()
            back = _seconds_until(service, fault.sensor, is_live=True)
            yield f"{fault.sensor}, {fault.name}: shown in {noticed:.1f} s, back in {back:.1f} s"


def _hit(service: Running, sensor: str, blow: Callable[[psutil.Process], None]) -> None:
    for driver in service.family()[1:]:
        with suppress(psutil.NoSuchProcess):
            if sensor in driver.cmdline():
                blow(driver)


def _seconds_until(service: Running, sensor: str, *, is_live: bool) -> float:
    began, remote = time.monotonic(), service.remote
    service.wait_for(
        lambda: (remote.request("GET", "status")["sensors"][sensor]["state"] == "live") == is_live
    )
    return time.monotonic() - began
