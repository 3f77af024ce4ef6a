"""Activities known by their names alone."""

import csv
from collections import Counter

import numpy as np

from benchmarks.recognition.context import BenchmarkContext, labels_of, top_1, truth_of
from egosense.runtime.replay import replay_source
from egosense.runtime.results import EventStart, WindowResult
from egosense.sensors.opening import open_source
from tools.calibration.recordings import LABELLED_AGAINST

ABSENT = (
    *("swimming", "driving", "playing guitar", "brushing teeth", "welding"),
    *("skiing", "ironing", "mowing", "knitting", "feeding a baby"),
)


def third_person(context: BenchmarkContext) -> None:
    rows = context.measured_rows("ucf7")
    clips, names = context.clips(rows), labels_of(rows)
    with context.taught([], names) as catalog:
        _print_words("ucf7", context.scores(catalog, clips), truth_of(clips, names))


def first_person(context: BenchmarkContext) -> None:
    """A clip's score is the mean over its windows."""
    rows = context.rows("ego")
    names = labels_of(rows)
    with context.taught([], names) as catalog:
        windows = [
            np.array(
                [
                    [result.scores.get(name, 0) for name in names]
                    for result in replay_source(catalog, open_source(str(row.path)))
                    if isinstance(result, WindowResult)
                ]
            )
            for row in rows
        ]
    truth = np.array([[row.label == name for name in names] for row in rows])
    _print_words("ego clips", np.array([scores.mean(axis=0) for scores in windows]), truth)
    _print_words("ego windows", np.concatenate(windows), truth.repeat([*map(len, windows)], axis=0))


def everyday(context: BenchmarkContext) -> None:
    """Clips of daily life, a third of which show none of the names. Each is judged whole."""
    with (context.data / "first_person" / "manifest.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    paths = [context.data / "first_person" / row["path"] for row in rows]
    with context.taught([], LABELLED_AGAINST) as catalog:
        results = [context.replayed(catalog, path) for path in paths]
    lasts = [[r for r in own if isinstance(r, WindowResult)][-1].activity for own in results]
    events = [[r.activity for r in own if isinstance(r, EventStart)] for own in results]
    for how, said in (
        ("last window", [[name] if name else [] for name in lasts]),
        ("events", events),
    ):
        named = [(row, name) for row, own in zip(rows, said, strict=True) for name in own]
        wrong = [(r["shows"], n) for r, n in named if n not in (r["label"], *r["also"].split(";"))]
        found = sum(row["label"] == name for row, name in named)
        listed = sum(bool(row["label"]) for row in rows)
        print(f"first person, {how}: {len(wrong)} of {len(named)} wrong, {found} of {listed} found")
        print(f"  {wrong}")


def built_in(context: BenchmarkContext) -> None:
    with context.taught([], None) as catalog:
        for path in sorted([*context.data.glob("ego/*.mp4"), *context.data.glob("gopro/*.mp4")]):
            results = list(replay_source(catalog, open_source(str(path))))
            named = Counter(r.activity for r in results if isinstance(r, WindowResult))
            said = ", ".join(f"{name or 'nothing'} {count}" for name, count in named.most_common())
            events = [result.activity for result in results if isinstance(result, EventStart)]
            print(f"{path.parent.name}/{path.stem}: windows: {said}; events: {events}")


def absent(context: BenchmarkContext) -> None:
    paths = [p for name in ("boxcarry", "gopro", "ego") for p in context.data.glob(f"{name}/*.mp4")]
    with context.taught([], ABSENT) as catalog:
        results = [r for path in paths for r in replay_source(catalog, open_source(str(path)))]
    windows = [result for result in results if isinstance(result, WindowResult)]
    events = [(r.source, r.activity) for r in results if isinstance(r, EventStart)]
    named = sum(window.activity is not None for window in windows)
    print(f"absent activities: named in {named} of {len(windows)} windows; events: {events}")


def _print_words(name: str, scores: np.ndarray, truth: np.ndarray) -> None:
    # Scores do not depend on each other, so these also hold for one activity at a time.
    recall, false_accepts = (100 * (scores[mask] >= 0.5).mean() for mask in (truth, ~truth))
    print(
        f"{name}, words only: top-1 {top_1(scores, truth):.1f}% of {len(scores)}, "
        f"recall {recall:.1f}%, false accepts {false_accepts:.1f}%"
    )
