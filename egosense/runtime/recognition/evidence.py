"""Closeness to examples and to words, as log-odds. The scorer and its fitting both use these."""

import numpy as np

from egosense.runtime.recognition.calibration import SpaceScale, WordsScale

# Keeps a window that equals its own example finite.
_NEAREST = 0.995


def example_lines(
    scale: SpaceScale, counts: np.ndarray, agreements: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each activity's slope and midpoint, from its own examples alone. NaN: no pair to compare.

    Examples that agree set a high bar and count for much. Where they agree no more than unrelated
    windows do, the sensor does not separate the activity, and counts for little.
    """
    seen = np.where(np.isnan(agreements), 0, counts - 1)
    agreement = (seen * np.nan_to_num(agreements) + scale.agreement_examples * scale.agreement) / (
        seen + scale.agreement_examples
    )
    agreement = agreement.clip(0.01, 1)
    # The cosine that one more take should have with the mean of these.
    expected = agreement * np.sqrt(counts / (1 + (counts - 1) * agreement))
    return scale.slope * expected**scale.falloff, scale.midpoint + scale.rise * stretch(expected)


def stretch(cosines: np.ndarray) -> np.ndarray:
    """Fisher's transform: 0.95 against 0.99 is as large a step as 0 against 0.67."""
    return np.arctanh(_NEAREST * cosines.clip(-1, 1))


def words_evidence(scale: WordsScale, cosines: np.ndarray) -> np.ndarray:
    return scale.slope * (cosines - scale.midpoint)


def mixing_weights(
    scale: WordsScale, counts: np.ndarray, has_words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """AM3's λ and 1 − λ by a fixed rule: examples take over from words as they accumulate."""
    share = np.where(has_words, counts / (counts + scale.equal_at), 1.0)
    gain = np.where(has_words & (counts > 0), scale.mixed_gain, 1.0)
    return gain * share, gain * (1 - share)
