"""The scorer's few fitted numbers. `python -m tools.calibration` fits them."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from egosense.runtime.bundle import PlattScale
from egosense.sensors.names import Sensor

# With this many degrees of freedom, taught negatives cover half of what else can happen.
HALF_COVERAGE = 20


class SpaceScale(Struct, frozen=True):
    """A space's weight in the linear kernel, and its inverse width in the Gaussian one."""

    weight: float
    gamma: float


class Validation(NamedTuple):
    """What cross-validation says of each activity's fit."""

    # μ and ν: how its own takes, and the hardest of the rest, score when they are held out.
    positives: np.ndarray
    negatives: np.ndarray
    # d₊ and d₋: the effective degrees of freedom of its positives, and of the negatives that the
    # wearer taught. Repeats add none.
    positive_freedom: np.ndarray
    negative_freedom: np.ndarray
    # The same for the unlabelled windows.
    unlabelled_freedom: np.ndarray
    # The lowest thresholds that keep out what is known not to be the activity.
    floors: np.ndarray

    @property
    def threshold_terms(self) -> np.ndarray:
        """(activity, term): 1, μ, ν, -1/√(1 + d₊), 1/√(1 + d₋) and the coverage.

        Every window scores higher when positives are many or negatives few, so the threshold rises.
        """
        negative_freedom = self.negative_freedom + self.unlabelled_freedom
        scarcities = -((1 + self.positive_freedom) ** -0.5), (1 + negative_freedom) ** -0.5
        coverage = self.negative_freedom / (self.negative_freedom + HALF_COVERAGE)
        terms = 1, self.positives, self.negatives, *scarcities, -coverage
        return np.stack(np.broadcast_arrays(*terms), axis=1)


class SensorScale(Struct, frozen=True, kw_only=True):
    """Platt scaling of a ridge score f: log-odds = slope * (f - threshold)."""

    slope: float = 1.0
    # threshold = coefficients · `threshold_terms`.
    coefficients: tuple[float, ...] = (0, 0, 0, 0, 0, 0)
    # The μ to expect of a taught activity, which cannot be measured until it has two takes.
    usual_positive: float
    # This sensor's weight beside the others, when all separate an activity equally well.
    weight: float
    # Added to the threshold for an example of five minutes, if nothing else has been taught.
    long_example_margin: float = 0.0
    # The same where a window and the examples were both seen closely, which makes any two alike.
    gesture_margin: float = 0.0


class WordsScale(Struct, frozen=True):
    """The softmax of a description against a vocabulary, and its Platt scaling."""

    inverse_temperature: float
    line: PlattScale


class Scales(Struct, frozen=True, kw_only=True):
    spaces: dict[str, SpaceScale]
    sensors: dict[Sensor, SensorScale]
    # By vocabulary: see `priors.VOCABULARIES`.
    words: dict[str, WordsScale]
