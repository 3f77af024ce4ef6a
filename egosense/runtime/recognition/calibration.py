"""The fitted numbers that turn closeness into log-odds. A bundle carries them in two files."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from egosense.errors import InputError
from egosense.sensors.chunks import Floats

SCALES_NAME = "calibration.json"
ARRAYS_NAME = "calibration.npz"
# Just under 1, so that a window that equals its own example stays finite.
FULL_SHARPNESS = 0.995


class SpaceScale(Struct, frozen=True, kw_only=True):
    """How examples count in one space. `evidence.py` has the formula."""

    # The cosine between two takes of an activity, before any are seen.
    agreement: float
    # How many examples that expectation is worth.
    agreement_examples: float
    slope: float
    # How steeply the weight falls for examples that do not agree.
    falloff: float
    midpoint: float
    # How far the midpoint follows examples that do agree.
    rise: float
    sharpness: float = FULL_SHARPNESS
    # How much more steeply it falls when the camera judges the activity too.
    beside_falloff: float = 0.0
    # Log-odds granted to a taught activity when there is no camera to ask.
    allowance: float = 0.0


class WordsScale(Struct, frozen=True, kw_only=True):
    slope: float
    midpoint: float
    # With this many examples, words and examples count equally.
    equal_at: float
    # Words and examples err differently, so together they say more than their mean.
    mixed_gain: float
    # Words count once they match the examples' own pictures this well.
    apt_above: float = 0.05
    # The bar for words stays at least this far under that match.
    apt_margin: float = 0.0


class Scales(Struct, frozen=True, kw_only=True):
    prior: float
    words: WordsScale
    spaces: dict[str, SpaceScale]


@dataclass(frozen=True, slots=True)
class Calibration:
    scales: Scales
    # For "video" and "audio": "SPACE_centre", and optionally "SPACE_spread" and
    # "SPACE_projection" (see `centred`). "word_bank" has everyday descriptions, for the trainer.
    arrays: dict[str, Floats]

    @classmethod
    def read(cls, folder: Path) -> "Calibration":
        try:
            scales = msgspec.json.decode((folder / SCALES_NAME).read_bytes(), type=Scales)
            with np.load(folder / ARRAYS_NAME) as stored:
                return cls(scales, {name: stored[name].astype(np.float32) for name in stored})
        except Exception as error:  # A damaged archive raises any of half a dozen types.
            raise InputError(
                f"The calibration in {folder} cannot be read ({error}). Make the bundle again."
            ) from error

    def write(self, folder: Path) -> None:
        text = msgspec.json.format(msgspec.json.encode(self.scales), indent=1)
        (folder / SCALES_NAME).write_bytes(text + b"\n")
        halves: dict = {name: array.astype(np.float16) for name, array in self.arrays.items()}
        np.savez_compressed(folder / ARRAYS_NAME, **halves)
