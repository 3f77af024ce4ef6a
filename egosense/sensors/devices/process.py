"""A driver in a process of its own: `main` runs there, and a `Supervisor` keeps it running.

The process reads its settings from standard input, and ends when that closes.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import msgspec

from egosense.child_command import command_to_call
from egosense.errors import InputError
from egosense.sensors.bus.sockets import Endpoint, Publisher, new_stream_id
from egosense.sensors.chunks import Chunk
from egosense.sensors.devices.channel import Channel
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.driver import Driver
from egosense.sensors.feed import Notice
from egosense.sensors.names import Sensor

# Between tries to open a device. The last repeats, and is shorter than the supervisor's timeout.
_RETRY_SECONDS = (0.25, 0.5, 1.0, 1.0, 1.0, 2.0)
_PR_SET_PDEATHSIG = 1
# A driver that says nothing for this long has frozen. Imports and opening get longer.
_FROZEN_SECONDS = 3.0
_FROZEN_OPENING_SECONDS = 15.0
_EXIT_SECONDS = 0.5
_RESTART_SECONDS = 1.0
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # A user's own serial.py in the working folder must not stand in for the library.
    "PYTHONSAFEPATH": "1",
}


@dataclass(frozen=True, slots=True)
class DriverSettings:
    """Sent through a pipe, since a command line would show a camera's password to every user."""

    sensor: Sensor
    choices: DeviceChoices
    endpoint: Endpoint
    stream: int
    header: str


def make_driver(sensor: Sensor, choices: DeviceChoices, *, header: str = "") -> Driver:
    """Imports only the one driver's libraries."""
    name = choices.named(sensor)
    if sensor == "video":
        from egosense.sensors.devices.camera import Camera

        return Camera(name, frame_rate=choices.frame_rate, frame_size=choices.frame_size)
    if sensor == "audio":
        from egosense.sensors.devices.microphone import Microphone

        return Microphone(name, batch_seconds=choices.batch_seconds)
    if name and name.lower().startswith("i2c"):
        from egosense.sensors.devices.mpu6050 import Mpu6050

        return Mpu6050(name, batch_seconds=choices.batch_seconds)
    from egosense.sensors.devices.serial_imu import SerialImu

    return SerialImu(choices, header=header)


def stream_with_retries(settings: DriverSettings) -> Iterator[Chunk | Notice]:
    """The driver's output, reopening its device for as long as it fails."""
    driver, failures = None, 0
    while True:
        try:
            driver = driver or make_driver(
                settings.sensor, settings.choices, header=settings.header
            )
            for item in driver.stream():
                failures = failures if isinstance(item, Notice) else 0
                yield item
        except InputError as error:
            yield Notice("failed", reason=str(error))
        except Exception as error:
            # This process has no terminal, so the bus is the only way to tell the user.
            yield Notice("failed", reason=f"The driver failed with {error!r}. Replug the device.")
        time.sleep(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)])
        failures += 1


def main() -> None:
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=DriverSettings)
    _die_with_parent()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with closing(Publisher(settings.endpoint, stream=settings.stream)) as publisher:
        while settings.sensor not in publisher.wanted(timeout_seconds=1):
            pass
        for item in stream_with_retries(settings):
            publisher.send(settings.sensor, item)


def _die_with_parent() -> None:
    if sys.platform == "linux":
        # Works even while this process is stopped, or stuck inside a device's library.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class Supervisor:
    """Call it from one thread that outlives it: on Linux a driver dies with that thread."""

    def __init__(self, channel: Channel, choices: DeviceChoices, endpoint: Endpoint) -> None:
        self._channel, self._choices, self._endpoint = channel, choices, endpoint
        self._process: subprocess.Popen[bytes] | None = None
        self._kill_at: float | None = None
        self._start_at = 0.0

    @property
    def pid(self) -> int | None:
        return process.pid if (process := self._process) else None

    def update(self, now: float) -> None:
        """Start, stop or replace the process, as its channel's state calls for."""
        process, channel = self._process, self._channel
        if process is None:
            if channel.is_open and now >= self._start_at:
                self._start(now)
        elif process.poll() is not None:
            if self._kill_at is None:
                channel.fail(f"Its driver ended with status {process.returncode}. Restarting it.")
            else:
                self._start_at = now
            self._forget(process)
        elif self._kill_at is not None:
            if now >= self._kill_at:
                process.kill()
        elif channel.stream is None:
            # The sensor was switched off, though it may be on again by now.
            self.stop(now)
        elif now - channel.heard_at > self._timeout():
            channel.fail("It has stopped responding. Restarting its driver.")
            self.stop(now)

    def stop(self, now: float) -> None:
        if self._process and self._kill_at is None:
            self._channel.stream = None
            self._process.terminate()
            self._kill_at = now + _EXIT_SECONDS

    def wait(self, now: float) -> None:
        """After `stop`, until the process has gone."""
        if process := self._process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0.0, (self._kill_at or now) - now))
            process.kill()
            process.wait()
            self._forget(process)

    def _timeout(self) -> float:
        return _FROZEN_SECONDS if self._channel.is_delivering else _FROZEN_OPENING_SECONDS

    def _start(self, now: float) -> None:
        channel, stream = self._channel, new_stream_id()
        channel.expect(stream, now)
        settings = DriverSettings(
            channel.sensor, self._choices, self._endpoint, stream, channel.header
        )
        self._start_at = now + _RESTART_SECONDS
        try:
            self._process = subprocess.Popen(
                [*command_to_call(__name__, "main"), channel.sensor],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                # ALSA, FFmpeg and OpenCV write here unasked.
                stderr=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT,
                # Ctrl-C is for the runtime, which then stops its drivers.
                start_new_session=True,
            )
            assert self._process.stdin
            self._process.stdin.write(msgspec.json.encode(settings) + b"\n")
        except OSError as error:
            channel.fail(f"Cannot start its driver: {error.strerror}.")

    def _forget(self, process: subprocess.Popen[bytes]) -> None:
        if process.stdin:
            process.stdin.close()
        self._process = self._kill_at = None
