"""A bundle's frozen video and audio stages, the spectrum, and any further sound encoder."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import soxr

from egosense.runtime.backends.spec import Backend, Graph
from egosense.runtime.bundle import Bundle
from egosense.runtime.sounds.encoder import BundleSound, SoundEncoder
from egosense.runtime.sounds.spectrum import Spectrum
from egosense.sensors.chunks import Floats, Pixels
from egosense.sensors.names import Sensor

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
        self.graphs: dict[Sensor, Graph] = {}
        self.backend = backend
        self._workers = ThreadPoolExecutor(backend.concurrency, "encoder")
        self._video_loading: Future[Graph] | None = None
        self._for_long_videos = for_long_videos and Encoders(bundle, for_long_videos)

    def for_video_of(self, seconds: float) -> "Encoders":
        """It goes by the length alone, so that a file's tokens do not depend on other files."""
        return (seconds > LONG_VIDEO_SECONDS and self._for_long_videos) or self

    def load(self, sensors: Sequence[Sensor]) -> None:
        """Load now what live use would otherwise wait for in its first window."""
        for sensor in sensors:
            if sensor != "imu":
                self._graph(sensor)

    def start_frames(self, frames: Sequence[Callable[[], Pixels]]) -> list[Future[Floats]]:
        """Encode them on other threads, in the backend's batches, while this one goes on."""
        loaded, size = self._video_loaded, self.backend.batch
        tokens: list[Future[Floats]] = [Future() for _ in frames]

        def encode(part: slice) -> Floats:
            pixels = [frame() for frame in frames[part]]
            loaded.result()
            return self.encode_frames(pixels)

        def hand_out(part: slice, done: Future[Floats]) -> None:
            failure = CancelledError() if done.cancelled() else done.exception()
            for row, token in enumerate(tokens[part]):
                if failure:
                    token.set_exception(failure)
                else:
                    token.set_result(done.result()[row])

        for part in (slice(first, first + size) for first in range(0, len(frames), size)):
            self._workers.submit(encode, part).add_done_callback(partial(hand_out, part))
        return tokens

    def encode_frames(self, frames: Sequence[Pixels]) -> Floats:
        return self._graph("video").run({"frames": np.stack(frames)})["tokens"]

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
        self._graph("audio")
        return self._workers.submit(self.encode_sound, samples, rate, count)

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        if self._for_long_videos:
            self._for_long_videos.close()

    @property
    def _video_loaded(self) -> Future[Graph]:
        """One load, off the caller's thread. After a failed one, the next frame tries again."""
        loading = self._video_loading
        if loading is None or (loading.done() and loading.exception()):
            loading = self._video_loading = self._workers.submit(self._graph, "video")
        return loading

    def _graph(self, sensor: Sensor) -> Graph:
        if sensor not in self.graphs:
            self.graphs[sensor] = self.backend.load(*self.bundle.locate(sensor))
        return self.graphs[sensor]
