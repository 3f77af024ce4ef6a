"""Events on unbroken recordings, scored against a manifest's labelled spans."""

import statistics
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct, structs
from scipy import special

from egosense.errors import InputError
from egosense.library.catalog import Catalog
from egosense.runtime.recognizer import RecognizerOptions
from egosense.runtime.replay import replay_source
from egosense.runtime.results import EventEnd, EventStart, Result, WindowResult
from egosense.sensors.files.manifest import ManifestRow
from egosense.sensors.files.tracks import Annotation
from egosense.sensors.names import SENSORS, Sensor
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from egosense.text import name_key
from egosense.wording import one_line

# Labels that mark a recording, or a span, in which nothing should be named.
NOTHING = ("", "nothing", "none", "background")
CONFIDENCE = 0.95
MOST_LISTED = 20


class Mistake(Struct, frozen=True):
    source: str
    activity: str
    start: float
    end: float


class Rates(Struct, frozen=True, kw_only=True):
    """Shares run from 0 to 1, and are None where there was nothing to count."""

    spans: int
    recall: float | None
    # From a span's start until its event was decided.
    median_onset_delay: float | None
    # Events that overlap no span of their own label, in unlabelled stretches too.
    false_events: int
    false_events_per_hour: float
    # The one-sided 95% bound of a Poisson rate: none in 3 minutes still allows 60 an hour.
    false_events_per_hour_at_most: float | None


class EventScores(Rates, frozen=True, kw_only=True):
    hours: float
    # Windows that lie wholly inside a labelled span: how many, how many name it, and how many
    # rank it first, whether or not above its threshold.
    windows: int
    windows_named: float | None
    windows_ranked_first: float | None
    activities: dict[str, Rates]
    missed: list[Mistake]
    false: list[Mistake]

    def __str__(self) -> str:
        lines = [
            f"windows named       {_percent(self.windows_named)} of {self.windows} "
            f"({_percent(self.windows_ranked_first)} ranked first)",
            f"event recall        {_percent(self.recall)} of {self.spans} spans",
            f"median onset delay  {_number(self.median_onset_delay)} s",
            f"false events        {self.false_events_per_hour:.1f} an hour "
            f"({self.false_events} in {self.hours:.2f} h), and at most "
            f"{_number(self.false_events_per_hour_at_most)} at 95% confidence",
            "",
            "spans  recall  delay (s)  false  an hour  at most  activity",
        ]
        lines += [
            f"{own.spans:5}{_percent(own.recall):>8}{_number(own.median_onset_delay):>11}"
            f"{own.false_events:7}{own.false_events_per_hour:9.1f}"
            f"{_number(own.false_events_per_hour_at_most):>9}  {one_line(name)}"
            for name, own in self.activities.items()
        ]
        for title, mistakes in (("Missed", self.missed), ("False events", self.false)):
            lines += ["", title] * bool(mistakes)
            lines += [
                one_line(f"  {m.source}, {m.start:.1f} to {m.end:.1f} s: {m.activity}")
                for m in mistakes[:MOST_LISTED]
            ]
            if len(mistakes) > MOST_LISTED:
                lines.append(f"  and {len(mistakes) - MOST_LISTED} more, which --out lists")
        return "\n".join(lines)


@dataclass(slots=True)
class EventTally:
    seconds: float = 0.0
    named: list[bool] = field(default_factory=list)
    ranked_first: list[bool] = field(default_factory=list)
    # For each span that was found, its label and onset delay.
    found: list[tuple[str, float]] = field(default_factory=list)
    missed: list[Mistake] = field(default_factory=list)
    false: list[Mistake] = field(default_factory=list)

    def add(
        self,
        results: Iterable[Result],
        spans: Sequence[Annotation],
        seconds: float,
        source: str = "",
    ) -> None:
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
            if decided := [start.decided for start, end in events if _matches(start, end, span)]:
                self.found.append((span.label, max(min(decided) - span.start, 0)))
            else:
                self.missed.append(Mistake(source, span.label, span.start, round(span.end, 2)))
        self.false += [
            Mistake(source, start.activity, start.time, end.time)
            for start, end in events
            if not any(_matches(start, end, span) for span in spans)
        ]

    def scores(self, names: Sequence[str] = ()) -> EventScores:
        """`names` get a row even if they neither happened nor fired."""
        happened = [*(label for label, _ in self.found), *(m.activity for m in self.missed)]
        rows = {name_key(n): n for n in [*happened, *(m.activity for m in self.false), *names]}
        return EventScores(
            **structs.asdict(self._rates(rows.keys())),
            hours=self.seconds / 3600,
            windows=len(self.named),
            windows_named=_share(self.named),
            windows_ranked_first=_share(self.ranked_first),
            activities={rows[key]: self._rates({key}) for key in sorted(rows)},
            missed=self.missed,
            false=self.false,
        )

    def _rates(self, keys: Container[str]) -> Rates:
        delays = [delay for label, delay in self.found if name_key(label) in keys]
        spans = len(delays) + sum(name_key(each.activity) in keys for each in self.missed)
        false = sum(name_key(each.activity) in keys for each in self.false)
        hours = self.seconds / 3600
        at_most = float(special.gammaincinv(false + 1, CONFIDENCE))
        return Rates(
            spans=spans,
            recall=len(delays) / spans if spans else None,
            median_onset_delay=statistics.median(delays) if delays else None,
            false_events=false,
            false_events_per_hour=false / hours if hours else 0.0,
            false_events_per_hour_at_most=at_most / hours if hours else None,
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
        spans = recordings[row.path]
        if not is_nothing(row.label, catalog):
            # Window bounds are rounded to milliseconds.
            spans.append(Annotation(start, end + 1e-3, row.label))
    tally = tally or EventTally()
    for path, spans in recordings.items():
        source = open_source(str(path), reading)
        results = replay_source(catalog, source, options=RecognizerOptions(sensors=sensors))
        tally.add(results, spans, source.duration, str(path))
    own = [activity.name for activity in catalog.scorer.activities if activity.origin != "built-in"]
    return tally.scores(catalog.only or own)


def is_nothing(label: str, catalog: Catalog) -> bool:
    return name_key(label) in NOTHING and not catalog.find(label)


def _matches(start: EventStart, end: EventEnd, span: Annotation) -> bool:
    overlaps = start.time < span.end and end.time > span.start
    return overlaps and name_key(start.activity) == name_key(span.label)


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
