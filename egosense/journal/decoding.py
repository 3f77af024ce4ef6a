"""From stored features to events, with hindsight. The diary and a backtest both come from here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from egosense.journal import tables
from egosense.journal.moments import TokenReader
from egosense.journal.records import Event, Period
from egosense.journal.spells import Spell, spells_in
from egosense.journal.store import Block, JournalStore
from egosense.library.samples import spread
from egosense.runtime.decoding.hindsight import Steps, decode
from egosense.runtime.embedding.model import Model
from egosense.runtime.interpreter import ABSENT_LOG_ODDS, Judging
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.scoring.background import CAPACITY, Viewpoint
from egosense.runtime.scoring.scorer import Length, Scorer, to_scores
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.threads import single_threaded
from egosense.runtime.windows.segments import STEP_SECONDS, extent, moments_of_change
from egosense.sensors.names import SENSORS

# Segments are cut from this much at a time, and stand out against it.
SEGMENTED_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class ScoredSpell:
    spell: Spell
    windows: Steps
    segments: Steps
    # (window, activity): which of SENSORS says most for it. And by window, who gave each sensor.
    voices: np.ndarray
    origins: list[list[Block | None]]

    def events(self, activities: Sequence[Activity]) -> Iterator[Event]:
        """An event belongs to the recording whose sensor tells of it, where that one was on."""
        (starts, ends, _), zero = self.windows, self.spell.zero
        is_from_imu = self.voices == SENSORS.index("imu")
        for row, start, end, peak in decode(activities, self.windows, self.segments, is_from_imu):
            first = min(int(np.searchsorted(ends, start, "right")), len(ends) - 1)
            last = max(int(np.searchsorted(starts, end)), first + 1)
            voice = np.bincount(self.voices[first:last, row]).argmax()
            blocks = [
                (n, self.origins[n][voice] or self.spell.blocks[0]) for n in range(first, last)
            ]
            activity, score = activities[row], round(float(to_scores(np.array(peak))), 9)
            for (key, own_zero), group in groupby(blocks, lambda b: (b[1].recording, b[1].zero)):
                own = [number for number, _ in group]
                span = max(start, starts[own[0]]), min(end, ends[own[-1]])
                since, until = (max(round(float(at + zero - own_zero), 3), 0.0) for at in span)
                names = key, f"{activity.id} {since}", activity.id, activity.name
                yield Event(*names, own_zero, since, until, score, activity.track)


@single_threaded()
def rewrite_diary(
    store: JournalStore,
    judging: Judging,
    period: Period,
    *,
    whole_spells: bool = False,
    keep_others: bool = True,
    brief: bool = True,
) -> None:
    """Replaces the period's events, where it still has features, by what is recognised there now.

    With `keep_others`, the events of activities that are not in force stay as they are. So do
    those of brief activities, without `brief`.
    """
    scorer = judging.scorer
    judged = {each.id for each in scorer.activities if brief or not each.brief_seconds}
    replaced = judged if keep_others else None
    for spell in spells_in(store, judging.model, period):
        scored = score_spell(store, judging.model, scorer, spell, brief=brief)
        events = list(scored.events(scorer.activities))
        since, until = spell.period
        if not whole_spells:
            since, until = max(since, period.since), min(until, period.until)
        cut = (
            e._replace(
                start=max(e.start, round(since - e.zero, 3)),
                end=min(e.end, round(until - e.zero, 3)),
            )
            for e in events
        )
        blocks = [*spell.blocks, *spell.others]
        with store.database.writing() as db:
            # Unless some of it was forgotten meanwhile.
            if all(
                db.execute("SELECT 1 FROM blocks WHERE id = ?", (b.id,)).fetchone() for b in blocks
            ):
                for key in {block.recording for block in blocks}:
                    tables.cut_events(db, Period(since, until + 1e-4), key, replaced)
                tables.save_events(db, [event for event in cut if event.end > event.start])


def score_spell(
    store: JournalStore, model: Model, scorer: Scorer, spell: Spell, *, brief: bool = True
) -> ScoredSpell:
    """The spell is its own background, so nothing else in the journal changes its scores."""
    starts, ends = spell.bounds()
    sampled = np.array(spread(range(len(ends)), CAPACITY))
    viewpoint, apart = Viewpoint(), float(ends[-1] - starts[0]) / len(sampled)
    sample = (window.vectors for batch in spell.windows(store, sampled) for window in batch)
    background: dict[Length, list[Vectors]] = {None: [viewpoint.marked(v, apart) for v in sample]}
    lengths = scorer.segment_lengths * brief
    able = [
        sensor
        for sensor in SENSORS
        if any(scorer.judges[length].priors.can_judge(sensor, True).any() for length in lengths)
    ]
    reader = TokenReader(store, model.bundle, SENSORS if model.spaces.shared else able)
    for length in lengths:
        parts = (spell.cut(reader, end - length, end).tokens for end in ends[sampled].tolist())
        background[length] = model.spaces.embed_all([tokens for tokens in parts if tokens])
    scorer, viewpoint = scorer.with_background(background), Viewpoint()

    log_odds = np.full((len(ends), len(scorer.activities)), np.nan, np.float32)
    voices, origins = np.zeros(log_odds.shape, np.int8), list[list[Block | None]]()
    for batch in spell.windows(store):
        at = slice(len(origins), len(origins) + len(batch))
        seconds = (ends - starts)[at].tolist()
        windows = [viewpoint.marked(w.vectors, s) for w, s in zip(batch, seconds, strict=True)]
        for judged_at in (None, *lengths):
            rows = scorer.rows[judged_at]
            log_odds[at, rows], evidence = scorer.judges[judged_at](windows)
            voices[at, rows] = np.abs(evidence).argmax(axis=2)
        origins += [window.origins for window in batch]
    # The first window may begin before any sensor did.
    if (first := spell.cut(TokenReader(store, model.bundle), starts[0], ends[0])).tokens:
        starts[0] = round(extent([first])[0], 3)
    windows_scored = Steps(starts, ends, log_odds)
    segments = _score_segments(model, scorer, spell, reader, windows_scored, lengths)
    return ScoredSpell(spell, windows_scored, segments, voices, origins)


def _score_segments(
    model: Model,
    scorer: Scorer,
    spell: Spell,
    reader: TokenReader,
    windows: Steps,
    lengths: Sequence[float],
) -> Steps:
    """Their vectors are not stored. So they are made, but only where a level rises."""
    ends = np.arange(spell.start, spell.end + 1e-3, STEP_SECONDS)[1:] if lengths else np.zeros(0)
    holders = np.searchsorted(windows.ends, ends - 1e-3).clip(max=len(windows.ends) - 1)
    columns = [row for length in lengths for row in scorer.rows[length]]
    log_odds = np.full((len(ends), len(scorer.activities)), np.nan, np.float32)
    log_odds[:, columns] = 0 * windows.log_odds[:, columns][holders] + ABSENT_LOG_ODDS
    count = round(SEGMENTED_SECONDS / STEP_SECONDS)
    for first in range(0, len(ends), count):
        own = ends[first : first + count]
        whole = spell.cut(reader, own[0] - max(lengths), own[-1])
        changes = moments_of_change(whole)
        for length in lengths:
            holds = np.searchsorted(changes, own) > np.searchsorted(changes, own - length)
            cuts = {n: whole.clipped(own[n] - length, own[n]).tokens for n in np.flatnonzero(holds)}
            if steps := [n for n, tokens in cuts.items() if tokens]:
                scored = scorer.judges[length](model.spaces.embed_all([cuts[n] for n in steps]))[0]
                at = first + np.array(steps)[:, None], scorer.rows[length]
                log_odds[at] = np.fmax(log_odds[at], scored)
    return Steps(np.maximum(ends - STEP_SECONDS, windows.starts[0]), ends, log_odds)
