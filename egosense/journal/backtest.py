"""What one activity would have done over the journal, at its threshold and at others."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import Struct, structs

from egosense.errors import InputError
from egosense.journal.answers import Answers
from egosense.journal.context import JournalContext
from egosense.journal.moments import WindowIndex, WindowScores, score_windows
from egosense.journal.records import ALWAYS, Moment, Period
from egosense.library.records import Place
from egosense.runtime.events import EventTracker, Hysteresis, ScoredSpan
from egosense.runtime.results import EventEnd, EventStart, WindowResult
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.scoring.scorer import to_scores
from egosense.runtime.threads import single_threaded

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
CONFIDENCE = 0.95


class Point(Struct, frozen=True, kw_only=True):
    """The counts at one threshold."""

    threshold: float
    events: int
    # By the user's answers, and by examples of other activities.
    right: int
    false: int
    unanswered: int
    # Moments answered yes that no event covers.
    missed: int
    false_per_hour: float
    # Counting every unanswered event as false, at 95% confidence.
    false_per_hour_at_most: float


class Firing(Struct, frozen=True):
    moment: Moment
    right: bool | None


class Backtest(Struct, tag="backtest", frozen=True, kw_only=True):
    activity: str
    activity_id: str
    hours: float
    # At the activity's own threshold.
    now: Point
    events: list[Firing]
    curve: list[Point]


@single_threaded()
def backtest(journal: JournalContext, activity: str, period: Period = ALWAYS) -> Backtest:
    """As if it were the only activity, so no rival holds it back."""
    from scipy.special import gammaincinv

    catalog, index, answers = (
        journal.catalog(activity),
        WindowIndex.of(journal, period),
        Answers(journal),
    )
    (own,), scores = catalog.scorer.activities, score_windows(index, catalog)
    scores.log_odds[~index.within(period)] = np.nan
    starts, ends = index.windows["start"], index.windows["end"]
    seconds = ends - np.where(index.follows, np.roll(ends, 1), starts)
    is_judged = ~np.isnan(scores.log_odds)
    if not (hours := float(seconds[is_judged].sum()) / 3600):
        raise InputError(f"The journal has nothing there on which {own.name!r} can be judged.")
    confirmed = [
        place
        for place, example in answers.about(own.id)
        if (example.kind, example.activity_id) == ("example", own.id)
        and is_judged[index.touching([place])].any()
    ]
    curve, events = {}, []
    # Under the ceiling, windows that were not rescored might fire too.
    known = [each for each in THRESHOLDS if each > to_scores(np.array(scores.ceiling))]
    for threshold in sorted({*known, own.rules.threshold}):
        rules = structs.replace(own.rules, threshold=threshold)
        fired = list(_fired(index, scores, replace(own, rules=rules)))
        verdicts = [answers.verdict(own.id, place) for _, place, _ in fired]
        right, false = verdicts.count(True), verdicts.count(False)
        curve[threshold] = Point(
            threshold=threshold,
            events=len(fired),
            right=right,
            false=false,
            unanswered=verdicts.count(None),
            missed=sum(
                all(yes.shared_seconds(each[1]) <= 0 for each in fired) for yes in confirmed
            ),
            false_per_hour=round(false / hours, 3),
            # The exact Poisson bound.
            false_per_hour_at_most=round(
                float(gammaincinv(len(fired) - right + 1, CONFIDENCE)) / hours, 3
            ),
        )
        if threshold == own.rules.threshold:
            moments = (index.moment(row, peak, place) for row, place, peak in fired)
            events = sorted(map(Firing, moments, verdicts), key=lambda each: each.moment.utc)
    return Backtest(
        activity=own.name,
        activity_id=own.id,
        hours=round(hours, 4),
        now=curve[own.rules.threshold],
        events=events,
        curve=list(curve.values()),
    )


def _fired(
    index: WindowIndex, scores: WindowScores, activity: Activity
) -> Iterator[tuple[int, Place, float]]:
    """Each event's row, place and peak. Only the windows that could be in one are tracked."""
    passing = math.log(activity.rules.threshold / (1 - activity.rules.threshold))
    is_near = scores.log_odds >= passing - Hysteresis().end_below
    is_near[1:] |= is_near[:-1] & index.follows[1:] & ~np.isnan(scores.log_odds[1:])
    rows = np.flatnonzero(is_near)
    runs = np.split(rows, np.flatnonzero((np.diff(rows) > 1) | ~index.follows[rows[1:]]) + 1)
    trackers: dict[str, EventTracker] = {}
    for run in runs:
        if not (scores.log_odds[run] >= passing).any():
            continue
        key, results = index.block(run[0]).recording, list[EventStart | EventEnd]()
        tracker = trackers.setdefault(key, EventTracker(key))
        for start, end, scored in _scored_spans(index, scores, run):
            window = WindowResult(key, start, end, (), None, {activity.name: scored.score})
            results += tracker.update(window, {activity.id: activity}, {activity.id: scored})
        results += tracker.close(at=end, reason="source ended")
        for began, ended in zip(results[::2], results[1::2], strict=True):
            # The tracker ends an event in the middle of its last window, where others overlap it.
            ends = index.windows["end"][run]
            last = ended.time if activity.stretch_seconds else ends[ends >= ended.time - 1e-3][0]
            yield run[0], Place(key, began.time, float(last)), ended.score


def _scored_spans(
    index: WindowIndex, scores: WindowScores, run: np.ndarray
) -> Iterator[tuple[float, float, ScoredSpan]]:
    """What the tracker is fed: each window or, as in a live run, each second's best stretch."""
    reached = -math.inf
    spans, own = index.windows[run].tolist(), to_scores(scores.log_odds[run]).tolist()
    for row, (_, start, end), score in zip(run.tolist(), spans, own, strict=True):
        if row not in scores.stretches:
            yield start, end, ScoredSpan(score, start, end)
            continue
        new = [stretch for stretch in scores.stretches[row] if stretch[2] > reached + 1e-3]
        for pair in (new[first : first + 2] for first in range(0, len(new), 2)):
            (best, first, last), reached = max(pair), pair[-1][2]
            yield pair[0][1], reached, ScoredSpan(float(to_scores(np.array(best))), first, last)
