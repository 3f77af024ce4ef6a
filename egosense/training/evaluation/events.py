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
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions
from egosense.text import name_key
from egosense.training.evaluation.segmentation import (
    Action,
    SegmentationScores,
    Timeline,
    segmentation_scores,
)
from egosense.wording import one_line

# Labels that mark a recording, or a span, in which nothing should be named.
NOTHING = ("", "nothing", "none", "background")
CONFIDENCE = 0.95
MOST_LISTED = 20
# Window bounds are rounded to milliseconds.
_ROUNDING = 1e-3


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
    segmentation: SegmentationScores
    activities: dict[str, Rates]
    missed: list[Mistake]
    false: list[Mistake]

    def summary(self) -> dict[str, str]:
        own, precisions = self.segmentation, dict(self.segmentation.mean_average_precision)
        average = precisions.pop("average")
        return {
            "windows named": f"{_percent(self.windows_named)} of {self.windows} "
            f"({_percent(self.windows_ranked_first)} ranked first)",
            "event recall": f"{_percent(self.recall)} of {self.spans} spans",
            "median onset delay": f"{_number(self.median_onset_delay)} s",
            "false events": f"{self.false_events_per_hour:.1f} an hour "
            f"({self.false_events} in {self.hours:.2f} h), and at most "
            f"{_number(self.false_events_per_hour_at_most)} at 95% confidence",
            "frame accuracy": _percent(own.frame_accuracy),
            "edit score": _percent(own.edit_score),
            f"F1@{', '.join(own.f1)}": ", ".join(map(_percent, own.f1.values())),
            "mAP": f"{_percent(average)} on average; at tIoU {', '.join(precisions)}: "
            + ", ".join(map(_percent, precisions.values())),
        }

    def cells(self) -> list[list[str]]:
        """A heading, then a row for each activity."""
        return [["spans", "recall", "delay (s)", "false", "an hour", "at most", "activity"]] + [
            [
                str(own.spans),
                _percent(own.recall),
                _number(own.median_onset_delay),
                str(own.false_events),
                _number(own.false_events_per_hour),
                _number(own.false_events_per_hour_at_most),
                one_line(name),
            ]
            for name, own in self.activities.items()
        ]

    def __str__(self) -> str:
        lines = [f"{title:20}{figures}" for title, figures in self.summary().items()] + [""]
        lines += ["{:>5}{:>8}{:>11}{:>7}{:>9}{:>9}  {}".format(*row) for row in self.cells()]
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
    named: list[bool] = field(default_factory=list)
    ranked_first: list[bool] = field(default_factory=list)
    # For each span that was found, its label and onset delay.
    found: list[tuple[str, float]] = field(default_factory=list)
    missed: list[Mistake] = field(default_factory=list)
    false: list[Mistake] = field(default_factory=list)
    # Each recording as it was, and as it is scored.
    recordings: list[tuple[str, Timeline]] = field(default_factory=list)
    scored: list[Timeline] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(timeline.seconds for timeline in self.scored)

    def add(
        self,
        results: Iterable[Result],
        spans: Sequence[Annotation],
        seconds: float,
        source: str = "",
        only_within: Sequence[Annotation] | None = None,
    ) -> None:
        """One recording's results, and all of its labelled spans."""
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
            and (only_within is None or any(_overlaps(start, end, span) for span in only_within))
        ]
        true = [Action(span.start, span.end, span.label) for span in spans]
        predicted = [Action(one.time, end.time, one.activity, end.score) for one, end in events]
        self.recordings.append((source, Timeline(seconds, true, sorted(predicted))))
        timeline = Timeline(seconds, _by_key(true), _by_key(predicted))
        if only_within is not None:
            timeline = timeline.within(Action(span.start, span.end) for span in only_within)
        self.scored.append(timeline)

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
            segmentation=segmentation_scores(self.scored),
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
        around = (s for s in spans if s.start <= window.start <= window.end <= s.end + _ROUNDING)
        labels = {name_key(span.label) for span in around}
        if labels:
            self.named.append(name_key(window.activity or "") in labels)
            self.ranked_first.append(name_key(next(iter(window.scores), "")) in labels)


def score_events(
    catalog: Catalog,
    rows: Sequence[ManifestRow],
    *,
    options: RecognizerOptions | None = None,
    reading: SourceOptions | None = None,
    ignore_unlabelled: bool = False,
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
        recordings[row.path].append(Annotation(start, end, row.label))
    tally, options = tally or EventTally(), options or RecognizerOptions()
    for path, listed in recordings.items():
        source = open_source(str(path), reading)
        spans = [span for span in listed if not is_nothing(span.label, catalog)]
        results = replay_source(catalog, source, options=options)
        tally.add(results, spans, source.duration, str(path), listed if ignore_unlabelled else None)
    own = [activity.name for activity in catalog.scorer.activities if activity.origin != "built-in"]
    return tally.scores(catalog.only or own)


def is_nothing(label: str, catalog: Catalog) -> bool:
    return name_key(label) in NOTHING and not catalog.find(label)


def _by_key(actions: Iterable[Action]) -> list[Action]:
    return [action._replace(label=name_key(action.label)) for action in actions]


def _overlaps(start: EventStart, end: EventEnd, span: Annotation) -> bool:
    return start.time < span.end and end.time > span.start


def _matches(start: EventStart, end: EventEnd, span: Annotation) -> bool:
    return _overlaps(start, end, span) and name_key(start.activity) == name_key(span.label)


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
