"""The cost of live recognition, and how soon it starts."""

import subprocess
import time
from collections.abc import Iterator
from statistics import median

import numpy as np

from benchmarks.live.usage import measure
from benchmarks.live.wearable import ALL, Wearable
from tests.service.running import COMMAND
from tests.virtual_devices.microphone import RATE

STARTS = 5
# A microphone's own hiss, at -60 dBFS.
QUIET_ROOM = np.random.default_rng(0).normal(0, 1e-3, RATE)


def moving(wearable: Wearable, seconds: float) -> Iterator[str]:
    with wearable.run() as service:
        service.wait_for(lambda: "Dashboard" in service.log)
        yield f"Moving footage: {measure(service, seconds)}"
        complete = sum(window["sensors"] == ALL for window in service.windows)
        dropped = service.remote.request("GET", "status")["health"]["dropped_frames"]
        yield f"  {complete} of {len(service.windows)} had all sensors; {dropped} frames dropped"


def resting(wearable: Wearable, seconds: float) -> Iterator[str]:
    wearable.keep_still()
    with wearable.run() as service:
        service.wait_for(lambda: len(service.windows) >= 5)
        yield f"A still scene, with outdoor sound: {measure(service, seconds)}"
        outdoors, heard = wearable.microphone.sound, len(service.windows)
        wearable.microphone.sound = QUIET_ROOM
        # Until the sound that is playing has ended, and left the window.
        service.wait_for(lambda: len(service.windows) > heard + len(outdoors) / RATE + 6)
        yield f"Still and quiet: {measure(service, seconds)}"
        wearable.microphone.sound = outdoors
        service.remote.request("PUT", "sensors/video", {"on": False})
        service.wait_for(lambda: len(service.family()) == 3)
        yield f"The camera off: {measure(service, seconds)}"
    wearable.move()


def starting(wearable: Wearable, _: float) -> Iterator[str]:
    times = [_time_one_start(wearable) for _ in range(STARTS)]
    for name in times[0]:
        each = [start[name] for start in times]
        yield f"{name}: median {median(each):.2f} s, longest {max(each):.2f} s"


def _time_one_start(wearable: Wearable) -> dict[str, float]:
    began = time.monotonic()
    subprocess.run([*COMMAND, "--help"], check=True, capture_output=True)
    times = {"`egosense --help`": time.monotonic() - began}
    with wearable.run() as service:
        service.wait_for(lambda: service.log.count(": live") >= len(ALL))
        times["Start to capturing with all three, models loaded"] = time.monotonic() - service.began
        service.wait_for(lambda: service.windows)
        times["Start to the first window"] = time.monotonic() - service.began
        began = time.monotonic()
        service.stop()
        times["SIGTERM to exit"] = time.monotonic() - began
    return times
