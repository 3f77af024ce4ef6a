"""One taught sound as a trigger, in a room that is not quiet."""

from collections import defaultdict

import numpy as np

from benchmarks.recognition.context import BenchmarkContext, Clip
from benchmarks.recognition.voices import FOR_CHOOSING, FOR_MEASURING, spoken
from egosense.runtime.sounds.noises import at_level, excerpt
from egosense.runtime.windows.audio import decibels
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import Floats
from tools.calibration.recordings import WINDOW, encode_sound, read_sound

TAKES = 3
# In dB: how far the noise lies under the sound, and how much quieter a quiet one is.
UNDER, QUIETER = 10, 18


def noisy_triggers(context: BenchmarkContext) -> None:
    """Each source is taught alone. Its other clips should be named, and no other class's."""
    by_source = defaultdict(list)
    for row in context.measured_rows("kitchen"):
        by_source[row.label, row.group].append(row)
    sources = [rows for rows in by_source.values() if len(rows) > TAKES]
    asked = [row for rows in sources for row in rows[TAKES:]]
    voice = spoken(FOR_CHOOSING if context.on_training_rows else FOR_MEASURING)
    crowd = read_sound(context.data / "ambient" / "coffee-shop.ogg")
    random, clips = np.random.default_rng(0), defaultdict(list)
    for row in asked:
        sound = read_sound(row.path)[:WINDOW]
        heard = {
            "clean": sound,
            "over a crowd": over(sound, crowd, decibels(sound) - UNDER, random),
            "over speech": over(sound, voice, decibels(sound) - UNDER, random),
            "quieter": at_level(sound, decibels(sound) - QUIETER),
        }
        for condition, each in heard.items():
            tokens = encode_sound(each, context.model.encoders)
            window = EncodedWindow(0, 5, {"audio": tokens} if tokens else {})
            clips[condition].append(Clip(row, [window]))
    found: dict[str, list[bool]] = defaultdict(list)
    false: dict[str, list[bool]] = defaultdict(list)
    for number, rows in enumerate(sources):
        label, group = rows[0].label, rows[0].group
        own = [n for n, row in enumerate(asked) if (row.label, row.group) == (label, group)]
        others = [n for n, row in enumerate(asked) if row.label != label][number % 4 :: 4]
        with context.taught(context.clips(rows[:TAKES]), [label], words=False) as catalog:
            for condition, every in clips.items():
                named = context.scores(catalog, [every[n] for n in own + others])[:, 0] >= 0.5
                found[condition] += named[: len(own)].tolist()
                false[condition] += named[len(own) :].tolist()
    for condition in clips:
        print(
            f"{condition}: {np.mean(found[condition]):.0%} of {len(found[condition])} found, "
            f"{100 * np.mean(false[condition]):.1f} false for 100 sounds"
        )


def over(sound: Floats, noise: Floats, level: float, random: np.random.Generator) -> Floats:
    return sound + at_level(excerpt(noise, len(sound), random), level)
