"""How far apart the three streams are stamped, when each carries the page's own clock."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from egosense.sensors.chunks import AudioChunk, ImuChunk, VideoFrame
from egosense.sensors.opening import open_source
from tests.service.running import Running
from tests.virtual_devices.network import VirtualNetwork
from tests.virtual_devices.phone import ON_LOOPBACK, chromium, open_phone, phone_address

# The picture has the milliseconds as 16 stripes, x has the seconds, and a beep marks each second.
_CLOCKED_SENSORS = """
const realDate = Date.now;
Date.now = () => realDate() - 420000;
navigator.mediaDevices.getUserMedia = async ({ video }) => {
  if (video) {
    const canvas = Object.assign(document.createElement("canvas"), { width: 320, height: 224 });
    const pen = canvas.getContext("2d");
    setInterval(() => {
      const now = Math.round(performance.now() / 4);
      for (let bit = 0; bit < 16; bit++) {
        pen.fillStyle = (now >> bit) & 1 ? "#fff" : "#000";
        pen.fillRect(20 * bit, 0, 20, 224);
      }
    }, 33);
    return canvas.captureStream();
  }
  const context = new AudioContext(), sink = context.createMediaStreamDestination();
  const [tone, gain] = [new OscillatorNode(context), new GainNode(context, { gain: 0.001 })];
  tone.connect(gain).connect(sink);
  tone.start();
  setInterval(() => {
    const wait = 1 - ((performance.now() / 1000) % 1);
    if (wait < 0.2 || wait > 0.4) return;
    gain.gain.cancelScheduledValues(context.currentTime);
    gain.gain.setValueAtTime(0.5, context.currentTime + wait);
    gain.gain.setValueAtTime(0.001, context.currentTime + wait + 0.1);
  }, 100);
  return sink.stream;
};
setInterval(() => {
  const accelerationIncludingGravity = { x: performance.now() / 1e4, y: 0, z: 9.8 };
  dispatchEvent(new DeviceMotionEvent("devicemotion", { accelerationIncludingGravity }));
}, 16);"""


def alignment(seconds: float, jitter_seconds: float) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        take = Path(name, "take")
        with (
            Running("record", take, *ON_LOOPBACK, home=Path(name), json=False) as record,
            closing(VirtualNetwork(phone_address(record))) as network,
        ):
            network.jitter_seconds = jitter_seconds
            page = open_phone(browser, network.address, script=_CLOCKED_SENSORS)
            page.get_by_role("button", name="Start").tap()
            page.wait_for_timeout(1000 * seconds)
            page.close()
        chunks = list(open_source(str(take)).chunks(frame_rate=30, frame_size=320))
    motion = [chunk for chunk in chunks if isinstance(chunk, ImuChunk)]
    stamps = np.concatenate([chunk.times for chunk in motion])
    offsets = stamps - 10 * np.concatenate([chunk.accel[:, 0] for chunk in motion])

    def motion_offset(at: float) -> float:
        return float(np.median(offsets[abs(stamps - at) < 0.25]))

    covered = [chunk for chunk in chunks if stamps[0] < chunk.start < stamps[-1]]
    frames = [chunk for chunk in covered if isinstance(chunk, VideoFrame)]
    pictures = [frame.start - _shown_time(frame) - motion_offset(frame.start) for frame in frames]
    beeps = _beeps([chunk for chunk in covered if isinstance(chunk, AudioChunk)])
    sounds = [(at - motion_offset(at) + 0.5) % 1 - 0.5 for at in beeps]
    for stream, errors in (("Pictures", pictures), ("Sound", sounds)):
        low, median, high = 1000 * np.percentile(errors, [0, 50, 100])
        yield (
            f"{stream} after motion, with {1000 * jitter_seconds:.0f} ms of jitter: median "
            f"{median:.0f} ms, from {low:.0f} to {high:.0f} ({len(errors)} marks)"
        )


def _shown_time(frame: VideoFrame) -> float:
    stripes = frame.rgb[100, 10::20, 0] > 128
    return 0.004 * int(stripes @ (1 << np.arange(16)))


def _beeps(sound: list[AudioChunk]) -> list[float]:
    loud = np.concatenate([c.start + np.flatnonzero(abs(c.samples) > 0.2) / c.rate for c in sound])
    return list(loud[1:][np.diff(loud) > 0.5])
