"""A day as a few episodes: the spans between change points of picture, sound, motion and names."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
from msgspec import Struct

from egosense.journal import spans
from egosense.journal.claims import claimed_episodes, claims_in, is_replaced, unrecorded_place
from egosense.journal.context import JournalContext
from egosense.journal.days import spans_by_day, whole_days
from egosense.journal.diary import diary
from egosense.journal.records import ADDED, Entry, Period, id_of, place_of, utc_text
from egosense.journal.store import Block, windows_of
from egosense.journal.totals import UNWORN_SECONDS, recorded_in, time_spent, unworn_in
from egosense.library.records import Claim, Place
from egosense.runtime.threads import single_threaded
from egosense.runtime.tracks import BODY, PLACE
from egosense.runtime.windows.schedule import Span

# Change points are sought between steps of this length, which is an all-day camera's pace.
STEP_SECONDS, LEAST_STEPS = 30.0, 3
# What a change point must save in squared error. A step is a unit vector times these weights.
PENALTY = 3.0
SPACE_WEIGHTS = {"video": 1.0, "audio": 0.5, "motion": 0.7, "posture": 0.4}
NAME_WEIGHT = 0.6
# So that a day in one place is not cut at every turn of the head.
LEAST_PICTURE_VARIANCE = 0.4
UNNAMED, NOT_WORN = "unnamed", "not worn"


class Episode(Struct, tag="episode", frozen=True):
    # A moment's id, for the recording that has most of it.
    id: str
    utc: str
    seconds: float
    title: str
    # For each track that names half of it or more, the name with the most time.
    tracks: dict[str, str]
    worn: bool = True
    # The one that the user gave it, if any.
    name: str | None = None

    @property
    def period(self) -> Period:
        since = datetime.fromisoformat(self.utc).timestamp()
        return Period(since, round(since + self.seconds, 3))


@single_threaded()
def episodes(journal: JournalContext, period: Period, zone: tzinfo | None) -> list[Episode]:
    """They tile what was recorded of the period, or added to it."""
    # So that asking for a part of a day moves no change point.
    entries = diary(journal, days := whole_days(period, zone))
    blocks = journal.store.blocks(Period(days.since - UNWORN_SECONDS, days.until + UNWORN_SECONDS))
    unworn = unworn_in(blocks, journal.store.movements(blocks))
    recorded, claims = recorded_in(blocks, entries, days), claims_in(journal, days)
    worn = spans.without(recorded, unworn)
    timeline = _Timeline(journal, blocks, entries, days, claims)
    found = []
    for runs in spans_by_day(worn, zone).values():
        found += [(span, True) for span in timeline.split(runs)]
    found += [(span, False) for runs in spans_by_day(unworn, zone).values() for span in runs]
    claimed = claimed_episodes(claims)
    found = [(rest, is_worn) for span, is_worn in found for rest in spans.without([span], claimed)]
    for span in claimed:
        # It may have gaps inside, and has none at its ends.
        for own in spans_by_day(spans.within([span], recorded), zone).values():
            found.append(((own[0][0], own[-1][1]), bool(spans.within(own, worn))))
    return [
        timeline.episode(span, shown, is_worn=is_worn)
        for span, is_worn in sorted(found)
        for shown in spans.within([span], [period])
    ]


def change_points(steps: np.ndarray, penalty: float, least: int) -> list[int]:
    """Optimal partitioning: the least squared error around each part's mean, plus the penalties."""
    sums = np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0, dtype=float)])
    products = sums @ sums.T
    squares, count = products.diagonal(), len(steps)
    costs, previous = np.full(count + 1, np.inf), np.zeros(count + 1, int)
    costs[0] = 0
    for end in range(least, count + 1):
        starts = np.arange(end - least + 1)
        # The error is a constant less what the mean explains.
        explained = (squares[end] - 2 * products[end, starts] + squares[starts]) / (end - starts)
        totals = costs[starts] - explained + penalty
        previous[end], costs[end] = totals.argmin(), totals.min()
    points = [count]
    while points[-1]:
        points.append(int(previous[points[-1]]))
    return points[-2:0:-1]


