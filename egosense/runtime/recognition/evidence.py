"""Closeness to examples and to words, as log-odds. The scorer and its fitting both use these."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from egosense.runtime.recognition.calibration import FULL_SHARPNESS, Scales, SpaceScale, WordsScale

# How many examples each activity has in a space, and the mean cosine between two (NaN: no pair).
ExampleCounts = tuple[np.ndarray, np.ndarray]

# Past this the camera's "yes" grows slowly, so that another sensor can still say no.
_CAMERA_SURE = 3.0
# Read off the training rows: different UCF101 videos seldom come this close, and clips from
# UTD-MHAD's one room mostly do.
_SAME_SCENE_COSINE = 0.91
_GATE_WIDTH = 0.01


@dataclass(frozen=True, slots=True)
class ExampleLines:
    """For each activity, what its examples make of a cosine in one space."""

    slopes: np.ndarray
    midpoints: np.ndarray
    # The space's weight when the camera judges the activity too.
    beside_video: np.ndarray
    sharpness: float

    @classmethod
    def of(cls, scale: SpaceScale, counts: np.ndarray, agreements: np.ndarray) -> "ExampleLines":
        """From each activity's own examples alone.

        Examples that agree set a high bar and count for much. Where they agree no more than
        unrelated windows do, the sensor does not separate the activity, and counts for little.
        """
        seen = np.where(np.isnan(agreements), 0, counts - 1)
        pooled = seen * np.nan_to_num(agreements) + scale.agreement_examples * scale.agreement
        agreement = (pooled / (seen + scale.agreement_examples)).clip(0.01, 1)
        # The cosine that one more take should have with the mean of these.
        expected = agreement * np.sqrt(counts / (1 + (counts - 1).clip(0) * agreement))
        return cls(
            scale.slope * expected**scale.falloff,
            scale.midpoint + scale.rise * stretch(expected, scale.sharpness),
            expected**scale.beside_falloff,
            scale.sharpness,
        )

    def evidence(self, cosines: np.ndarray) -> np.ndarray:
        return self.slopes * (stretch(cosines, self.sharpness) - self.midpoints)


def stretch(cosines: np.ndarray, sharpness: float = FULL_SHARPNESS) -> np.ndarray:
    """Fisher's transform, which spreads out cosines near 1. Less sharpness makes it straighter."""
    return np.arctanh(sharpness * cosines.clip(-1, 1))


class Weigher:
    """The evidence of the sensors' own spaces. Arrays end in an axis of activities.

    `aptness` is the cosine of an activity's words with its examples' pictures, or NaN.
    """

    def __init__(
        self, scales: Scales, examples: Mapping[str, ExampleCounts], aptness: np.ndarray
    ) -> None:
        self._scales = scales
        self._has = {space: counts > 0 for space, (counts, _) in examples.items()}
        self.lines = {
            space: ExampleLines.of(scales.spaces[space], *own) for space, own in examples.items()
        }
        if "video" in examples:
            self._mixing = mixing_weights(scales.words, examples["video"][0], aptness)
            # Words never count against the examples that they were given with.
            self._words_bar = np.fmin(scales.words.midpoint, aptness - scales.words.apt_margin)

    def weigh(
        self, cosines: Mapping[str, np.ndarray], words: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """By space; "video" includes the words, whose cosines are NaN where there are none."""
        evidence = {
            space: self._has[space] * self.lines[space].evidence(own)
            for space, own in cosines.items()
        }
        if "video" not in cosines:
            return {
                space: says + self._has[space] * self._scales.spaces[space].allowance
                for space, says in evidence.items()
            }
        camera, seen = evidence.pop("video"), self._has["video"]
        if words is not None:
            shown, worded = self._mixing
            says = self._scales.words.slope * np.nan_to_num(words - self._words_bar)
            camera = shown * camera + worded * says
            seen = seen | ~np.isnan(words)
        # In the very scene of the examples, the camera may have nothing more to tell apart.
        same_scene = sigmoid((cosines["video"] - _SAME_SCENE_COSINE) / _GATE_WIDTH)
        hints = np.zeros(())
        for space, says in evidence.items():
            beside = self.lines[space].beside_video
            weight = np.where(seen, beside + (1 - beside) * same_scene, 1)
            evidence[space] = weight * says
            # A sensor of little weight is eased with the camera, or it would settle close calls.
            hints = hints + (1 - weight) * evidence[space]
        return evidence | {"video": ease(camera + hints, above=_CAMERA_SURE) - hints}


def mixing_weights(
    scale: WordsScale, counts: np.ndarray, aptness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """AM3's λ and 1 − λ by a fixed rule: examples take over from words as they accumulate.

    Words that do not describe the examples, such as "task 3", are left out.
    """
    apt = np.nan_to_num(sigmoid(scale.slope * (aptness - scale.apt_above)))
    worth = scale.equal_at * apt
    share = np.where(counts > 0, worth / (worth + counts.clip(1)), 1.0)
    gain = np.where(counts > 0, 1 + (scale.mixed_gain - 1) * apt, 1.0)
    return gain * (1 - share), gain * share


def ease(log_odds: np.ndarray, *, above: float) -> np.ndarray:
    """The same up to a point, and growing only slowly past it. The order is kept."""
    return np.minimum(log_odds, above) + np.log1p((log_odds - above).clip(0))


def sigmoid(log_odds: ArrayLike) -> np.ndarray:
    return (1 + np.tanh(np.divide(log_odds, 2))) / 2
