"""A bundle, loaded on a backend."""

from egosense.runtime.backends.choose import open_backend
from egosense.runtime.bundle import Bundle
from egosense.runtime.embedding.calibration import Calibration
from egosense.runtime.embedding.spaces import Spaces
from egosense.runtime.sounds.yamnet import installed_yamnet
from egosense.runtime.windows.encoders import Encoders


class Model:
    """Any number of sources and recognizers can share one."""

    def __init__(
        self,
        bundle: Bundle,
        backend: str = "auto",
        threads: int | None = None,
        *,
        low_latency: bool = False,
    ) -> None:
        self.bundle = bundle
        self.calibration = Calibration.of(bundle)
        self.backend = open_backend(backend, threads=threads, low_latency=low_latency)
        yamnet, faster = installed_yamnet(self.backend), self.backend.for_long_videos
        self.encoders = Encoders(bundle, self.backend, yamnet, for_long_videos=faster)
        self.spaces = Spaces(self.encoders, self.calibration)

    @property
    def sound_classes(self) -> tuple[str, ...]:
        """The sounds that can be named with no example."""
        return tuple(name for encoder in self.encoders.sounds for name in encoder.class_names)

    @property
    def has_text_model(self) -> bool:
        """Whether words can be embedded with no download. The video model brings it along."""
        return "words" in self.bundle.manifest.graphs or "video" in self.encoders.descriptions

    def close(self) -> None:
        self.encoders.close()
        self.backend.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
