"""The diary's joining of an activity's fragments."""

from collections.abc import Iterable, Sequence

from egosense.journal.records import Event
from egosense.service.outputs.timeline import Timeline

# Two events of one activity are merged if the pause between them is, in seconds, at most
# clip(PAUSE_SHARE × their total length, SHORT_PAUSE, LONG_PAUSE).
PAUSE_SHARE, SHORT_PAUSE, LONG_PAUSE = 0.25, 3.0, 60.0


def joined(events: Iterable[Event]) -> list[Event]:
    """One recording's events in order, merged over short pauses that no other activity fills."""
    # Those that touch are merged first, so that a pause is weighed against their whole length.
    return _merged(_merged(sorted(events, key=lambda event: event.start), share=0), PAUSE_SHARE)


def events_of(timeline: Timeline, recording: str = "", zero: float = 0.0) -> list[Event]:
    return [
        Event(recording, e.id, e.activity_id, e.activity, zero, e.start, e.end, e.score)
        for e in timeline.events
    ]


def _merged(events: Sequence[Event], share: float) -> list[Event]:
    entries: list[Event] = []
    latest: dict[str, int] = {}
    for event in events:
        if (row := latest.get(event.activity_id)) is not None:
            last = entries[row]
            pause, around = event.start - last.end, last.end - last.start + event.end - event.start
            longest = min(max(share * around, SHORT_PAUSE), LONG_PAUSE) if share else 0
            if pause <= 1e-3 or (
                pause <= longest and _filled(entries[row + 1 :], last, event) < pause / 2
            ):
                end, score = max(last.end, event.end), max(last.score, event.score)
                entries[row] = last._replace(end=end, score=score)
                continue
        latest[event.activity_id] = len(entries)
        entries.append(event)
    return entries


def _filled(others: Sequence[Event], before: Event, after: Event) -> float:
    """The seconds between `before` and `after` that the other events cover."""
    return sum(max(min(each.end, after.start) - max(each.start, before.end), 0) for each in others)
