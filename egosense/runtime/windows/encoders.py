"""A bundle's frozen video and audio stages, the spectrum, and any further sound encoder."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import soxr

from egosense.runtime.backends.onnx_runtime import default_threads
from egosense.runtime.backends.spec import Backend, Graph
from egosense.runtime.bundle import Bundle
from egosense.runtime.sounds.encoder import BundleSound, SoundEncoder
from egosense.runtime.sounds.spectrum import Spectrum
from egosense.runtime.windows.frames import FrameEncoder
from egosense.sensors.chunks import Floats
from egosense.sensors.names import SENSORS, Sensor

# A shorter one is over before faster kernels have made up for their start.
LONG_VIDEO_SECONDS = 50.0


class Encoders:
    """Each graph is loaded when first needed, so that an unused sensor costs no memory."""

    def __init__(
        self,
        bundle: Bundle,
        backend: Backend,
        second_sound: SoundEncoder | None = None,
        *,
        for_long_videos: Backend | None = None,
    ) -> None:
        self.bundle = bundle
        self.sounds: list[SoundEncoder] = [
            BundleSound(bundle.manifest.audio, lambda: self._graph("audio")),
            Spectrum(),
        ]
        self.sounds += [second_sound] if second_sound else []
        self.graphs: dict[str, Graph] = {}
        self.backend = backend
        self._loading = defaultdict[str, threading.Lock](threading.Lock)
        self._workers = ThreadPoolExecutor(backend.concurrency, "encoder")
        self._decoders = ThreadPoolExecutor(default_threads(), "late frame")
        pools = self._workers, self._decoders
        self.frames = self._long_frames = FrameEncoder(
            partial(self._graph, "video"), backend, *pools
        )
        if for_long_videos:
            graph = partial(self._graph, "video", for_long_videos)
            self._long_frames = FrameEncoder(graph, for_long_videos, *pools)

    @property
    def descriptions(self) -> dict[str, str]:
        """What each graph that has been loaded runs as."""
        graphs = self.graphs.copy()
        found = {sensor: graphs.get(sensor) or graphs.get(f"long {sensor}") for sensor in SENSORS}
        return {sensor: graph.description for sensor, graph in found.items() if graph}

    @property
    def recordings_at_once(self) -> int:
        """A GPU waits for one recording's decoding, and a short one does not fill its batch.
        On a CPU, several take no less time and a sixth more work.
        """
        return default_threads() if self.backend.batch > 1 else 1

    def frames_for(self, seconds: float) -> FrameEncoder:
        """It goes by the video's length alone, so that its tokens do not depend on other files."""
        return self._long_frames if seconds > LONG_VIDEO_SECONDS else self.frames

    def load(self, sensors: Sequence[Sensor], seconds: float = 0.0) -> None:
        """Load now what live use would otherwise wait for in its first window."""
        if "video" in sensors:
            self.frames_for(seconds).graph()
        if "audio" in sensors:
            self._graph("audio")

    def encode_sound(self, samples: Floats, rate: int, count: int | None) -> list[Floats]:
        """Each sound encoder's rows, equally many: `count`, or else one for each of the first's."""
        encoded, by_rate = list[Floats](), {rate: samples}
        for encoder in self.sounds:
            if encoder.rate not in by_rate:
                by_rate[encoder.rate] = soxr.resample(samples, rate, encoder.rate)
            own = by_rate[encoder.rate]
            encoded.append(encoder.encode(own, len(encoded[0]) if encoded else count))
        return encoded

    def start_sound(self, samples: Floats, rate: int, count: int | None) -> Future[list[Floats]]:
        """`encode_sound`, on another thread."""
        return self._workers.submit(self.encode_sound, samples, rate, count)

    def close(self) -> None:
        self._decoders.shutdown(wait=False, cancel_futures=True)
        self._workers.shutdown(cancel_futures=True)
        self.frames.cancel()
        self._long_frames.cancel()

    def _graph(self, sensor: Sensor, for_long: Backend | None = None) -> Graph:
        """One thread loads it while the others wait. After a failure, the next tries again."""
        name = f"long {sensor}" if for_long else sensor
        with self._loading[name]:
            if name not in self.graphs:
                self.graphs[name] = (for_long or self.backend).load(*self.bundle.locate(sensor))
            return self.graphs[name]
