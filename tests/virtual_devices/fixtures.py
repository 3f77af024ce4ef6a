"""Import these into a conftest.py."""

import ctypes.util
from contextlib import closing

import pytest

from tests.needs import need
from tests.virtual_devices import microphone
from tests.virtual_devices.camera import VirtualCamera


@pytest.fixture
def virtual_camera():
    with closing(VirtualCamera()) as camera:
        yield camera


@pytest.fixture
def virtual_microphone(monkeypatch):
    """Child processes find it through the environment."""
    present = microphone.is_installed() and ctypes.util.find_library("portaudio")
    need(present, "needs libportaudio2, pulseaudio, pulseaudio-utils and libasound2-plugins")
    with closing(microphone.VirtualMicrophone()) as device:
        for name, value in device.environment.items():
            monkeypatch.setenv(name, value)
        yield device


@pytest.fixture
def virtual_imu():
    pytest.importorskip("termios", reason="Windows has no pty")
    from tests.virtual_devices.serial_imu import VirtualImu

    with closing(VirtualImu()) as imu:
        yield imu
