"""Unbroken recordings, taught, added to a journal and read from its diary as a user would."""

import csv
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.recognition.context import BenchmarkContext
from benchmarks.speed.recordings import enlarged_video
from egosense.api.journal import Journal
from egosense.journal.context import JournalContext
from egosense.journal.records import Entry
from egosense.journal.spans import seconds_in, within
from egosense.library.catalog import Catalog
from egosense.library.records import Lesson
from egosense.library.store import LibraryStore
from egosense.library.takes import take_from_source
from egosense.library.teaching import teach_all
from egosense.runtime.results import EventStart, WindowResult
from egosense.sensors.files.tracks import Annotation
from egosense.sensors.opening import open_source

EXAMPLE_SECONDS, BOUT_SECONDS = 300, 600
TAUGHT_FROM = {"driving": "0_driving", "desk work": "2_desk_work", "housework": "3_housework"}
# Where the five minutes begin. There is too little driving to move that example.
EXAMPLE_STARTS = (0, 300, 600)
# Which frames are encoded moves the figures by two points, so the house is cut in several places.
HOUSE_STARTS = (0.0, 0.5, 1.25, 2.75)
# Each bout's file and start. Settings were chosen on the first day, and the second measures them.
FITTING_DAY = (
    *(("2_desk_work", 1000), ("4_walking", 0), ("3_housework", 1000), ("0_driving", 300)),
    *(("8_on_a_train", 0), ("6_walking", 0)),
)
MEASURED_DAY = (
    *(("2_desk_work", 1700), ("5_walking", 0), ("3_housework", 1700), ("1_driving", 0)),
    *(("2_desk_work", 2800), ("8_on_a_train", 1100), ("3_housework", 2800), ("5_walking", 1200)),
)


def free_living(context: BenchmarkContext) -> None:
    """Three activities are taught with five minutes each. Walking and the train are not."""
    day, bouts = _joined_day(context)
    taught = [bout for bout in bouts if bout.label in TAUGHT_FROM]
    untaught = [bout for bout in bouts if bout.label not in TAUGHT_FROM]
    walks = [bout for bout in bouts if bout.label == "walking"]
    untouched = _new_journal(context)
    untouched.add(day)
    print(f"free_living, nothing taught: {_right(untouched.diary(), walks):.0%} of walking found")
    figures = []
    for start in EXAMPLE_STARTS:
        journal = _new_journal(context)
        for name, file in TAUGHT_FROM.items():
            first = start * (name != "driving")
            path = context.data / "free_living" / f"{file}.csv.gz"
            _teach(journal, path, [Annotation(first, first + EXAMPLE_SECONDS, name)])
        journal.add(day)
        tasks = journal.diary(track="task")
        right, named = _right(tasks, taught), _covered(tasks, taught)
        entries = sum(entry.activity in TAUGHT_FROM for entry in tasks) / len(taught)
        walking = _right(journal.diary(), walks)
        figures.append((right, named - right, _covered(tasks, untaught), walking, entries))
        print(f"  examples from {start} s: {_day_figures(figures[-1])}")
    print(f"  mean: {_day_figures(np.mean(figures, axis=0))}")


def next_recording(context: BenchmarkContext) -> None:
    """Each HAPT wearer teaches their first recording as one label file, and adds their second."""
    shares = []
    for first, second in _hapt_pairs(context):
        journal = _new_journal(context)
        _teach(journal, *first)
        journal.add(second[0])
        shares.append(_right(journal.diary(), second[1]))
    print(f"hapt, the next recording: {np.mean(shares):.1%} of labelled time right in the diary")


def other_lessons(context: BenchmarkContext) -> None:
    """How much of the walking that was found stays found, after true lessons about other things."""
    kept = []
    for first, second in _hapt_pairs(context):
        journal, walks = _new_journal(context), [s for s in second[1] if s.label == "walking"]
        journal.add(first[0], second[0])
        shares = [_right(_of(journal.diary(), second[0]), walks)]
        stairs = [
            entry
            for path, spans in (first, second)
            for entry in _of(journal.diary(activities="climbing stairs"), path)
            if _covered([entry], [s for s in spans if "stairs" in s.label], of_entries=True) > 0.5
        ]
        for answered in (stairs[:1], stairs[1:20]):
            if answered:
                journal.answer("climbing stairs", yes=answered)
                journal.recognise_again()
            shares.append(_right(_of(journal.diary(), second[0]), walks))
        kept.append([*shares, len(stairs)])
    before, one, every, count = np.mean(kept, axis=0)
    least = min(row[2] / row[0] for row in kept if row[0])
    print(
        f"hapt, walking found: {before:.0%} at first, {one:.0%} after one yes to stairs, "
        f"{every:.0%} after all {count:.0f}; the worst wearer keeps {least:.0%} of it"
    )


def places(context: BenchmarkContext) -> None:
    """Nothing is taught. The labels are model-labelled."""
    folder, said = context.data / "first_person", []
    with (folder / "manifest.csv").open(newline="") as file, context.taught([], None) as catalog:
        for row in (row for row in csv.DictReader(file) if row["place"]):
            results = context.replayed(catalog, folder / row["path"])
            last = [result for result in results if isinstance(result, WindowResult)][-1]
            said.append((row["place"], last.tracks["place"]))
        right, wrong = (sum((a == b) == same for a, b in said if b) for same in (True, False))
        print(f"first_person: {right} of {len(said)} places right, {wrong} wrong")
        for name in ("house", "boxcarry"):
            paths = sorted((context.data / name).glob("*.mp4"))
            results = [r for path in paths for r in context.replayed(catalog, path)]
            events = Counter(r.activity for r in results if isinstance(r, EventStart))
            print(f"{name}, live events: {dict(events)}")
    right, wrong, others = _house_diary(context, lambda path: path)
    print(f"house, in the diary: place right {right:.0%}, wrong {wrong:.0%}; {dict(others)}")


