"""Pictures and sounds for calibration and for reference outputs. None needs a download."""

import cv2
import numpy as np
from skimage import data
from transformers import WhisperFeatureExtractor

from egosense.sensors.chunks import Floats, Pixels

SAMPLE_RATE = 16_000


def calibration_pictures(*, size: int) -> Pixels:
    return np.concatenate([pictures(3, size=size, seed=0), _photos(size=size)])


def calibration_sounds() -> list[Floats]:
    return [spectrogram(seconds=5, seed=seed) for seed in range(16)]


def _photos(*, size: int) -> Pixels:
    """Some that scikit-image ships, a dim and blurred one, and a letterboxed one."""
    found = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    found += [data.stereo_motorcycle()[0], cv2.cvtColor(data.camera(), cv2.COLOR_GRAY2RGB)]
    found.append(cv2.GaussianBlur(found[4][100:400, 200:600], (0, 0), 4) // 3)
    found.append(np.pad(found[0][:256, 100:400], ((60, 60), (0, 0), (0, 0))))
    return np.stack([cv2.resize(x, (size, size), interpolation=cv2.INTER_AREA) for x in found])


def pictures(count: int, *, size: int, seed: int) -> Pixels:
    """Random shapes on a smooth ground, from dim and blurred to bright and sharp."""
    random = np.random.default_rng(seed)
    made = []
    for quality in np.linspace(0, 1, count):
        picture = cv2.resize(random.uniform(0, 255, (3, 3, 3)), (size, size))
        for _ in range(random.integers(8, 40)):
            centre, colour = random.integers(0, size, 2), random.uniform(0, 255, 3).tolist()
            if random.random() < 0.5:
                corners = centre + random.integers(-size // 4, size // 4, (4, 2))
                cv2.fillPoly(picture, [corners.astype(np.int32)], colour)
            else:
                cv2.circle(picture, centre.tolist(), int(random.integers(3, size // 6)), colour, -1)
        picture = cv2.GaussianBlur(picture, (0, 0), 2.3 - 2 * quality) * (0.4 + 0.7 * quality)
        made.append(picture + random.normal(0, 3, picture.shape))
    return np.clip(made, 0, 255).astype(np.uint8)


def spectrogram(*, seconds: float, seed: int) -> Floats:
    """Whisper's log-mel, (1, 80, frames), of gliding tones and bursts over coloured noise."""
    random = np.random.default_rng(seed)
    times = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    spectrum = np.fft.rfft(random.normal(size=len(times)))
    noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** random.uniform(0, 1))
    sound = noise / noise.std() * 10 ** random.uniform(-3, -0.5)
    for _ in range(random.integers(2, 12)):
        since = times - random.uniform(0, seconds)
        envelope = np.exp(-np.abs(since) / random.uniform(0.02, 0.5)) * (since > 0)
        phase = (
            2 * np.pi * 10 ** random.uniform(2, 3.2) * since * (1 + random.normal(0, 0.2) * since)
        )
        tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6))
        sound += envelope * (tone if random.random() < 0.6 else random.normal(size=len(times)))
    sound *= 10 ** random.uniform(-2, 0) / np.abs(sound).max()
    features = WhisperFeatureExtractor()(sound, sampling_rate=SAMPLE_RATE, padding=False)
    return np.asarray(features.input_features, np.float32)
