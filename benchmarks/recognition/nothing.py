"""Input about which little or nothing should be said."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.recognition.context import BenchmarkContext, replay
from benchmarks.recognition.triggers import over
from benchmarks.recognition.voices import FOR_MEASURING, spoken
from egosense.library.copies import peak_decibels
from egosense.library.takes import take_from_source
from egosense.library.teaching import teach
from egosense.runtime.results import EventStart, Result, WindowResult
from egosense.sensors.chunks import AudioChunk, VideoFrame
from egosense.sensors.opening import open_source
from tools.calibration.recordings import RATE, read_sound

CAMERA_OFF_SECONDS, LOOP_SECONDS = 20, 60


def knocks(context: BenchmarkContext) -> None:
    """One take of 10 s with one knock in it is taught, beside the built-in list."""
    folder = context.data / "nothing"
    with context.taught([], None) as catalog:
        source = open_source(str(folder / "knock_0.flac"))
        teach(catalog, "knock", take_from_source(context.model, source, with_copies=True))
        for name in ("wall.mkv", "dark.mkv", "quiet.flac", "hiss.flac"):
            print(f"{name}: events {_starts(replay(catalog, context.windows_of(folder / name)))}")
        takes = [read_sound(folder / f"knock_{1 + n % 2}.flac")[: 9 * RATE] for n in range(5)]
        chunks = [AudioChunk(9 * n, RATE, sound) for n, sound in enumerate(takes)]
        starts = [
            r for r in replay(catalog, context.windows(chunks, 0, 45)) if isinstance(r, EventStart)
        ]
        times = [9 * n + np.abs(sound).argmax() / RATE for n, sound in enumerate(takes)]
        delays = [round(float(min(abs(s.decided - t) for t in times)), 1) for s in starts]
        print(f"five knocks: events {_starts(starts)}, decided after {delays} s")
        voice, random = spoken(FOR_MEASURING), np.random.default_rng(0)
        for name, noise in (
            ("speech", voice),
            ("hiss", random.standard_normal(9 * RATE, np.float32)),
        ):
            noisy = [
                AudioChunk(9 * n, RATE, over(sound, noise, peak_decibels(sound) - 14, random))
                for n, sound in enumerate(takes)
            ]
            results = replay(catalog, context.windows(noisy, 0, 45))
            decided = np.array([r.decided for r in results if isinstance(r, EventStart)])
            found = sum(bool((abs(decided - time - 1) <= 1.5).any()) for time in times)
            print(f"five knocks with {name} 14 dB under them: {found} found, {_starts(results)}")


def steady_sound(context: BenchmarkContext) -> None:
    """Each first-person clip loops over one steady sound, and then the camera goes off."""
    sound = np.resize(
        read_sound(context.data / "ambient" / "rain.ogg")[: 5 * RATE], LOOP_SECONDS * RATE
    )
    heard = context.windows([AudioChunk(0, RATE, sound)], 0, LOOP_SECONDS)
    others = ties = 0
    with context.taught([], None) as catalog:
        paths = sorted(context.data.glob("ego/*.mp4"))
        for path in paths:
            source = open_source(str(path))
            frames = [chunk for chunk in source.chunks() if isinstance(chunk, VideoFrame)]
            looped = [
                replace(frames[n % len(frames)], start=n / 4) for n in range(4 * CAMERA_OFF_SECONDS)
            ]
            seen = context.windows(looped, 0, CAMERA_OFF_SECONDS)
            windows = [
                replace(h, tokens={**s.tokens, **h.tokens})
                for s, h in zip(seen, heard, strict=False)
            ]
            results = replay(catalog, [*windows, *heard[len(seen) :]])
            blind = [r for r in results if isinstance(r, WindowResult) and "video" not in r.sensors]
            late = [
                r for r in results if isinstance(r, EventStart) and r.decided > CAMERA_OFF_SECONDS
            ]
            others += len(late)
            ties += any(sum(score >= 0.5 for score in r.scores.values()) > 1 for r in blind)
    print(
        f"camera off over steady sound, {len(paths)} clips: {others} later starts, {ties} with ties"
    )


def _starts(results: Sequence[Result]) -> list[str]:
    return [result.activity for result in results if isinstance(result, EventStart)]
