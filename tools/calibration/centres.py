"""Where the spaces are centred, and which directions of the sound spaces are damped."""

from collections.abc import Callable, Sequence

import numpy as np

from egosense.runtime.embedding.spaces import summarise_video
from egosense.runtime.scoring.vectors import unit
from egosense.runtime.sounds.encoder import mean_and_deviation
from egosense.runtime.sounds.spectrum import Spectrum
from egosense.runtime.sounds.yamnet import Yamnet
from egosense.runtime.windows.audio import rows_by_space
from egosense.runtime.windows.tokens import Tokens
from egosense.sensors.chunks import Floats
from tools.calibration.recordings import EncodedClip

SEMANTIC_DIRECTIONS = 150
DAMPED_DIRECTIONS = 192
# A direction with this variance within one sound is damped by √2.
DAMPING_VARIANCES = {"audio": 0.25, "spectrum": 4.0, "yamnet": 0.25}

Summarise = Callable[[Tokens], Floats]


def sound_summaries(positions: Floats) -> dict[str, Summarise]:
    return {
        "audio": lambda tokens: mean_and_deviation(tokens.values, True, positions),
        "spectrum": lambda tokens: Spectrum.summary(rows_by_space(tokens)["spectrum"], {}),
        "yamnet": lambda tokens: Yamnet.summary(rows_by_space(tokens)["yamnet"], {}),
    }


def fit_positions(clips: Sequence[EncodedClip]) -> Floats:
    """A basis for how the mean token differs from place to place in a whole window."""
    windows = [window.tokens["audio"].values for clip in clips for window in clip.windows]
    whole = max(map(len, windows))
    by_place = np.mean([values for values in windows if len(values) == whole], axis=0)
    means = np.split(by_place - by_place.mean(axis=0), 2, axis=1)[0]
    return np.linalg.svd(means, full_matrices=False)[2][: whole - 1]


def fit_video_centre(sets: Sequence[Sequence[EncodedClip]]) -> Floats:
    """Each set counts equally."""
    firsts = [[clip.windows[0].tokens for clip in clips] for clips in sets]
    pictures = [[summarise_video(t["video"]) for t in own if "video" in t] for own in firsts]
    return np.mean([np.mean(own, axis=0) for own in pictures], axis=0)


def fit_semantic_basis(vocabulary: Floats) -> Floats:
    """The principal directions of the vocabulary's text vectors, as rows."""
    phrases = unit(vocabulary - vocabulary.mean(axis=0))
    return np.linalg.svd(phrases, full_matrices=False)[2][:SEMANTIC_DIRECTIONS]


def fit_sound_space(
    space: str, summarise: Summarise, esc10: Sequence[EncodedClip], other: Sequence[EncodedClip]
) -> dict[str, Floats]:
    """Within-class covariance normalisation, in which each clip is a class.

    What varies between a clip's noisy copies, and between its halves, says nothing of its source.
    Anything more than the mean comes from ESC-10 alone.
    """
    copies, others = (
        np.array([[summarise(w.tokens["audio"]) for w in clip.windows] for clip in clips])
        for clips in (esc10, other)
    )
    # Some of YAMNet's channels are nearly always zero.
    spread = copies.std(axis=(0, 1)).clip(np.median(copies.std(axis=(0, 1))) / 4)
    sounds = [w.tokens["audio"] for clip in esc10 for w in clip.windows]
    halves = [
        summarise(t[: len(t.times) // 2]) - summarise(t[len(t.times) // 2 :])
        for t in sounds
        if len(t.times) > 3
    ]
    between_copies = np.vstack(list(copies - copies.mean(axis=1, keepdims=True)))
    residuals = np.vstack([2**0.5 * between_copies, halves]) / spread / len(sounds) ** 0.5
    _, deviations, directions = np.linalg.svd(residuals, full_matrices=False)
    kept = 1 / np.sqrt(1 + deviations[:DAMPED_DIRECTIONS] ** 2 / DAMPING_VARIANCES[space])
    return {
        f"{space}_centre": (copies.mean(axis=(0, 1)) + others.mean(axis=(0, 1))) / 2,
        f"{space}_spread": spread,
        # P such that `x - x @ P @ P.T` does the damping.
        f"{space}_projection": directions[:DAMPED_DIRECTIONS].T * np.sqrt(1 - kept),
    }
