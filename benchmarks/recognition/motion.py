"""The IMU alone, on people whom its network never saw."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.recognition.context import BenchmarkContext, labels_of, replay
from egosense.library.catalog import Catalog
from egosense.runtime.embedding.motion import motion_class_names
from egosense.runtime.results import EventStart, Result, WindowResult
from egosense.sensors.chunks import ImuChunk
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.opening import open_source

# A label shows the first built-in motion whose word is in it.
KEYWORDS = {
    "stairs": "climbing stairs",
    "walk": "walking",
    "run": "running",
    "jog": "running",
    "cycling": "cycling",
    "brushing": "brushing teeth",
    "typing": "typing",
    "writing": "writing",
    "clap": "clapping",
    "folding": "folding clothes",
}


def built_in_motions(context: BenchmarkContext) -> None:
    """Nothing is taught."""
    sets = {name: context.measured_rows(name) for name in ("wrist", "pocket", "glasses", "hapt")}
    for place in ("chest", "leg"):
        sets[f"sports, {place}"] = [
            r for r in context.measured_rows("sports") if place in r.path.name
        ]
    with context.taught([], None) as catalog:
        for name, rows in sets.items():
            _print_named(name, _replays(context, catalog, rows))
        _print_named("wrist, no gyroscope", _replays(context, catalog, sets["wrist"], gyro=False))


def desk(context: BenchmarkContext) -> None:
    """Hours of hands at a desk, with nothing taught."""
    wrong, seconds = Counter[str](), 0.0
    with context.taught([], None) as catalog:
        for label, results in _replays(context, catalog, context.rows("desk", "test")):
            # Typing on a screen is counted as wrong.
            right = "" if "typing on a" in label else _shown(label)
            starts = [r.activity for r in results if isinstance(r, EventStart)]
            wrong.update(f"{label} as {name}" for name in starts if name != right)
            seconds += _windows(results)[-1].end
    print(f"desk: {wrong.total()} wrong events in {seconds / 3600:.1f} h: {dict(wrong)}")


def new_wearers(context: BenchmarkContext) -> None:
    """Taught by the training wearers of the glasses, and asked about the others."""
    rows = context.rows("glasses")
    with context.taught(
        context.clips(rows), labels_of(rows), words=False, label_set="glasses"
    ) as catalog:
        right = [
            next(iter(window.scores), None) == label
            for label, results in _replays(context, catalog, context.rows("glasses", "test"))
            for window in _windows(results)
        ]
    print(f"glasses, new wearers: top-1 {np.mean(right):.1%} of {len(right)} windows")


def _replays(
    context: BenchmarkContext, catalog: Catalog, rows: Sequence[ManifestRow], *, gyro: bool = True
) -> Iterator[tuple[str, list[Result]]]:
    for row in rows:
        source = open_source(str(row.path), warn=False)
        start, end = source.span(row.start, row.end)
        chunks = (c for c in source.chunks(start=start, end=end) if isinstance(c, ImuChunk))
        windows = context.windows(
            (c if gyro else replace(c, gyro=None) for c in chunks), start, end
        )
        yield row.label, replay(catalog, windows)


def _print_named(title: str, replays: Iterator[tuple[str, list[Result]]]) -> None:
    named: dict[str, list[str | None]] = defaultdict(list)
    events = []
    for label, results in replays:
        named[_shown(label)] += [window.activity for window in _windows(results)]
        if _shown(label) == "walking":
            events.append(sum(isinstance(result, EventStart) for result in results))
    shares = [
        f"{n} {named[n].count(n) / len(named[n]):.0%}" for n in motion_class_names() if named[n]
    ]
    others = np.mean([name is not None for name in named[""]])
    print(f"{title}: {', '.join(shares)}; others named {others:.1%}")
    print(f"  {np.mean(events):.2f} events a walk")


def _shown(label: str) -> str:
    return next((name for word, name in KEYWORDS.items() if word in label), "")


def _windows(results: Sequence[Result]) -> list[WindowResult]:
    return [result for result in results if isinstance(result, WindowResult)]
