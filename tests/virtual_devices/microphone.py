import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

RATE = 48_000


def is_installed():
    return all(map(shutil.which, ("pulseaudio", "pacat", "pactl")))


def hum():
    """A second of 440 Hz."""
    return 0.25 * np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)


class VirtualMicrophone:
    """A private PulseAudio server, whose null sink loops `sound` (floats at 48 kHz).

    A process that has `environment` finds it as the microphone `name`, and as its default.
    """

    name = "pulse"

    def __init__(self, sound=None):
        self.sound = hum() if sound is None else sound
        self._folder = Path(tempfile.mkdtemp(prefix="pulse-"))
        self.environment = {
            "PULSE_SERVER": f"unix:{self._folder}/socket",
            "PULSE_SOURCE": "vmic.monitor",
            "PULSE_COOKIE": f"{self._folder}/cookie",
        }
        self._server = self._player = None
        self.plug()

    @property
    def listeners(self):
        return len(self._pactl("list", "short", "source-outputs").splitlines())

    def freeze(self):
        self._server.send_signal(signal.SIGSTOP)

    def mute(self):
        self._pactl("set-source-mute", "vmic.monitor", "1")

    def plug(self):
        """Also undoes `freeze` and `mute`."""
        if self._server:
            self._server.send_signal(signal.SIGCONT)
            self._pactl("set-source-mute", "vmic.monitor", "0")
            return
        self._server = self._start(
            "pulseaudio -n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes",
            "-L",
            f"module-native-protocol-unix auth-anonymous=1 socket={self._folder}/socket",
            "-L",
            # Without norewinds, the first sound comes late and some is lost.
            f"module-null-sink sink_name=vmic rate={RATE} channels=1 format=s16le norewinds=1",
        )
        deadline = time.monotonic() + 30
        while "vmic.monitor" not in self._pactl("list", "short", "sources"):
            assert time.monotonic() < deadline, "PulseAudio did not start"
            time.sleep(0.05)
        self._player = self._start(f"pacat -d vmic --rate={RATE} --channels=1 --latency-msec=200")
        threading.Thread(target=self._loop, args=(self._player.stdin,), daemon=True).start()

    def unplug(self):
        for process in filter(None, (self._player, self._server)):
            process.kill()
            process.wait()
            process.stdin.close()
        (self._folder / "socket").unlink(missing_ok=True)
        self._server = self._player = None

    def close(self):
        self.unplug()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _loop(self, pipe):
        with suppress(OSError, ValueError):
            while True:
                pipe.write((self.sound * 32767).astype("<i2").tobytes())

    def _start(self, command, *arguments):
        return subprocess.Popen(
            [*command.split(), *arguments],
            bufsize=0,
            env=self._private_environment(),
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def _pactl(self, *arguments):
        return subprocess.run(
            ["pactl", *arguments], env=self._private_environment(), capture_output=True, text=True
        ).stdout

    def _private_environment(self):
        folders = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR"), str(self._folder))
        return os.environ | self.environment | folders
