"""What was done and when: stored events, under today's names, and as the user corrected them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from egosense.journal import spans
from egosense.journal.answers import Answers
from egosense.journal.claims import ClaimedNames, unrecorded_place
from egosense.journal.context import JournalContext
from egosense.journal.records import ADDED, ALWAYS, Entry, Event, Period, id_of, utc_text
from egosense.journal.store import Block
from egosense.library.records import Place
from egosense.runtime.windows.schedule import Span, Windowing
from egosense.text import name_key

WINDOW_SECONDS = Windowing().seconds


def diary(journal: JournalContext, period: Period = ALWAYS) -> list[Entry]:
    """In order of time. An entry that reaches outside the period is cut to it."""
    store, answers = journal.store, Answers(journal)
    names, recordings = journal.activity_names(), store.recordings()
    claimed, blocks = ClaimedNames(journal, answers, period), store.blocks(period)
    pieces, said = defaultdict(list), defaultdict(list)
    for event in (*store.events(period), *_confirmed(answers, blocks)):
        pieces[event.recording, event.zero, event.activity_id].append(event)
    for event in _said(claimed, blocks, period):
        said[event.recording, event.zero, event.activity_id].append(event)
    entries = []
    for recording, zero, key in {*pieces, *said}:
        own, own_said = pieces[recording, zero, key], said[recording, zero, key]
        track = answers.tracks.of(key, own[0].track if own else None)
        since, until = (round(time - zero, 3) for time in period)
        standing = _standing(own, answers, claimed.withdrawn(key), claimed.taken(track))
        for (start, end), score in _whole([*standing, *own_said]):
            place = Place(recording, max(start, since), min(end, until))
            if place.end > place.start or since <= start == end < until:
                is_said = any(start <= each.start < end for each in own_said)
                entry = Entry(
                    id=f"{id_of(place)}-{key[:4]}",
                    source=file.source if (file := recordings.get(recording)) else ADDED,
                    activity=names[key],
                    start=place.start,
                    end=place.end,
                    utc=utc_text(zero + place.start),
                    activity_id=key,
                    score=round(score, 6),
                    confirmed=is_said or bool(answers.verdict(key, place)),
                    track=track,
                )
                entries.append(entry)
    return sorted(entries, key=lambda entry: (entry.utc, entry.id))


def narrowed(
    entries: Sequence[Entry], track: str | None, names: Sequence[str] | None
) -> list[Entry]:
    keys = None if names is None else set(map(name_key, names))
    return [
        entry
        for entry in entries
        if track is None or name_key(entry.track) == name_key(track)
        if keys is None or name_key(entry.activity) in keys
    ]


def _whole(pieces: Sequence[Event]) -> Iterator[tuple[Span, float]]:
    """An event is stored in pieces, as a run goes and at each answer. Gives each its best score."""
    waiting = sorted(pieces, key=lambda piece: -piece.start)
    for span in spans.union((piece.start, piece.end) for piece in pieces):
        score = 0.0
        while waiting and waiting[-1].start <= span[1]:
            score = max(score, waiting.pop().score)
        yield span, score


def _standing(
    pieces: Sequence[Event], answers: Answers, withdrawn: Sequence[Span], taken: Sequence[Span]
) -> Iterator[Event]:
    """What answers and claims leave of one activity's events in one recording."""
    if not pieces:
        return
    event, reach = pieces[0], (min(p.start for p in pieces), max(p.end for p in pieces))
    withdrawn, taken = (
        [
            (round(since - event.zero, 3), round(until - event.zero, 3))
            for since, until in own
            if since <= event.zero + reach[1] and until >= event.zero + reach[0]
        ]
        for own in (withdrawn, taken)
    )
    for (first, last), score in _whole(pieces):
        parts = _without_denied(Place(event.recording, first, last), event.activity_id, answers)
        # Whatever is no longer than a window may be brief, and so goes beside another name.
        if holes := [*withdrawn, *(taken if last - first > WINDOW_SECONDS else ())]:
            left = spans.without(parts, holes)
            # A scrap beside a claim came from the same windows.
            parts = [part for part in left if part in parts or part[1] - part[0] >= WINDOW_SECONDS]
        for start, end in parts:
            yield event._replace(start=start, end=end, score=score)


def _said(claimed: ClaimedNames, blocks: Sequence[Block], period: Period) -> Iterator[Event]:
    """The claimed spans, each moment of them in one recording or else in none."""
    covered = defaultdict(list)
    for block in blocks if claimed.said else ():
        covered[block.recording, block.zero].append(block.period)
    longest_first = sorted(covered.items(), key=lambda pair: -spans.seconds_in(pair[1]))
    for key, said in claimed.said.items():
        left = spans.within(said, [period])
        for (recording, zero), periods in longest_first:
            for since, until in spans.within(left, periods) if left else ():
                span = round(since - zero, 3), round(until - zero, 3)
                yield Event(recording, "", key, "", zero, *span, 1.0)
            left = left and spans.without(left, periods)
        for place, zero in map(unrecorded_place, left):
            yield Event(place.recording, "", key, "", zero, place.start, place.end, 1.0)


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


def _without_denied(place: Place, key: str, answers: Answers) -> list[Span]:
    """The parts that no "no", no background and no other name on its track covers."""
    denied = [
        (other.start, other.end)
        for other, example in answers.about(key, place.recording)
        if (other.shared_seconds(place) > 0 or other == place)
        and (
            example.kind != "example"
            # Whatever is no longer than a window may be brief, and so rules nothing out.
            or (
                example.activity_id != key
                and example.place
                and min(each.end - each.start for each in (place, other)) > WINDOW_SECONDS
                and not answers.verdict(key, other)
            )
        )
    ]
    if not denied:
        return [(place.start, place.end)]
    # What is left is dropped if it is shorter than a window, since it came from the same data.
    return [
        (start, end)
        for start, end in spans.without([(place.start, place.end)], denied)
        if end - start >= WINDOW_SECONDS or answers.verdict(key, Place(place.recording, start, end))
    ]
