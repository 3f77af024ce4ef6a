"""What was done and when: stored events, joined, renamed and corrected by the user's answers."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from msgspec.structs import replace

from egosense.journal import tables
from egosense.journal.answers import Answers
from egosense.journal.context import JournalContext
from egosense.journal.moments import TokenReader
from egosense.journal.records import ALWAYS, Entry, Event, Period, id_of, utc_text
from egosense.journal.store import Block
from egosense.library.catalog import Catalog
from egosense.library.records import Place
from egosense.runtime.interpreter import Interpreter
from egosense.runtime.replay import watched
from egosense.runtime.results import Result
from egosense.runtime.windows.schedule import Schedule, Windowing
from egosense.service.outputs.summary import events_of, joined
from egosense.service.outputs.timeline import Timeline

# What is left of an event beside a "no" is dropped if it is shorter than one window, since it was
# recognised from the same data.
LEAST_REMAINDER_SECONDS = 5.0
# Events this far outside a period can still be joined to one in it.
MARGIN_SECONDS = 3600.0


def diary(journal: JournalContext, period: Period = ALWAYS) -> list[Entry]:
    """In order of time. An entry that reaches outside the period is cut to it."""
    store, answers = journal.store, Answers(journal)
    wider = Period(period.since - MARGIN_SECONDS, period.until + MARGIN_SECONDS)
    names, recordings = journal.activity_names(), store.recordings()
    # Nothing is joined across a span that was forgotten or never kept, or a jump of the clock.
    breaks, together = defaultdict(list), defaultdict(list)
    for before, after in pairwise(_unbroken(blocks := store.blocks(wider))):
        if before[0].recording == after[0].recording:
            breaks[after[0].recording].append((before[-1].end + after[0].start) / 2)
    for event in (*store.events(wider), *_confirmed(answers, blocks)):
        run = bisect(breaks[event.recording], (event.start + event.end) / 2)
        together[event.recording, event.zero, run].append(event)
    entries = []
    for event in (event for own in together.values() for event in joined(own)):
        key, source = event.activity_id, recordings[event.recording].source
        since, until = (round(time - event.zero, 3) for time in period)
        for part in _without_denied(event, answers):
            place = replace(part, start=max(part.start, since), end=min(part.end, until))
            if place.end > place.start or since <= part.start == part.end < until:
                shown = f"{id_of(place)}-{key[:4]}", source, names[key], place.start, place.end
                utc, is_confirmed = utc_text(event.zero + place.start), answers.verdict(key, place)
                entries.append(Entry(*shown, utc, key, round(event.score, 6), bool(is_confirmed)))
    return sorted(entries, key=lambda entry: (entry.utc, entry.id))


def recognise_again(
    journal: JournalContext,
    period: Period = ALWAYS,
    names: Sequence[str] | None = None,
) -> None:
    """Replace the period's events by what the activities, as they are now, make of its features."""
    catalog = Catalog(journal.model, journal.library, names, journal.background)
    recordings = journal.store.recordings()
    for run in _unbroken(journal.store.readable(journal.model, period)):
        key, zero = run[0].recording, run[0].zero
        start, end = max(run[0].start, period.since - zero), min(run[-1].end, period.until - zero)
        timeline, results = Timeline(key), _replayed(journal, catalog, Place(key, start, end))
        for result in watched(results, recordings[key].source, end):
            timeline.add(result)
        with journal.store.database.writing() as db:
            # Unless some of it was forgotten meanwhile.
            query = "SELECT count(*) FROM blocks WHERE recording = ? AND id BETWEEN ? AND ?"
            ids = [block.id for block in run]
            if db.execute(query, (key, min(ids), max(ids))).fetchone()[0] >= len(ids):
                tables.cut_events(db, Period(zero + start, zero + end + 1e-4), key)
                tables.save_events(db, events_of(timeline, key, zero))


def _replayed(journal: JournalContext, catalog: Catalog, place: Place) -> Iterator[Result]:
    interpreter, reader = Interpreter(catalog, place.recording), TokenReader(journal)
    for span in Schedule(Windowing(), place.start).final(place.end):
        _, result, events = interpreter.interpret(reader.cut(Place(place.recording, *span)))
        yield from (result, *events)
    yield from interpreter.events.close(at=place.end, reason="source ended")


def _unbroken(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """Runs of blocks of one recording, with no gap and no jump of the clock."""
    for _, own in groupby(blocks, lambda block: (block.recording, block.zero)):
        run: list[Block] = []
        for block in own:
            if run and block.start > run[-1].end + 1e-3:
                yield run
                run = []
            run.append(block)
        yield run


def _confirmed(answers: Answers, blocks: Sequence[Block]) -> Iterator[Event]:
    """An event for each "yes", cut to the blocks that the journal still has."""
    by_recording = defaultdict(list)
    for block in blocks:
        by_recording[block.recording].append(block)
    for place, example in answers.all():
        if example.place and example.kind == "example" and example.activity_id:
            for block in by_recording[place.recording]:
                span = max(place.start, block.start), min(place.end, block.end)
                if span[0] < span[1] or place.start == place.end:
                    names = place.recording, example.id, example.activity_id, ""
                    yield Event(*names, block.zero, *span, 1.0)


def _without_denied(event: Event, answers: Answers) -> list[Place]:
    """The parts of the event that no "no" and no example of background covers."""
    key, parts = event.activity_id, [Place(event.recording, event.start, event.end)]
    for place, example in answers.about(key, event.recording):
        if example.kind == "example":
            continue
        for part in [each for each in parts if each.shared_seconds(place) > 0 or each == place]:
            parts.remove(part)
            for side in (replace(part, end=place.start), replace(part, start=place.end)):
                seconds = side.end - side.start
                if seconds >= LEAST_REMAINDER_SECONDS or (
                    seconds > 0 and answers.verdict(key, side)
                ):
                    parts.append(side)
    return parts
