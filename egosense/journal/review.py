"""The moments whose answer would teach most, and what recurs with no name."""

import math
from collections.abc import Sequence
from datetime import tzinfo

import numpy as np
from msgspec import Struct, structs

from egosense.journal.answers import Answers
from egosense.journal.context import JournalContext
from egosense.journal.diary import diary
from egosense.journal.editing import doing
from egosense.journal.episodes import Episode, episodes
from egosense.journal.moments import MOST_RESULTS, WindowIndex, score_windows
from egosense.journal.records import ALWAYS, Moment, Period, place_of
from egosense.journal.search import LEAST_SIMILARITY, similarity, space_weights
from egosense.journal.store import VectorBatch
from egosense.library.samples import spread
from egosense.runtime.scoring.scorer import to_scores
from egosense.runtime.scoring.vectors import unit
from egosense.runtime.threads import single_threaded

# A review reads the newest day or so of its period, so that each round takes about a second.
REVIEWED_BLOCKS = 1440

# Recurring things are found by greedy clustering, with this many windows as candidate centres.
CENTRES = 500
# An event's start and end are no surer than this.
VAGUE_EDGE_SECONDS = 1.5
LEAST_TIMES, SHOWN_TIMES = 3, 5
# Episodes are asked about from this length, and are alike from this cosine between their means.
LONG_SECONDS, EPISODE_SIMILARITY = 180.0, 0.95


class Recurring(Struct, tag="recurring", frozen=True):
    times: int
    seconds: float
    # The most typical first. A moment's score is its similarity to that one.
    moments: list[Moment]
    # Whether they are whole episodes, and not a few seconds each.
    episodes: bool = False


@single_threaded()
def review(
    journal: JournalContext, activity: str, *, top: int = 5, period: Period = ALWAYS
) -> list[Moment]:
    """The best-scoring moments that have no answer.

    If more than `top` reach the threshold, they are spread from the surest to the most doubtful,
    since confirming only the sure ones teaches little.
    """
    catalog = journal.catalog(activity)
    (own,), index = catalog.scorer.activities, _newest(journal, period)
    settled = [answer.place for answer in Answers(journal).about(own.id)]
    log_odds = score_windows(index, catalog, most_rescored=300 + len(settled))
    log_odds[index.touching(settled) | ~index.within(period)] = np.nan
    threshold = math.log(own.rules.threshold / (1 - own.rules.threshold))
    rows, named = index.peaks(log_odds, top), np.where(log_odds >= threshold, log_odds, np.nan)
    rows = spread(more, top) if len(more := index.peaks(named, MOST_RESULTS)) > top else rows
    return [index.moment(row, to_scores(log_odds[row]), own.rules.threshold) for row in rows]


@single_threaded()
def recurring(
    journal: JournalContext, *, top: int = 5, period: Period = ALWAYS, zone: tzinfo | None = None
) -> list[Recurring]:
    """What no entry and no answer covers: alike long episodes, or failing those, windows."""
    if not (index := _newest(journal, period)).blocks:
        return []
    answers, reach = Answers(journal), [block.period for block in index.blocks]
    reviewed = Period(max(period.since, min(reach).since), min(period.until, max(reach).until))
    background = [place for place, example in answers.all() if example.kind == "background"]
    long = [
        each
        for each in episodes(journal, reviewed, zone)
        if each.worn and each.seconds >= LONG_SECONDS and not each.name
        if not doing(journal, each) and not place_of(each.id).is_mostly_within(background)
    ]
    if groups := _alike_episodes(index, long, top):
        return groups
    named = [
        place_of(e.id) for e in diary(journal, period) if answers.tracks.is_doing(e.activity_id)
    ]
    named += [place for place, example in answers.all() if example.kind != "counter"]
    is_unnamed = ~index.touching(named, VAGUE_EDGE_SECONDS) & index.within(period)
    return _alike_windows(index, is_unnamed, top)


