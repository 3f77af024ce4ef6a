import os
import pty
import shutil
import tempfile
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path

import numpy as np

HEADER = "time (s),accel_x (g),accel_y (g),accel_z (g),gyro_x (deg/s),gyro_y (deg/s),gyro_z (deg/s)"


def walking(seconds):
    """Acceleration in g, then angular speed in deg/s: two steps a second, with z up."""
    step = np.sin(2 * np.pi * 2 * seconds)
    return 0.1 * step, 0.0, 1 + 0.3 * step, 20 * step, 0.0, 5.0


class VirtualImu:
    """A board on a pty. It prints boot text and its header once, then `motion(seconds)`."""

    def __init__(self, motion=walking, *, rate=100):
        self.motion = motion
        self._rate = rate
        self._folder = Path(tempfile.mkdtemp(prefix="imu-"))
        # Like a udev link, this name outlasts a replug.
        self.port = str(self._folder / "ttyIMU")
        self._thread = None
        self.plug()

    def freeze(self):
        """Stop sending, with the port still there."""
        self._frozen = True

    def plug(self):
        """Also undoes `freeze`."""
        self._frozen = False
        if self._thread is None:
            self._board, self._line = pty.openpty()
            tty.setraw(self._line)
            os.set_blocking(self._board, False)
            Path(self.port).symlink_to(os.ttyname(self._line))
            self._unplugged = threading.Event()
            self._thread = threading.Thread(target=self._send, daemon=True)
            self._thread.start()

    def unplug(self):
        if self._thread:
            self._unplugged.set()
            self._thread.join()
            self._thread = None
            Path(self.port).unlink()
            os.close(self._board)
            os.close(self._line)

    def close(self):
        self.unplug()
        shutil.rmtree(self._folder)

    def write(self, data):
        # A real board, too, loses what nobody reads.
        with suppress(BlockingIOError):
            os.write(self._board, data)

    def _send(self):
        self.write(b"\xff\x00ets Jun  8 2016 00:22:57\r\nMPU6050 ready\r\n%s\r\n" % HEADER.encode())
        booted, sent = time.monotonic(), 0
        while not self._unplugged.wait(0.01):
            due = int((time.monotonic() - booted) * self._rate)
            for seconds in np.arange(sent, due) / self._rate:
                values = ",".join(f"{value:.4f}" for value in (seconds, *self.motion(seconds)))
                if not self._frozen:
                    self.write(f"{values}\r\n".encode())
            sent = due
