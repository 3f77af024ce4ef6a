"""Where the video and audio spaces are centred, and which of audio's directions are damped."""

from collections.abc import Mapping, Sequence

import numpy as np

from egosense.runtime.recognition.spaces import summarise_audio, summarise_video
from egosense.sensors.chunks import Floats
from egosense.training.calibration.recordings import Clip

# Channels' deviations over time say less about a sound's source than their means.
DEVIATION_WEIGHT = 0.5
DAMPED_DIRECTIONS = 128
# A direction with this variance within classes is damped by √2.
DAMPING_VARIANCE = 2.0


def fit_centres(sets: Mapping[str, Sequence[Clip]]) -> dict[str, Floats]:
    """Each set counts equally in the means. Anything more than a mean comes from ESC-10 alone."""
    pictures = [
        [
            summarise_video(window["video"])
            for c in sets[name]
            if "video" in (window := c.windows[0])
        ]
        for name in ("cifar_fs", "ucf7", "utd")
    ]
    sounds = {name: _sounds(sets[name]) for name in ("esc10", "kitchen", "ucf7")}
    labels, summaries = sounds["esc10"]
    spread = summaries.std(axis=0)
    spread[len(spread) // 2 :] /= DEVIATION_WEIGHT
    return {
        "video_centre": np.mean([np.mean(rows, axis=0) for rows in pictures], axis=0),
        "audio_centre": np.mean([rows.mean(axis=0) for _, rows in sounds.values()], axis=0),
        "audio_spread": spread,
        "audio_projection": within_class_damping(summaries / spread, labels),
    }


def within_class_damping(rows: Floats, labels: np.ndarray) -> Floats:
    """P such that `x - x @ P @ P.T` partly whitens the covariance within classes."""
    residuals = np.concatenate(
        [rows[labels == label] - rows[labels == label].mean(axis=0) for label in np.unique(labels)]
    )
    _, deviations, directions = np.linalg.svd(residuals / np.sqrt(len(rows)), full_matrices=False)
    kept = 1 / np.sqrt(1 + deviations[:DAMPED_DIRECTIONS] ** 2 / DAMPING_VARIANCE)
    return directions[:DAMPED_DIRECTIONS].T * np.sqrt(1 - kept)


def _sounds(clips: Sequence[Clip]) -> tuple[np.ndarray, Floats]:
    heard = [clip for clip in clips if "audio" in clip.windows[0]]
    summaries = np.array([summarise_audio(clip.windows[0]["audio"]) for clip in heard])
    return np.array([clip.label for clip in heard]), summaries
