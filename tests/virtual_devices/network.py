"""A poor network on loopback: a TCP relay that delays, throttles, counts and goes silent."""

import queue
import random
import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit


class VirtualNetwork:
    def __init__(self, address):
        """`self.address` leads to `address` through the relay."""
        self.jitter_seconds = 0.0
        self.upload_bits_a_second = None
        self.bytes = 0
        self._port = urlsplit(address).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = address.replace(f":{self._port}", f":{self._listener.getsockname()[1]}", 1)
        self._random, self._sockets = random.Random(0), []
        # A connection that has seen a cut stays silent for ever, which is TCP's worst case.
        self._cuts, self._is_cut = 0, False
        self._free_at, self._lock = 0.0, threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._cuts, self._is_cut = self._cuts + 1, True

    def restore(self):
        self._cuts, self._is_cut = self._cuts + 1, False

    def close(self):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection(("127.0.0.1", self._port))
                except ConnectionRefusedError:
                    near.close()
                    continue
                self._sockets += near, far
                cuts = None if self._is_cut else self._cuts
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    flight = queue.SimpleQueue()
                    for work, arguments in (
                        (self._read, (source, flight, source is near)),
                        (self._write, (sink, flight, cuts)),
                    ):
                        threading.Thread(target=work, args=arguments, daemon=True).start()

    def _read(self, source, flight, is_upload):
        with suppress(OSError):
            while data := source.recv(1400 if self.upload_bits_a_second else 1 << 16):
                with self._lock:
                    self.bytes += len(data)
                    leaves = time.monotonic()
                    if is_upload and self.upload_bits_a_second:
                        leaves = max(leaves, self._free_at)
                        self._free_at = leaves + 8 * len(data) / self.upload_bits_a_second
                time.sleep(max(0, leaves - time.monotonic()))
                flight.put((leaves + self._random.uniform(0, self.jitter_seconds), data))
        flight.put((0, b""))

    def _write(self, sink, flight, cuts):
        with suppress(OSError):
            while (item := flight.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                if cuts == self._cuts:
                    sink.sendall(item[1])
            if cuts == self._cuts:
                sink.shutdown(socket.SHUT_WR)
