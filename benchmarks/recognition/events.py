"""Events: on unbroken recordings, and against what was never taught."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from benchmarks.recognition.bench import Bench, labels_of
from egosense.runtime.recognition.activity import Activity
from egosense.runtime.recognition.catalog import Catalog
from egosense.runtime.recognition.events import EventTracker
from egosense.runtime.recognition.replay import replay_source
from egosense.runtime.results import Result, WindowResult
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.source import open_source
from egosense.sensors.files.tracks import Annotation
from egosense.training.evaluation.events import EventTally, score_events

SOUND_SHOTS = 5
MOTION_TAKES = 3
TAKE_SECONDS = 10.0


def daily_motion(bench: Bench) -> None:
    """Each wearer teaches with their first recording, and is followed through their second."""
    taught, asked, tally = bench.rows("hapt"), bench.measured_rows("hapt"), EventTally()
    for wearer in sorted({row.group.partition("_")[0] for row in taught}):
        own = [row for row in taught if row.group.startswith(wearer)]
        with bench.taught(bench.clips(own), labels_of(own)) as catalog:
            rows = [row for row in asked if row.group.startswith(wearer)]
            score_events(catalog, rows, tally=tally)
    print(f"hapt\n{tally.scores()}")


def one_sound(bench: Bench) -> None:
    rows, random = bench.measured_rows("kitchen"), np.random.default_rng(0)
    support = []
    for label in labels_of(rows):
        own = [row for row in rows if row.label == label]
        support += [own[index] for index in random.permutation(len(own))[:SOUND_SHOTS]]
    used, tally = {row.group for row in support}, EventTally()
    with bench.taught(bench.clips(support), labels_of(rows)) as catalog:
        _each_alone(catalog, [row for row in rows if row.group not in used], tally)
    _print_alone(f"kitchen, {SOUND_SHOTS} examples", tally)


def one_motion(bench: Bench) -> None:
    """Each wearer teaches with the start of a recording, and is asked about the rest of all."""
    wearers: dict[str, list[ManifestRow]] = defaultdict(list)
    taught_until, tally = MOTION_TAKES * TAKE_SECONDS, EventTally()
    for row in bench.measured_rows("glasses"):
        if open_source(str(row.path)).duration > taught_until + TAKE_SECONDS:
            wearers[row.group].append(row)
    for rows in wearers.values():
        starts = np.arange(0, taught_until, TAKE_SECONDS).tolist()
        takes = [replace(r, start=at, end=at + TAKE_SECONDS) for r in rows for at in starts]
        with bench.taught(bench.clips(takes), labels_of(rows)) as catalog:
            _each_alone(catalog, [replace(row, start=taught_until) for row in rows], tally)
    _print_alone(f"glasses, {MOTION_TAKES} takes of {TAKE_SECONDS:g} s", tally)


def _each_alone(catalog: Catalog, rows: Sequence[ManifestRow], tally: EventTally) -> None:
    """Scores do not depend on each other, so one replay serves every one-activity library."""
    for row in rows:
        source = open_source(str(row.path))
        results = replay_source(catalog, source, start=row.start)
        windows = [result for result in results if isinstance(result, WindowResult)]
        for activity in catalog.scorer.activities:
            if activity.name == row.label:
                spans = [Annotation(row.start, source.duration, row.label)]
                tally.add(_alone(windows, activity), spans, seconds=0)
            else:
                tally.add(_alone(windows, activity), [], seconds=source.duration - row.start)


def _alone(windows: Sequence[WindowResult], activity: Activity) -> Iterator[Result]:
    tracker = EventTracker("")
    for window in windows:
        passes = window.scores.get(activity.name, 0) >= activity.rules.threshold
        alone = structs.replace(window, activity=activity.name if passes else None)
        yield from tracker.update(alone, {activity.id: activity})
    yield from tracker.close(at=windows[-1].end, reason="source ended")


def _print_alone(name: str, tally: EventTally) -> None:
    scores = tally.scores()
    print(
        f"{name}, one activity at a time: recall {100 * (scores.recall or 0):.1f}%, "
        f"{scores.false_events_per_hour:.1f} false events an hour of other activities "
        f"({scores.false_events} in {scores.hours:.1f} h)"
    )