def key_frames(context: BenchmarkContext) -> None:
    """The same house, just small enough to be decoded whole, and just too large."""
    for title, side, apart in (
        ("decoded whole", 480, 1.0),
        ("a key frame every second", 496, 1.0),
        ("one every 4.25 s", 496, 4.25),
    ):
        diaries = []
        for start in HOUSE_STARTS:
            enlarged = partial(_enlarged, context, side, apart, start)
            diaries.append(_house_diary(context, enlarged, start))
        right, wrong, others = zip(*diaries, strict=True)
        print(
            f"house, {title}: place right {np.mean(right):.1%} ({min(right):.1%} to "
            f"{max(right):.1%}), wrong {np.mean(wrong):.1%}; {dict(sum(others, Counter()))}"
        )


def _enlarged(context: BenchmarkContext, side: int, apart: float, start: float, path: Path) -> Path:
    copy = context.scratch / f"{side} {apart} {start} {path.name}"
    options = {"start": start, "seconds": 999, "key_seconds": apart, "bits_a_pixel": 0.5}
    return enlarged_video(path, copy, "libx264", (side, side), **options)


def _house_diary(
    context: BenchmarkContext, copy_of: Callable[[Path], Path], start: float = 0.0
) -> tuple[float, float, Counter[str]]:
    """The shares of time whose place is right and wrong, and the entries on other tracks."""
    journal, rows = _new_journal(context), context.rows("house", "test")
    shares, seconds = [], []
    for path in sorted({row.path for row in rows}):
        journal.add(added := copy_of(path))
        spans = [
            Annotation(max((row.start or 0) - start, 0), (row.end or 0) - start, row.label)
            for row in rows
            if row.path == path
        ]
        entries = _of(journal.diary(track="place"), added)
        shares.append((_right(entries, spans), _covered(entries, spans)))
        seconds.append(sum(span.end - span.start for span in spans))
    right, named = np.average(shares, axis=0, weights=seconds)
    others = Counter(entry.activity for entry in journal.diary() if entry.track != "place")
    return right, named - right, others


def _joined_day(context: BenchmarkContext) -> tuple[Path, list[Annotation]]:
    parts, bouts, now = [], [], 0.0
    for file, start in FITTING_DAY if context.on_training_rows else MEASURED_DAY:
        rows = np.loadtxt(
            context.data / "free_living" / f"{file}.csv.gz", delimiter=",", skiprows=1
        )
        rows = rows[(rows[:, 0] >= start) & (rows[:, 0] < start + BOUT_SECONDS)]
        rows[:, 0] += now - rows[0, 0]
        parts.append(rows)
        bouts.append(Annotation(now, rows[-1, 0], file[2:].replace("_", " ")))
        now = rows[-1, 0] + 0.08
    path, header = context.scratch / "day.csv", "time (s),accel_x (g),accel_y (g),accel_z (g)"
    np.savetxt(path, np.vstack(parts), "%.3f", ",", header=header, comments="")
    return path, bouts


def _day_figures(figures: Sequence[float]) -> str:
    right, wrong, untaught, walking, entries = figures
    return (
        f"right {right:.0%}, wrong {wrong:.0%}, untaught time named {untaught:.0%}, "
        f"{entries:.1f} entries a bout; {walking:.0%} of walking found"
    )


def _hapt_pairs(context: BenchmarkContext) -> list[list[tuple[Path, list[Annotation]]]]:
    """Each wearer's two recordings, with their labels."""
    rows = [*context.rows("hapt"), *context.rows("hapt", "test")]
    recordings = [
        (path, [Annotation(r.start or 0, r.end or 0, r.label) for r in rows if r.path == path])
        for path in dict.fromkeys(row.path for row in rows)
    ]
    count = len(recordings) // 2
    return [[recordings[wearer], recordings[count + wearer]] for wearer in range(count)]


def _new_journal(context: BenchmarkContext) -> Journal:
    library = LibraryStore(Path(tempfile.mkdtemp(dir=context.scratch)) / "library.sqlite")
    return Journal(core=JournalContext(library, lambda: context.model))


def _teach(journal: Journal, path: Path, spans: Sequence[Annotation]) -> None:
    """Several spans are one label file."""
    model, source = journal.core.model, open_source(str(path), warn=False)
    label_set, alone = (str(path), False) if len(spans) > 1 else (None, True)
    takes = [
        take_from_source(model, source, start=s.start, end=s.end, with_nearby=alone) for s in spans
    ]
    lessons = [Lesson(s.label, t, label_set=label_set) for s, t in zip(spans, takes, strict=True)]
    teach_all(Catalog(model, journal.core.library), lessons, review=False)


def _of(entries: Sequence[Entry], path: Path) -> list[Entry]:
    return [entry for entry in entries if Path(entry.source) == path]


def _covered(
    entries: Sequence[Entry], spans: Sequence[Annotation], *, of_entries: bool = False
) -> float:
    """The share of the spans' time that has an entry, or else the other way round."""
    said, true = ([(each.start, each.end) for each in own] for own in (entries, spans))
    return seconds_in(within(said, true)) / seconds_in(said if of_entries else true)


def _right(entries: Sequence[Entry], spans: Sequence[Annotation]) -> float:
    """The share of the spans' time that has an entry of their own label."""
    lengths = [span.end - span.start for span in spans]
    shares = [_covered([e for e in entries if e.activity == s.label], [s]) for s in spans]
    return float(np.average(shares, weights=lengths))
