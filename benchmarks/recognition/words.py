"""Activities known by their names alone."""

from collections import Counter

import numpy as np

from benchmarks.recognition.bench import Bench, labels_of, top_1, truth_of
from egosense.runtime.recognition.replay import replay_source
from egosense.runtime.results import EventStart, WindowResult
from egosense.sensors.files.source import open_source

ABSENT = (
    *("swimming", "driving", "playing guitar", "brushing teeth", "welding"),
    *("skiing", "ironing", "mowing", "knitting", "feeding a baby"),
)


def third_person(bench: Bench) -> None:
    rows = bench.measured_rows("ucf7")
    clips, names = bench.clips(rows), labels_of(rows)
    with bench.taught([], names) as catalog:
        _print_words("ucf7", bench.scores(catalog, clips), truth_of(clips, names))


def first_person(bench: Bench) -> None:
    """A clip's score is the mean over its windows."""
    rows = bench.rows("ego")
    names = labels_of(rows)
    with bench.taught([], names) as catalog:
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


def built_in(bench: Bench) -> None:
    with bench.taught([], None) as catalog:
        for path in sorted([*bench.data.glob("ego/*.mp4"), *bench.data.glob("gopro/*.mp4")]):
            results = list(replay_source(catalog, open_source(str(path))))
            named = Counter(r.activity for r in results if isinstance(r, WindowResult))
            said = ", ".join(f"{name or 'nothing'} {count}" for name, count in named.most_common())
            events = [result.activity for result in results if isinstance(result, EventStart)]
            print(f"{path.parent.name}/{path.stem}: windows: {said}; events: {events}")


def absent(bench: Bench) -> None:
    paths = [p for name in ("boxcarry", "gopro", "ego") for p in bench.data.glob(f"{name}/*.mp4")]
    with bench.taught([], ABSENT) as catalog:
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