def _alike_episodes(index: WindowIndex, found: Sequence[Episode], top: int) -> list[Recurring]:
    """The most time first."""
    if len(found) < 2:
        return []
    places, journal = [place_of(each.id) for each in found], index.journal
    members, first = np.array([index.touching([place]) for place in places], np.float32), 0
    sums: dict[str, np.ndarray] = {}
    for batch in journal.store.batches(index.blocks):
        for space, rows in batch.vectors.items():
            sums[space] = sums.get(space, 0) + members[:, first : first + batch.count] @ rows
        first += batch.count
    means = VectorBatch(len(found), {space: unit(rows) for space, rows in sums.items()})
    alike = similarity(means, means.vectors, space_weights(journal.model, means.vectors))
    alike /= np.maximum.outer(alike.diagonal(), alike.diagonal()).clip(1e-6)
    seconds, sources = np.array([each.seconds for each in found]), journal.store.recordings()
    is_alike, groups = alike > EPISODE_SIMILARITY, list[Recurring]()
    while len(groups) < top and (totals := is_alike @ seconds * (is_alike.sum(axis=1) > 1)).any():
        centre = int(totals.argmax())
        own = sorted(np.flatnonzero(is_alike[centre]).tolist(), key=lambda row: -alike[centre, row])
        moments = [
            Moment(found[row].id, sources[key].source, start, end, score, found[row].utc)
            for row in own[:SHOWN_TIMES]
            for key, start, end in [structs.astuple(places[row])]
            for score in [round(float(alike[centre, row]), 6)]
        ]
        groups.append(Recurring(len(own), round(float(totals[centre]), 1), moments, episodes=True))
        is_alike[own] = is_alike[:, own] = False
    return groups


def _alike_windows(index: WindowIndex, is_unnamed: np.ndarray, top: int) -> list[Recurring]:
    """The most often seen first."""
    journal = index.journal
    if not (centres := _centres(journal, index, is_unnamed)).count:
        return []
    weights = space_weights(journal.model, centres.vectors)
    # Dividing by a centre's similarity to itself makes up for the sensors that it lacks.
    own = similarity(centres, centres.vectors, weights).diagonal().clip(1e-6)
    batches = journal.store.batches(index.blocks, list(weights))
    alike = np.vstack(
        [(similarity(p, centres.vectors, weights) / own).astype("f2") for p in batches]
    )
    groups: list[Recurring] = []
    members = (alike > LEAST_SIMILARITY) & is_unnamed[:, None]
    while len(groups) < top:
        continued = members & np.roll(members, 1, axis=0) & index.follows[:, None]
        times = members.sum(axis=0) - continued.sum(axis=0)
        if times.max() < LEAST_TIMES:
            break
        centre = int(times.argmax())
        rows = np.flatnonzero(members[:, centre])
        runs = np.split(rows, np.flatnonzero(~continued[rows, centre])[1:])
        best = sorted((r[alike[r, centre].argmax()] for r in runs), key=lambda r: -alike[r, centre])
        moments = [index.moment(row, min(alike[row, centre], 1)) for row in best[:SHOWN_TIMES]]
        seconds = float((index.windows["end"] - index.windows["start"])[rows].sum())
        groups.append(Recurring(len(runs), round(seconds, 1), moments))
        # Drop these windows, and every centre whose members are mostly among them.
        members[:, 2 * members[rows].sum(axis=0) > members.sum(axis=0)] = False
        members[rows] = False
    return groups


def _newest(journal: JournalContext, period: Period) -> WindowIndex:
    blocks = journal.store.readable(journal.model, period)
    newest = set(sorted(blocks, key=lambda block: block.zero + block.end)[-REVIEWED_BLOCKS:])
    return WindowIndex(journal, [block for block in blocks if block in newest])


def _centres(journal: JournalContext, index: WindowIndex, is_unnamed: np.ndarray) -> VectorBatch:
    """A sample of the unnamed windows."""
    rows = spread(np.flatnonzero(is_unnamed).tolist(), CENTRES)
    wanted, first, windows = np.isin(range(len(is_unnamed)), rows), 0, []
    for batch in journal.store.batches(index.blocks):
        own = wanted[first : first + batch.count]
        windows += VectorBatch(own.sum(), {s: v[own] for s, v in batch.vectors.items()}).windows()
        first += batch.count
    spaces = {space: vector for window in windows for space, vector in window.items()}
    stacked = {s: np.array([w.get(s, 0 * like) for w in windows]) for s, like in spaces.items()}
    return VectorBatch(len(windows), stacked)
