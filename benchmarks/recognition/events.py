"""Taught activities as events, among much that was never taught."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.recognition.context import BenchmarkContext, labels_of, replay
from egosense.runtime.results import EventStart, WindowResult
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.chunks import AudioChunk
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.tracks import Annotation
from egosense.training.evaluation.events import EventTally, score_events
from tools.calibration.recordings import RATE, is_for_fitting, read_sound

WAYS, WEARERS = 3, 8
SOUND_SHOTS, BACKGROUND_SHOTS = 5, 2
TYPED_NAMES, DRAWS = 8, 12
HISS_DBFS = -54
PAUSE_SECONDS = 4
MOTION_TAKES, TAKE_SECONDS, BACKGROUND_SECONDS = 3, 10.0, 60.0


def daily_motion(context: BenchmarkContext) -> None:
    """Each wearer teaches with their first recording, and is followed through their second."""
    taught, asked, tally = context.rows("hapt"), context.measured_rows("hapt"), EventTally()
    for wearer in sorted({row.group.partition("_")[0] for row in taught}):
        own = [row for row in taught if row.group.startswith(wearer)]
        with context.taught(context.clips(own), labels_of(own), label_set="hapt") as catalog:
            rows = [row for row in asked if row.group.startswith(wearer)]
            score_events(catalog, rows, tally=tally)
    print(f"hapt\n{tally.scores()}")


def kitchen_day(context: BenchmarkContext) -> None:
    """Three sounds are taught. Other recordings then follow each other in a hissing room."""
    pool = [row for row in context.rows("kitchen") if is_for_fitting(row.group)]
    if context.on_training_rows:
        groups = sorted({row.group for row in pool})[::2]
        played = [row for row in pool if row.group in groups]
        pool = [row for row in pool if row.group not in groups]
    else:
        played = [*context.measured_rows("kitchen"), *context.rows("esc50", "test")]
        played += context.rows("ambient", "test")
    windows, spans = in_a_hissing_room(context, played)
    clips, random = context.clips(pool), np.random.default_rng(0)
    labels = list(map(str, random.permutation(labels_of(pool))))
    clips = [clips[index] for index in random.permutation(len(clips))]
    by_label = {name: [clip for clip in clips if clip.row.label == name] for name in labels}
    for shots in (BACKGROUND_SHOTS, 0):
        tally = EventTally()
        for first in range(0, len(labels), WAYS):
            names = (labels + labels)[first : first + WAYS]
            examples = [clip for name in names for clip in by_label[name][:SOUND_SHOTS]]
            others = [c for name in labels if name not in names for c in by_label[name][:shots]]
            with context.taught(examples, names, words=False, background=others) as catalog:
                own = [span for span in spans if span.label in names]
                tally.add(replay(catalog, windows), own, WAYS * windows[-1].end)
        scores = tally.scores()
        print(
            f"kitchen, {'with' if shots else 'no'} background taught: recall {scores.recall:.1%}, "
            f"{scores.false_events_per_hour:.1f} false events an hour for each "
            f"({scores.false_events} in {scores.hours:.1f} h)"
        )


def typed_sounds(context: BenchmarkContext) -> None:
    """Eight names are typed, and nothing is taught. It needs YAMNet."""
    rows = (
        context.measured_rows("kitchen")
        if context.on_training_rows
        else context.rows("esc50", "test")
    )
    windows, spans = in_a_hissing_room(context, rows)
    tally, random = EventTally(), np.random.default_rng(0)
    for _ in range(DRAWS):
        names = list(map(str, random.choice(labels_of(rows), TYPED_NAMES, replace=False)))
        with context.taught([], names) as catalog:
            own = [span for span in spans if span.label in names]
            tally.add(replay(catalog, windows), own, windows[-1].end)
    scores = tally.scores()
    print(
        f"{TYPED_NAMES} typed names: recall {scores.recall:.1%}, "
        f"{100 * scores.false_events / DRAWS / len(rows):.1f} false events for each 100 sounds"
    )


def wrist_day(context: BenchmarkContext) -> None:
    """Each wearer teaches three activities, and half of the others as background."""
    for name, has_background in (("wrist", True), ("wrist", False), ("glasses", False)):
        wearers = defaultdict(list)
        for row in context.measured_rows(name):
            wearers[row.group].append(row)
        found, false, hours = [], 0, 0.0
        for seed, rows in enumerate(list(wearers.values())[:WEARERS]):
            start = BACKGROUND_SECONDS if name == "wrist" else MOTION_TAKES * TAKE_SECONDS
            later = [context.windows_of(row.path, start) for row in rows]
            for order in _orders(len(rows), seed):
                own, others = [rows[i] for i in order[:WAYS]], [rows[i] for i in order[WAYS::2]]
                takes = [
                    replace(row, start=TAKE_SECONDS * n, end=TAKE_SECONDS * (n + 1))
                    for row in own
                    for n in range(MOTION_TAKES)
                ]
                idle = [replace(row, start=0, end=start) for row in others if has_background]
                names = labels_of(own)
                with context.taught(
                    context.clips(takes), names, words=False, background=context.clips(idle)
                ) as catalog:
                    for row, windows in zip(rows, later, strict=True):
                        results = replay(catalog, windows)
                        named = [r.activity for r in results if isinstance(r, WindowResult)]
                        found += [each == row.label for each in named if row.label in names]
                        false += sum(
                            isinstance(r, EventStart) and r.activity != row.label for r in results
                        )
                        hours += len(set(names) - {row.label}) * (windows[-1].end - start) / 3600
        print(
            f"{name}, {'with' if has_background else 'no'} background taught: {np.mean(found):.1%} "
            f"of the time found, {false / hours:.1f} false events an hour for each "
            f"({false} in {hours:.1f} h)"
        )


def _orders(count: int, seed: int) -> Iterator[np.ndarray]:
    order = np.random.default_rng(seed).permutation(count)
    return (np.roll(order, turn * WAYS) for turn in range(2))


def in_a_hissing_room(
    context: BenchmarkContext, rows: Sequence[ManifestRow]
) -> tuple[list[EncodedWindow], list[Annotation]]:
    random, chunks, spans, now = np.random.default_rng(0), [], [], 0.0
    for index in random.permutation(len(rows)):
        sound = read_sound(rows[index].path)
        room = random.normal(0, 10 ** (HISS_DBFS / 20), len(sound) + PAUSE_SECONDS * RATE)
        room[: len(sound)] += sound
        spans.append(Annotation(now, now + len(sound) / RATE, rows[index].label))
        for first in range(0, len(room), RATE):
            part = room[first : first + RATE].astype(np.float32)
            chunks.append(AudioChunk(now + first / RATE, RATE, part))
        now += len(room) / RATE
    return context.windows(chunks, 0, now), spans
