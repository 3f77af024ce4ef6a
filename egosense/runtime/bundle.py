"""A bundle: a folder of ONNX graphs, and the manifest that says how to use them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

from egosense.drafts import draft_of
from egosense.errors import InputError
from egosense.runtime.backends.spec import GraphSpec
from egosense.sensors.names import SENSORS, Sensor

FORMAT_VERSION = 2
MANIFEST_NAME = "manifest.json"
# The large pretrained models. A manifest may name one by its identity and leave its graph out.
FROZEN_MODELS = ("video", "audio", "words")


class VideoSpec(Struct, frozen=True, kw_only=True):
    """Graph "video": `frames`, uint8 (n, size, size, 3), to `tokens`, (n or any, width)."""

    identity: str
    width: int
    scope: Literal["frame", "window"] = "frame"
    rate: float = 4.0
    size: int = 224
    # For window scope: how many evenly spaced frames the graph takes.
    frames: int = 1
    # False lets a frame that differs little from the last encoded one borrow its token.
    every_frame: bool = False
    units: str = "RGB bytes, the whole picture scaled to a square"
    normalisation: str = "in the graph"

    @property
    def skips_frames(self) -> bool:
        return self.scope == "frame" and not self.every_frame


class AudioSpec(Struct, frozen=True, kw_only=True):
    """Graph "audio": `mel`, (1, bands, frames), to `tokens`, (steps in time order, any width)."""

    identity: str
    width: int
    scope: Literal["window"] = "window"
    rate: int = 16_000
    spectrogram: Literal["whisper", "kaldi"] = "whisper"
    bands: int = 80
    # When set, a token is the mean and deviation of the graph's steps over this long.
    pooled_seconds: float | None = 0.5
    units: str = "mono, -1 to 1"


class ImuSpec(Struct, frozen=True, kw_only=True):
    """No graph: a token is `patch` samples of seven channels, flattened sample by sample."""

    identity: str = "imu/200Hz/50x7"
    width: int = 350
    scope: Literal["window"] = "window"
    rate: int = 200
    patch: int = 50
    units: str = "m/s² with gravity, rad/s, and 1 where there is a gyroscope"
    axes: str = "the source's own x, y, z"


class WordsSpec(Struct, frozen=True, kw_only=True):
    identity: str
    width: int
    # Whether words and video tokens lie in one space, as SigLIP's do.
    matches_video: bool = True


class PlattScale(Struct, frozen=True):
    """Platt scaling, from closeness to log-odds: `slope * (cosine - midpoint)`."""

    slope: float
    midpoint: float


class Familiar(Struct, frozen=True):
    """What a sensor gave in training: means of clusters of its windows, in one of its spaces."""

    space: str
    means: list[list[float]]
    # Of a window's cosine with the nearest of them.
    line: PlattScale


class SharedSpec(Struct, frozen=True, kw_only=True):
    """The fusion model's space. Graphs "fusion" and "am3"; keys are `subset_name`s."""

    width: int
    # For each input of the fusion graph, how many tokens it takes and how wide they are.
    slots: dict[str, int]
    widths: dict[str, int] = {}
    # The window that it was trained on.
    seconds: float = 5.0
    # The weights of the graph's output rows. Only format 1 has more than the fused one.
    blend: dict[str, list[float]] = {}
    # The sensors that saw labels.
    labelled: tuple[Sensor, ...] = ()
    # For any activity: what a query from these sensors says, measured on recordings set aside.
    # A set of sensors that is not listed is not trusted at all.
    trust: dict[str, PlattScale]
    # For the bundle's own classes, where their prototypes cannot serve as examples: from sensors
    # that saw no labels, and in a bundle whose classes have no `concentration`. There is a line
    # for each space that counts, and their sum is the log-odds.
    class_lines: dict[str, dict[str, PlattScale]] = {}
    # Those lines hold only for input of the kind that these sensors gave in training.
    familiar: dict[Sensor, Familiar] = {}


class BundledActivity(Struct, frozen=True, kw_only=True):
    """A trained class, or a built-in activity, which has no prototypes."""

    name: str
    descriptions: tuple[str, ...] = ()
    # Space name to a unit vector.
    prototypes: dict[str, list[float]] = {}
    # Space name to the cosine that a new window of the class is expected to have with it.
    concentration: dict[str, float] = {}
    example_count: int = 0


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    video: VideoSpec
    audio: AudioSpec
    imu: ImuSpec = ImuSpec()
    words: WordsSpec
    graphs: dict[str, GraphSpec]
    shared: SharedSpec | None = None
    # Trained classes. A bundle with none offers the built-in list.
    activities: tuple[BundledActivity, ...] = ()


class _Version(Struct):
    format: int


@dataclass(frozen=True, slots=True)
class Bundle:
    folder: Path
    manifest: Manifest
    # Given a frozen model's name, returns the default bundle with that graph made ready.
    default_with: "Callable[[str], Bundle] | None" = field(default=None, compare=False)

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        try:
            text = (folder / MANIFEST_NAME).read_bytes()
            if msgspec.json.decode(text, type=_Version).format > FORMAT_VERSION:
                raise InputError(f"The bundle {folder} is from a newer egosense. Upgrade egosense.")
            manifest = msgspec.json.decode(text, type=Manifest)
            return cls(folder, _from_format_1(manifest) if manifest.format == 1 else manifest)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(
                f"{folder} is not a usable bundle ({error}). Give a folder written by "
                "`egosense train`, `align` or `build --out`."
            ) from error

    @property
    def graph_names(self) -> list[str]:
        named = FROZEN_MODELS if self.default_with else ()
        return list(dict.fromkeys([*named, *self.manifest.graphs]))

    def locate(self, name: str) -> tuple[Path, GraphSpec]:
        """A graph and its folder. The first use of a frozen model may download and convert it."""
        if name in self.manifest.graphs:
            return self.folder, self.manifest.graphs[name]
        identity = getattr(self.manifest, name).identity
        default = self.default_with(name) if self.default_with else None
        if not default or getattr(default.manifest, name).identity != identity:
            raise InputError(
                f"{self.folder} needs the model {identity}, which this egosense cannot make. Run "
                "`egosense build --bundle ... --out DIR` with the version that trained it."
            )
        return default.locate(name)

    def write_manifest(self) -> None:
        with draft_of(self.folder / MANIFEST_NAME) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self.manifest), indent=1))

    def encoder(self, sensor: Sensor) -> VideoSpec | AudioSpec | ImuSpec:
        return getattr(self.manifest, sensor)

    def encoder_identities(self) -> dict[Sensor, str]:
        return {sensor: self.encoder(sensor).identity for sensor in SENSORS}


def _from_format_1(manifest: Manifest) -> Manifest:
    """The folder is left as it is."""
    shared, graphs, activities = manifest.shared, dict(manifest.graphs), manifest.activities
    if shared:
        widths = {sensor: getattr(manifest, sensor).width for sensor in shared.slots}
        shared = structs.replace(shared, widths=widths)
    # Format 1 had another IMU network. Only trained classes need it, for their prototypes.
    if not activities:
        graphs.pop("motion", None)
    if "motion" not in graphs:
        for activity in activities:
            activity.prototypes.pop("motion", None)
            activity.prototypes.pop("posture", None)
    return structs.replace(manifest, shared=shared, graphs=graphs)
