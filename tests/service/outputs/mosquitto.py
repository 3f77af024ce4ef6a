"""A real broker on loopback, and a client that records what it hears."""

import os
import shutil
import socket
import subprocess

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.needs import need
from tests.service.waiting import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    def __init__(self, folder, settings="allow_anonymous true"):
        self._program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        need(self._program, "mosquitto is not installed")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        # As root it would otherwise become a user who cannot read the test's files.
        self._config.write_text(f"user root\nlistener {self.port} 127.0.0.1\n{settings}\n")
        self.process = None

    def start(self):
        command = [self._program, "-c", self._config]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(self._is_listening)
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Listener:
    def __init__(self, broker):
        self.heard = []
        self.client = Client(CallbackAPIVersion.VERSION2)
        subscribed = []
        self.client.on_message = lambda _, __, message: self.heard.append(message)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.connect("127.0.0.1", broker.port)
        self.client.subscribe("#")
        self.client.loop_start()
        wait_until(lambda: subscribed)

    def payloads(self, topic):
        return [message.payload.decode() for message in self.heard if message.topic == topic]

    def wait_for(self, topic, payload):
        wait_until(lambda: self.payloads(topic)[-1:] == [payload])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
