"""Whether an activity can be trusted: what it misses, and what it would have fired on."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import Struct, structs

from egosense.errors import InputError
from egosense.journal.answers import Answers
from egosense.journal.context import JournalContext
from egosense.journal.decoding import score_spell
from egosense.journal.records import ALWAYS, Event, Moment, Period, id_of, utc_text
from egosense.journal.spells import spells_in
from egosense.library.activities import list_activities
from egosense.library.catalog import Catalog
from egosense.library.records import Place
from egosense.library.trust import CLEAN, OTHER, Trial, held_out_trials
from egosense.runtime.scoring.activity import Activity
from egosense.runtime.threads import single_threaded
from egosense.text import counted, name_key

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
CONFIDENCE = 0.95
# What it takes to be trusted.
LEAST_EXAMPLES, LEAST_FOUND_SHARE, MOST_FALSE_SHARE = 3, 0.8, 0.06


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
    # At the activity's own threshold. None if the journal has nothing to judge it on.
    now: Point | None
    events: list[Firing]
    curve: list[Point]
    trials: list[Trial]
    trusted: bool
    # A sentence, and then the step that would help most.
    verdict: str


@single_threaded()
def backtest(journal: JournalContext, activity: str, period: Period = ALWAYS) -> Backtest:
    """The diary's own computation, before any answer cuts or adds a span."""
    catalog, answers = _with_rivals(journal, journal.known_name(activity)), Answers(journal)
    store, (own, *rivals) = journal.store, catalog.scorer.activities
    fired: dict[float, list[Event]] = {
        each: [] for each in sorted({*THRESHOLDS, own.rules.threshold})
    }
    seconds, judged = 0.0, list[Place]()
    for spell in spells_in(store, journal.model, period):
        scored = score_spell(
            store, journal.model, catalog.scorer, spell, brief=bool(own.brief_seconds)
        )
        starts, ends, log_odds = scored.windows
        since, until = (time - spell.zero for time in period)
        inside = (np.minimum(ends, until) - np.maximum(starts, since)).clip(0)
        if judged_seconds := float(inside[~np.isnan(log_odds[:, 0])].sum()):
            seconds += judged_seconds
            judged += [
                Place(
                    b.recording,
                    max(b.start, period.since - b.zero),
                    min(b.end, period.until - b.zero),
                )
                for b in (*spell.blocks, *spell.others)
            ]
        for threshold, events in fired.items():
            tried = replace(own, rules=structs.replace(own.rules, threshold=threshold))
            events += [
                event
                for event in scored.events([tried, *rivals])
                if event.activity_id == own.id
                and event.zero + event.end > period.since
                and event.zero + event.start < period.until
            ]
    if not ((hours := seconds / 3600) or own.example_count):
        raise InputError(
            f"The journal has nothing there on which {own.name!r} can be judged, and it has no "
            "examples to hold out."
        )
    confirmed = [
        place
        for place, example in answers.about(own.id)
        if (example.kind, example.activity_id) == ("example", own.id)
        and any(place.shared_seconds(each) > 0 for each in judged)
    ]
    curve = {
        t: _point(t, events, own, answers, confirmed, hours) for t, events in fired.items() if hours
    }
    now, trials = curve.get(own.rules.threshold), held_out_trials(catalog)
    doubt = _doubt(own, trials, now)
    sources, firings = store.recordings(), []
    for event in fired[own.rules.threshold]:
        place, utc = (
            Place(event.recording, event.start, event.end),
            utc_text(event.zero + event.start),
        )
        shown = sources[event.recording].source, event.start, event.end, round(event.score, 6), utc
        firings.append(Firing(Moment(id_of(place), *shown), answers.verdict(own.id, place)))
    return Backtest(
        activity=own.name,
        activity_id=own.id,
        hours=round(hours, 4),
        now=now,
        events=sorted(firings, key=lambda each: each.moment.utc),
        curve=list(curve.values()),
        trials=trials,
        trusted=not doubt,
        verdict=f"Do not rely on it yet: {doubt}" if doubt else _approval(now),
    )


def _doubt(activity: Activity, trials: Sequence[Trial], now: Point | None) -> str | None:
    """The gravest one, with its remedy."""
    name = shlex.quote(activity.name)
    if (lacking := LEAST_EXAMPLES - activity.example_count) > 0:
        more = counted(lacking, "more example" if activity.example_count else "example")
        return f"it takes {LEAST_EXAMPLES} examples to tell what it misses. Teach {more}."
    others = next((trial for trial in trials if trial.condition == OTHER), None)
    if now and now.false:
        return f"it fired wrongly {counted(now.false, 'time')}. Raise its threshold."
    if others and others.named > MOST_FALSE_SHARE * others.tried:
        return (
            f"it took {others.named} of {others.tried} other moments for its own. "
            f"Teach more that are like those, with `egosense teach {name} --not`."
        )
    for trial in trials:
        if trial.condition != OTHER and trial.named < LEAST_FOUND_SHARE * trial.tried:
            how = "" if trial.condition == CLEAN else f", {trial.condition}"
            return (
                f"it missed {trial.tried - trial.named} of {trial.tried} {trial.condition}. "
                f"Teach another example{how}."
            )
    if not trials:
        return "this bundle cannot use its examples. Teach them again."
    if now and now.unanswered:
        return f"it has unanswered events. Answer them with `egosense review {name}`."
    if not (now or others):
        return (
            "it has not been tried on anything else. Record ordinary life with "
            "`egosense teach --background`, or run `egosense journal on`."
        )
    return None


def _approval(now: Point | None) -> str:
    if now:
        return (
            "It passed every check, with at most "
            f"{now.false_per_hour_at_most:g} false events an hour. More journal lowers that bound."
        )
    return (
        "It passed every check that its examples allow. For a bound on false events an hour, run "
        "`egosense journal on`, and ask again after a day."
    )


def _with_rivals(journal: JournalContext, name: str) -> Catalog:
    """The activity, even if it is disabled, and then the enabled ones on its track."""
    model, library = journal.model, journal.library
    sounds = model.sound_classes
    (own,) = list_activities(model.bundle, library, [name], sound_classes=sounds)
    rivals = [
        item.name
        for item in list_activities(model.bundle, library, sound_classes=sounds)
        if item.rules.enabled and item.track == own.track
        if name_key(item.name) != name_key(name)
    ]
    return Catalog(model, library, [name, *rivals])


def _point(
    threshold: float,
    events: Sequence[Event],
    activity: Activity,
    answers: Answers,
    confirmed: Sequence[Place],
    hours: float,
) -> Point:
    from scipy.special import gammaincinv

    places = [Place(event.recording, event.start, event.end) for event in events]
    verdicts = [answers.verdict(activity.id, place) for place in places]
    right, false = verdicts.count(True), verdicts.count(False)
    return Point(
        threshold=threshold,
        events=len(events),
        right=right,
        false=false,
        unanswered=verdicts.count(None),
        missed=sum(all(yes.shared_seconds(each) <= 0 for each in places) for yes in confirmed),
        false_per_hour=round(false / hours, 3),
        # The exact Poisson bound.
        false_per_hour_at_most=round(
            float(gammaincinv(len(events) - right + 1, CONFIDENCE)) / hours, 3
        ),
    )
