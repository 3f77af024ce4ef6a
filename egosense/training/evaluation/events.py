"""Events on unbroken recordings, scored against a manifest's labelled spans."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from egosense.errors import InputError
from egosense.runtime.library.records import name_key
from egosense.runtime.recognition.catalog import Catalog
from egosense.runtime.recognition.recognizer import RecognizerOptions
from egosense.runtime.recognition.replay import replay_source
from egosense.runtime.results import EventEnd, EventStart, Result, WindowResult
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.options import SourceOptions
from egosense.sensors.files.source import open_source
from egosense.sensors.files.tracks import Annotation
from egosense.sensors.names import SENSORS, Sensor


class EventScores(Struct, frozen=True):
    """Shares run from 0 to 1, and are None where there was nothing to count."""

    hours: float
    # Windows that lie wholly inside a labelled span: how many, how many name it, and how many
    # rank it first, whether or not above its threshold.
    windows: int
    windows_named: float | None
    windows_ranked_first: float | None
    spans: int
    recall: float | None
    # From a span's start until its event was decided.
    median_onset_delay: float | None
    # Events that overlap no span of their own label, in unlabelled stretches too.
    false_events: int
    false_events_per_hour: float

    def __str__(self) -> str:
        def percent(share: float | None) -> str:
            return "-" if share is None else f"{100 * share:.1f}%"

        delay = "-" if self.median_onset_delay is None else f"{self.median_onset_delay:.1f} s"
        return (
            f"windows named       {percent(self.windows_named)} of {self.windows} "
            f"({percent(self.windows_ranked_first)} ranked first)\n"
            f"event recall        {percent(self.recall)} of {self.spans} spans\n"
            f"median onset delay  {delay}\n"
            f"false events        {self.false_events_per_hour:.1f} an hour "
            f"({self.false_events} in {self.hours:.2f} h)"
        )


@dataclass(slots=True)
class EventTally:
    seconds: float = 0.0
    named: list[bool] = field(default_factory=list)
    ranked_first: list[bool] = field(default_factory=list)
    # For each span: its onset delay, or None if it was missed.
    delays: list[float | None] = field(default_factory=list)
    false_events: int = 0

    def add(self, results: Iterable[Result], spans: Sequence[Annotation], seconds: float) -> None:
        """One recording's results, and all of its labelled spans."""
        self.seconds += seconds
        starts: dict[str, EventStart] = {}
        events: list[tuple[EventStart, EventEnd]] = []
        for result in results:
            if isinstance(result, WindowResult):
                self._add_window(result, spans)
            elif isinstance(result, EventStart):
                starts[result.id] = result
            else:
                events.append((starts.pop(result.id), result))
        for span in spans:
            decided = [start.decided for start, end in events if _matches(start, end, span)]
            self.delays.append(max(min(decided) - span.start, 0) if decided else None)
        self.false_events += sum(not any(_matches(*event, s) for s in spans) for event in events)

    def scores(self) -> EventScores:
        found = [delay for delay in self.delays if delay is not None]
        hours = self.seconds / 3600
        return EventScores(
            hours=hours,
            windows=len(self.named),
            windows_named=_share(self.named),
            windows_ranked_first=_share(self.ranked_first),
            spans=len(self.delays),
            recall=_share([delay is not None for delay in self.delays]),
            median_onset_delay=statistics.median(found) if found else None,
            false_events=self.false_events,
            false_events_per_hour=self.false_events / hours if hours else 0.0,
        )

    def _add_window(self, window: WindowResult, spans: Sequence[Annotation]) -> None:
        labels = {
            name_key(s.label) for s in spans if s.start <= window.start <= window.end <= s.end
        }
        if labels:
            self.named.append(name_key(window.activity or "") in labels)
            self.ranked_first.append(name_key(next(iter(window.scores), "")) in labels)


def score_events(
    catalog: Catalog,
    rows: Sequence[ManifestRow],
    *,
    sensors: tuple[Sensor, ...] = SENSORS,
    reading: SourceOptions | None = None,
    tally: EventTally | None = None,
) -> EventScores:
    """Replay each recording whole, once. Every row is checked before the first is replayed."""
    reading = reading or SourceOptions()
    recordings: dict[Path, list[Annotation]] = defaultdict(list)
    for row in rows:
        try:
            start, end = open_source(str(row.path), reading).span(row.start, row.end)
        except InputError as error:
            raise InputError(f"Row {row.row}: {error}") from error
        # Window bounds are rounded to milliseconds.
        recordings[row.path].append(Annotation(start, end + 1e-3, row.label))
    tally = tally or EventTally()
    for path, spans in recordings.items():
        source = open_source(str(path), reading)
        results = replay_source(catalog, source, options=RecognizerOptions(sensors=sensors))
        tally.add(results, spans, source.duration)
    return tally.scores()


def _matches(start: EventStart, end: EventEnd, span: Annotation) -> bool:
    overlaps = start.time < span.end and end.time > span.start
    return overlaps and name_key(start.activity) == name_key(span.label)


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
