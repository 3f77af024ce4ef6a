"""`python -m tools.synthetic_speech` makes the speech that examples are mixed with.

It needs espeak-ng. Many voices read numbers and made-up words, so that no one voice is learned.
"""

import subprocess
import tempfile
from pathlib import Path

import av
import numpy as np

from egosense.runtime.sounds.mel import RATE
from egosense.runtime.sounds.noises import SPEECH_FILE
from tools.calibration.recordings import read_sound

LANGUAGES = "en-us", "en-gb", "de", "es", "fr", "it", "pl", "sv"
VOICES = "m1", "f1", "m2", "f2", "m3", "f3", "m7", "f4", "klatt", "f5"
TURNS, WORDS = 30, 6


def main() -> None:
    random, turns = np.random.default_rng(0), []
    syllables = [a + b for a in (*"bdfghklmnprstvw", "sh", "st", "ch") for b in "aeiou"]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "turn.wav"
        for turn in range(TURNS):
            words = ["".join(random.choice(syllables, random.integers(1, 4))) for _ in range(WORDS)]
            text = " ".join([*words, str(random.integers(100))])
            voice = f"{LANGUAGES[turn % len(LANGUAGES)]}+{VOICES[turn % len(VOICES)]}"
            pitch, speed = str(random.integers(30, 75)), str(random.integers(140, 190))
            command = ["espeak-ng", "-v", voice, "-p", pitch, "-s", speed, "-w", str(path), text]
            subprocess.run(command, check=True)
            sound = read_sound(path)
            turns.append(0.05 * sound / sound.std())
    with av.open(str(SPEECH_FILE), "w") as file:
        stream = file.add_stream("libopus", rate=RATE, layout="mono", bit_rate=20_000)
        frame = av.AudioFrame.from_ndarray(np.concatenate(turns)[None], "flt", "mono")
        frame.sample_rate = RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])


if __name__ == "__main__":
    main()
