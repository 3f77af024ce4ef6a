"""The fitted numbers and general samples that ship with egosense, as they apply to one bundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct, structs

from egosense.errors import InputError
from egosense.runtime.bundle import Bundle
from egosense.runtime.embedding.motion import first_export
from egosense.runtime.scoring.priors import VOCABULARIES
from egosense.runtime.scoring.scales import Scales
from egosense.runtime.scoring.vectors import unit
from egosense.runtime.words.prompts import Wording
from egosense.sensors.chunks import Floats
from egosense.sensors.names import SENSORS, Sensor

FITTED_FOLDER = Path(__file__).with_name("fitted")
# A bundle has this file too, since its prototypes depend on it.
ARRAYS_NAME = "calibration.npz"
INDEX_NAME = "calibration.json"
GENERAL_NAME = "general.npz"
# These spaces' encoders are no part of a bundle, so their arrays always ship with egosense.
UNBUNDLED = "spectrum", "yamnet"


class Fitted(Struct, frozen=True, kw_only=True):
    scales: Scales
    # For "words", "audio" and "motion": the identity of the model that the samples are from.
    identities: dict[str, str]
    # By vocabulary, what each of its rows is the mean of.
    wordings: dict[str, tuple[Wording, ...]]


@dataclass(frozen=True, slots=True)
class Calibration:
    scales: Scales
    # "SPACE_centre", and optionally "SPACE_spread" and "SPACE_projection": see `spaces.centred`.
    # The rest are named in `VOCABULARIES`.
    arrays: dict[str, Floats]
    # Ordinary sounds and motions, by space, a row for each window. Sounds are not yet centred.
    general: dict[str, Floats]
    # The vocabulary's rows by wording, so that a first run need not embed the built-in list.
    known_words: dict[Wording, Floats]
    # The sensors whose encoder is not the one that their scale was fitted on.
    borrowed: tuple[Sensor, ...] = ()

    @property
    def vocabularies(self) -> dict[str, Floats]:
        return {name: unit(self.arrays[name]) for name in VOCABULARIES if name in self.arrays}

    def caution(self, sensors: Sequence[Sensor] = SENSORS) -> str:
        """What to tell whoever relies on these sensors' thresholds. Usually nothing."""
        if not (borrowed := [sensor for sensor in self.borrowed if sensor in sensors]):
            return ""
        return (
            f"This bundle has another encoder for {' and '.join(borrowed)}, but the thresholds of "
            "the default one. Check an activity's with `egosense backtest`."
        )

    @classmethod
    def of(cls, bundle: Bundle) -> "Calibration":
        """What ships is used only where the bundle has the models that it was made with.

        This is also the migration from format 1, whose calibration.json is left unread.
        """
        fitted, shipped, general = packaged()
        manifest, own = bundle.manifest, read_arrays(bundle.folder / ARRAYS_NAME)
        arrays = {name: rows for name, rows in shipped.items() if name.startswith(UNBUNDLED)} | own
        known_words: dict[Wording, Floats] = {}
        if manifest.words.identity == fitted.identities["words"]:
            for name, wordings in fitted.wordings.items():
                arrays[name] = shipped[name]
                known_words |= dict(zip(wordings, shipped[name], strict=True))
            if manifest.words.matches_video:
                arrays |= {name: shipped[name] for name in ("picture_centre", "semantic_basis")}
        spaces = []
        if manifest.audio.identity == fitted.identities["audio"] and "audio_positions" in own:
            spaces += ["audio", "loudness", *UNBUNDLED]
        graph = manifest.graphs.get("motion")
        if not graph or first_export(graph).digests[graph.file] == fitted.identities["motion"]:
            spaces += ["motion", "posture"]
        scales = fitted.scales
        if not (manifest.shared and manifest.shared.labelled):
            # A shared space that saw no label adds nothing to the sensors' own.
            own_spaces = {name: each for name, each in scales.spaces.items() if name != "shared"}
            scales = structs.replace(scales, spaces=own_spaces)
        is_own: dict[Sensor, bool] = {
            "video": manifest.words.matches_video,
            "audio": manifest.audio.identity == fitted.identities["audio"],
        }
        borrowed = tuple(sensor for sensor in is_own if not is_own[sensor])
        return cls(
            scales, arrays, {s: general[s] for s in spaces if s in general}, known_words, borrowed
        )


@cache
def packaged() -> tuple[Fitted, dict[str, Floats], dict[str, Floats]]:
    fitted = msgspec.json.decode((FITTED_FOLDER / INDEX_NAME).read_bytes(), type=Fitted)
    return (
        fitted,
        read_arrays(FITTED_FOLDER / ARRAYS_NAME),
        read_arrays(FITTED_FOLDER / GENERAL_NAME),
    )


def read_arrays(path: Path) -> dict[str, Floats]:
    try:
        with np.load(path) as stored:
            return {name: stored[name].astype(np.float32) for name in stored}
    except Exception as error:  # A damaged archive raises any of half a dozen types.
        raise InputError(
            f"The calibration in {path.parent} cannot be read ({error}). Make the bundle again."
        ) from error


def write_arrays(path: Path, arrays: dict[str, Floats]) -> None:
    halves: dict = {name: array.astype(np.float16) for name, array in arrays.items()}
    np.savez_compressed(path, **halves)
