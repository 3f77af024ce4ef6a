"""What a first window is judged against: a vocabulary, and other people's sounds and motions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from egosense.library.activities import builtins
from egosense.library.samples import spread
from egosense.runtime.embedding.spaces import summarise_loudness
from egosense.runtime.scoring.priors import DOINGS, PLACES
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.sounds.noises import at_level, speech
from egosense.runtime.tracks import PLACE
from egosense.runtime.windows.encoders import Encoders
from egosense.runtime.windows.tokens import Tokens
from egosense.runtime.words.prompts import Wording, prompts_for, wordings_for
from egosense.sensors.chunks import Floats
from egosense.sensors.files.manifest import ManifestRow
from tools.calibration.centres import Summarise
from tools.calibration.recordings import WINDOW, EncodedClip, encode_sound, read_sound, room_noise

SOUNDS, WINDOWS_AN_AMBIENCE, NOISES, SPEECHES, MOTIONS = 80, 3, 15, 24, 128


def vocabularies() -> dict[str, list[Wording]]:
    text = Path(__file__).with_name("vocabulary.toml").read_bytes()
    listed = msgspec.toml.decode(text, type=dict[str, list[str]])
    doings, places = list[Wording](), list[Wording]()
    for name, item in sorted(builtins().items()):
        if item.track == PLACE:
            places += wordings_for(name, item.sees, with_name=False)
        elif item.sees or item.facing:
            doings += wordings_for(name, (*item.sees, *item.facing), with_name=True)
    return {
        DOINGS: [
            *doings,
            *(tuple(prompts_for(name)) for name in listed["doings"]),
            *wordings_for("", listed["scenes"], with_name=False),
        ],
        PLACES: [*places, *wordings_for("", listed["nowhere"], with_name=False)],
    }


def general_sounds(
    esc10: Sequence[EncodedClip],
    ambient: Sequence[ManifestRow],
    encoders: Encoders,
    summaries: Mapping[str, Summarise],
) -> dict[str, Floats]:
    random = np.random.default_rng(0)
    sounds = [room_noise(random) for _ in range(NOISES)]
    for row in ambient:
        whole = read_sound(row.path)
        starts = spread(range(0, len(whole) - WINDOW, WINDOW), WINDOWS_AN_AMBIENCE)
        sounds += [whole[start : start + WINDOW] for start in starts]
    tokens = [found for sound in sounds if (found := encode_sound(sound, encoders))]
    by_label = sorted(esc10, key=lambda clip: clip.label)
    tokens += [clip.windows[1].tokens["audio"] for clip in spread(by_label, SOUNDS)]
    tokens += general_speech(encoders)
    loudness = [summarise_loudness(np.asarray(each.descriptors)[:, 0]) for each in tokens]
    rows = {s: np.array(list(map(summarise, tokens))) for s, summarise in summaries.items()}
    return rows | {"loudness": np.array(loudness)}


def general_speech(encoders: Encoders) -> list[Tokens]:
    """Examples are mixed with speech, so speech alone must count against them."""
    random = np.random.default_rng(0)
    sounds = [
        at_level(speech(WINDOW, random), random.uniform(-50, -20)) + room_noise(random)
        for _ in range(SPEECHES)
    ]
    return [found for sound in sounds if (found := encode_sound(sound, encoders))]


def general_motions(windows: Sequence[Vectors]) -> dict[str, Floats]:
    chosen = np.random.default_rng(0).choice(len(windows), MOTIONS, replace=False)
    return {space: np.array([windows[i][space] for i in chosen]) for space in ("motion", "posture")}
