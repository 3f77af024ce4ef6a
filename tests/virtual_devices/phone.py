"""Chromium as a phone, with its fake camera and microphone and its emulated motion sensors."""

import io
import re
import shutil
import struct
from contextlib import contextmanager

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

ON_LOOPBACK = "--phone", "--host", "127.0.0.1", "--phone-port", 0
SCREEN = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}
# Keeps every track that the page opens, to see that it stops them.
NOTE_TRACKS = """
window.tracks = [];
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (constraints) => {
  const stream = await open(constraints);
  tracks.push(...stream.getTracks());
  return stream;
};"""
_SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def chromium_program():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium(*, video=None, sound=None):
    """`video` is a Y4M file and `sound` a WAV. Without them, Chromium has a test pattern."""
    flags = ["--disable-gpu", "--use-fake-ui-for-media-stream"]
    flags += ["--use-fake-device-for-media-stream=device-count=2"]
    flags += [f"--use-file-for-fake-video-capture={video}"] if video else []
    flags += [f"--use-file-for-fake-audio-capture={sound}"] if sound else []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_program(), args=flags)
        yield browser
        browser.close()


def phone_address(service):
    return service.wait_for(lambda: re.search(r"Phone: (\S+)", service.log))[1]


def open_phone(browser, address, *, script="", **options):
    """`ignore_https_errors` stands for the user who accepts the warning."""
    page = browser.new_context(ignore_https_errors=True, **SCREEN | options).new_page()
    page.set_default_timeout(90_000)
    page.add_init_script(f"if (isSecureContext) {{ {script}{NOTE_TRACKS} }}")
    page.goto(address)
    return page


def hold(page, *, accel, gyro):
    """In m/s² and rad/s, as the sensors' hardware reports. Call it before the page starts."""
    session = page.context.new_cdp_session(page)
    readings = {"accelerometer": accel, "gyroscope": gyro, "linear-acceleration": (0, 0, 0)}
    for kind, reading in readings.items():
        session.send("Emulation.setSensorOverrideEnabled", {"enabled": True, "type": kind})
        xyz = dict(zip("xyz", reading, strict=True))
        session.send("Emulation.setSensorOverrideReadings", {"type": kind, "reading": {"xyz": xyz}})


def set_locked(page, is_locked):
    page.evaluate(_SET_HIDDEN, is_locked)


def open_tracks(page):
    return page.evaluate("tracks.filter((t) => t.readyState === 'live').map((t) => t.kind).sort()")


def kept_file(began, seconds):
    """What the page would keep of a chequered wall, a tone at 0.1 and a phone with no gyroscope."""

    def record(kind, at, numbers, rest=b""):
        content = struct.pack(f"<{len(numbers)}f", *numbers) + rest
        return struct.pack("<BdI", kind, began + at, len(content)) + content

    wall = np.kron(np.indices((4, 4)).sum(0) % 2, np.full((8, 8), 255)).astype(np.uint8)
    Image.fromarray(wall).save(jpeg := io.BytesIO(), "JPEG")
    tone = (100 * np.sin(np.arange(4000) * np.pi / 20)).round().astype(np.int8).tobytes()
    records = []
    for at in np.arange(0, seconds, 0.25):
        records += record(0, at, [4 / 3], jpeg.getvalue()), record(1, at, [0.001], tone)
        for time in at + np.arange(10) / 40:
            records.append(record(2, time, [1, np.sin(6 * time), 9.8, *[np.nan] * 3]))
    return b"".join(records)
