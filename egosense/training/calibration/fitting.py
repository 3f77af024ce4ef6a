"""Choosing the scorer's scalars, so that its log-odds both rank and say "no" well."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs
from scipy.optimize import minimize

from egosense.runtime.recognition.calibration import Scales, SpaceScale, WordsScale
from egosense.runtime.recognition.evidence import Weigher
from egosense.training.calibration.trials import Trials

# A `SpaceScale` for each space, and a `WordsScale` for "words".
Parts = dict[str, Any]

# Most of the day is none of the activities, so evidence must be 3 to 1 before one is named.
PRIOR = -1.1
# Words alone are named at the cosine that this share of wrong pairs reach.
WORDS_FALSE_ACCEPTS = 0.028
RANKING_WEIGHT = 2.0
# Lifts a wearer's own windows from 85% named to 92%, on spans held out of HAPT's training rows.
# It goes with posture, which only taught activities have.
IMU_ALLOWANCE = 1.2

_FIRST_GUESS = SpaceScale(
    agreement=0.5, agreement_examples=1, slope=8, falloff=0.5, midpoint=0.1, rise=0.5
)
_OWN = {
    "agreement": (0.05, 0.99),
    "agreement_examples": (0.05, 4),
    "slope": (0.1, 40),
    # Above zero, so that examples which disagree always count for less.
    "falloff": (0.3, 3),
    "midpoint": (-1, 2),
    "rise": (0, 1),
}
_BESIDE = {"beside_falloff": (0.0, 3.0)}
_IMU_GUESS = structs.replace(_FIRST_GUESS, agreement=0.9, agreement_examples=5, slope=5, falloff=1)
# Lines from two or three takes alone are too noisy to rank activities by.
_IMU = _OWN | {"agreement": (0.5, 0.99), "agreement_examples": (2, 15)}
_VIDEO_GUESS = structs.replace(_FIRST_GUESS, slope=25, midpoint=0, rise=0.6, sharpness=0.6)
_MIXING = {
    "apt_margin": (-0.02, 0.04),
    "equal_at": (1, 4),
    "mixed_gain": (1, 2),
    "apt_above": (0.03, 0.1),
}


def fit_scales(
    *,
    video: Sequence[Trials],
    audio: Sequence[Trials],
    imu: Sequence[Trials],
    together: Sequence[Trials],
) -> Scales:
    """Words, sound and motion, each alone; then the camera, alone and beside the others."""
    parts: Parts = {"words": _fit_words(video[0])}
    parts = _minimise(parts | {"audio": _FIRST_GUESS}, {"audio": _OWN}, partial(_total_loss, audio))
    guesses = parts | {"motion": _IMU_GUESS, "posture": structs.replace(_IMU_GUESS, slope=2)}
    parts = _minimise(guesses, {"motion": _IMU, "posture": _IMU}, partial(_total_loss, imu))
    free = {"video": _OWN | {"sharpness": (0.3, 0.995)}, "words": _MIXING}
    free |= dict.fromkeys(("audio", "motion", "posture"), _BESIDE)
    guesses = parts | {"video": _VIDEO_GUESS}
    parts = _minimise(guesses, free, partial(_total_loss, [*video, *together]))
    return _scales(parts | {"posture": structs.replace(parts["posture"], allowance=IMU_ALLOWANCE)})


def log_odds(trials: Trials, scales: Scales) -> np.ndarray:
    """As the scorer sums them, without the prior."""
    words, aptness = trials.words or (None, np.array(np.nan))
    examples = {space: (own.counts, own.agreements) for space, own in trials.spaces.items()}
    cosines = {space: own.cosines for space, own in trials.spaces.items()}
    return sum(Weigher(scales, examples, aptness).weigh(cosines, words).values(), np.zeros(()))


def _scales(parts: Parts) -> Scales:
    spaces = {name: part for name, part in parts.items() if name != "words"}
    return Scales(prior=PRIOR, words=parts["words"], spaces=spaces)


def _total_loss(all_trials: Sequence[Trials], parts: Parts) -> float:
    """In logarithms, so that the hardest set does not outvote the rest."""
    return sum(
        trials.weight * math.log(_loss(log_odds(trials, _scales(parts)), trials))
        for trials in all_trials
    )


def _fit_words(trials: Trials) -> WordsScale:
    assert trials.words is not None
    cosines, _ = trials.words
    words = _minimise(
        {"words": WordsScale(slope=80, midpoint=0.06, equal_at=2, mixed_gain=1.2)},
        {"words": {"slope": (10, 200), "midpoint": (0, 0.2)}},
        lambda parts: _loss(parts["words"].slope * (cosines - parts["words"].midpoint), trials),
    )["words"]
    named_at = float(np.quantile(cosines[:, ~trials.truth], 1 - WORDS_FALSE_ACCEPTS))
    return structs.replace(words, midpoint=round(named_at + PRIOR / words.slope, 4))


def _loss(evidence: np.ndarray, trials: Trials) -> float:
    """Cross-entropy of ranking the activities, plus that of each one's own yes or no, balanced."""
    odds = np.exp(evidence.clip(-60, 60))
    right, wrong = odds[:, trials.truth], odds[:, ~trials.truth]
    alone = np.log1p(1 / right).mean() + np.log1p(wrong).mean()
    return float(
        RANKING_WEIGHT * np.log(odds.sum(axis=-1) / right).mean() + trials.can_reject * alone
    )


def _minimise(
    guesses: Parts,
    free: Mapping[str, Mapping[str, tuple[float, float]]],
    loss: Callable[[Parts], float],
) -> Parts:
    """`free` has the fields of each part that may move, with their bounds."""
    fields = [(part, field) for part, own in free.items() for field in own]
    low, high = np.array([free[part][field] for part, field in fields]).T

    def with_values(values: np.ndarray) -> Parts:
        parts = dict(guesses)
        for (part, field), value in zip(fields, values.tolist(), strict=True):
            parts[part] = structs.replace(parts[part], **{field: value})
        return parts

    first = np.array([getattr(guesses[part], field) for part, field in fields])
    found = minimize(
        lambda shares: loss(with_values(low + (high - low) * shares)),
        (first - low) / (high - low),
        bounds=[(0, 1)] * len(fields),
        tol=1e-6,
        options={"eps": 1e-4},
    )
    return with_values((low + (high - low) * found.x).round(4))