class _Timeline:
    """The blocks and the entries of some days, looked up by time."""

    def __init__(
        self,
        journal: JournalContext,
        blocks: Sequence[Block],
        entries: Sequence[Entry],
        days: Period,
        claims: Sequence[Claim],
    ) -> None:
        self._claims = claims
        self._store, self._blocks, self._entries = journal.store, _ByTime(blocks), _ByTime(entries)
        has_features = any(block.encoders for block in blocks)
        self._readable = _ByTime(
            journal.store.readable(journal.model, days) if has_features else []
        )

    def split(self, runs: Sequence[Span]) -> Iterator[Span]:
        """One day's unbroken runs, cut at their change points."""
        counts = (max(round((until - since) / STEP_SECONDS), 1) for since, until in runs)
        grids = [np.linspace(*run, count + 1) for run, count in zip(runs, counts, strict=True)]
        vectors = [self._vectors(edges) for edges in grids]
        spread = _spread([own["video"] for own in vectors if "video" in own])
        weights = SPACE_WEIGHTS | {"video": SPACE_WEIGHTS["video"] / spread}
        for run, edges, own in zip(runs, grids, vectors, strict=True):
            entries = self._entries.over(run)
            columns = [*(weights[s] * rows for s, rows in own.items()), *_names(entries, edges)]
            steps = np.hstack([np.zeros((len(edges) - 1, 0)), *columns])
            cuts = [
                _snapped(edges[at], entries) for at in change_points(steps, PENALTY, LEAST_STEPS)
            ]
            cuts = [cut for cut in cuts if not is_replaced(cut, self._claims)]
            yield from pairwise([run[0], *cuts, run[1]])

    def episode(self, whole: Span, shown: Span, *, is_worn: bool) -> Episode:
        tracks = self._tracks(whole)
        name = self._given_name(whole, tracks)
        if not is_worn and tracks.get(BODY) != name:
            tracks.pop(BODY, None)
        title = _title(tracks, name) or (UNNAMED if is_worn else NOT_WORN)
        seconds = round(shown[1] - shown[0], 3)
        return Episode(
            id_of(self._place(shown)), utc_text(shown[0]), seconds, title, tracks, is_worn, name
        )

    def _given_name(self, span: Span, tracks: Mapping[str, str]) -> str | None:
        """The latest that still stands. What was done goes before where."""
        names = [
            claim.name
            for claim in reversed(self._claims)
            if claim.name in tracks.values() and not claim.withdraws
            if claim.since <= (span[0] + span[1]) / 2 <= claim.until
        ]
        return min(names, key=lambda name: name == tracks.get(PLACE), default=None)

    def _tracks(self, span: Span) -> dict[str, str]:
        named = [
            (entry.track, entry.activity, part)
            for entry in self._entries.over(span)
            for part in spans.within([entry.period], [span])
        ]
        return {
            track: next(iter(own))
            for track, own in time_spent(named, []).items()
            if 2 * sum(own.values()) >= span[1] - span[0]
        }

    def _place(self, span: Span) -> Place:
        own = defaultdict(list)
        rows = [(block.recording, block.zero, block.period) for block in self._blocks.over(span)]
        for recording, zero, period in rows or [
            (place_of(entry.id).recording, entry.began - entry.start, entry.period)
            for entry in self._entries.over(span)
            if entry.source != ADDED
        ]:
            own[recording, zero].append(period)
        if not own:
            return unrecorded_place(span)[0]
        parts = {key: spans.within(periods, [span]) or [span] for key, periods in own.items()}
        (recording, zero), most = max(parts.items(), key=lambda pair: spans.seconds_in(pair[1]))
        return Place(recording, max(most[0][0] - zero, 0), max(most[-1][1] - zero, 0))

    def _vectors(self, edges: np.ndarray) -> dict[str, np.ndarray]:
        """For each space, each step's mean vector over all the devices."""
        blocks = self._readable.over((edges[0], edges[-1]))
        windows, count = windows_of(blocks), len(edges) - 1
        zeros = np.array([block.zero for block in blocks])[windows["block"]]
        steps = np.searchsorted(edges, zeros + (windows["start"] + windows["end"]) / 2) - 1
        sums: dict[str, np.ndarray] = {}
        counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(count))
        for batch in self._store.batches(blocks, SPACE_WEIGHTS):
            own, steps = np.split(steps, [batch.count])
            for space, rows in batch.vectors.items():
                is_used = rows.any(axis=1) & (own >= 0) & (own < count)
                total = sums.setdefault(space, np.zeros((count, rows.shape[1]), np.float32))
                np.add.at(total, own[is_used], rows[is_used])
                np.add.at(counts[space], own[is_used], 1)
        return {space: total / counts[space].clip(1)[:, None] for space, total in sums.items()}


Row = TypeVar("Row", Block, Entry)


class _ByTime(Generic[Row]):
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows: Sequence[Row] = rows
        self._since, self._until = np.reshape([row.period for row in rows], (-1, 2)).T

    def over(self, span: Span) -> list[Row]:
        """Those that touch it."""
        touching = (self._since <= span[1]) & (self._until >= span[0])
        if span[1] > span[0]:
            touching &= (self._since < span[1]) & (self._until > span[0])
        return [self._rows[row] for row in np.flatnonzero(touching).tolist()]


def _spread(pictures: Sequence[np.ndarray]) -> float:
    """How far a day's pictures lie from their mean. All of one camera's have much in common."""
    seen = [row for rows in pictures for row in rows if row.any()]
    common = float(np.square(np.mean(seen, axis=0)).sum()) if seen else 0.0
    return math.sqrt(max(1 - common, LEAST_PICTURE_VARIANCE))


def _names(entries: Sequence[Entry], edges: np.ndarray) -> Iterator[np.ndarray]:
    """For each activity, the share of each step that it covers."""
    shares: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(edges) - 1))
    for entry in entries:
        shares[entry.activity_id] += np.diff(edges.clip(*entry.period)) / np.diff(edges)
    for share in shares.values():
        yield NAME_WEIGHT * share.clip(max=1)[:, None]


def _snapped(time: float, entries: Sequence[Entry]) -> float:
    """A change point is only as exact as a step, so it moves to the end of a long entry nearby."""
    long = (e for e in entries if e.end - e.start >= LEAST_STEPS * STEP_SECONDS)
    near = [edge for entry in long for edge in entry.period if abs(edge - time) < STEP_SECONDS]
    return round(min(near, key=lambda edge: abs(edge - time), default=float(time)), 3)


def lead_name(tracks: Mapping[str, str]) -> str | None:
    """What was done, or else what the body did."""
    doing = (name for track, name in tracks.items() if track not in (BODY, PLACE))
    return next(doing, tracks.get(BODY))


def _title(tracks: Mapping[str, str], given: str | None = None) -> str:
    place = tracks.get(PLACE)
    return ", ".join(
        filter(None, [given if given not in (None, place) else lead_name(tracks), place])
    )
