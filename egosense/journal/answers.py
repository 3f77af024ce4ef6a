"""Teaching from the journal: a yes or no about a moment, or a label for a period."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from egosense.errors import InputError
from egosense.journal import spans
from egosense.journal.context import JournalContext
from egosense.journal.moments import TokenReader, require_place
from egosense.journal.records import Answer, Period, place_of
from egosense.journal.sources import reopened
from egosense.journal.store import windows_of
from egosense.library.activities import Tracks
from egosense.library.catalog import Catalog
from egosense.library.records import Claim, Example, Kind, Lesson, Origin, Place, Take, clean_text
from egosense.library.samples import spread
from egosense.library.takes import MAX_WINDOWS, take_from_source
from egosense.library.teaching import Feedback, in_brief, teach_all
from egosense.runtime.interpreter import judge_window
from egosense.runtime.windows.schedule import covering_spans
from egosense.runtime.windows.segments import active_spans, segments_of
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import SENSORS, Sensor
from egosense.text import name_key

MOST_ANSWERS = 1000
LONGEST_GAP_SECONDS, LEAST_EPISODE_SECONDS = 5.0, 90.0
# A lesson is tried on this many windows, from up to this far away.
TRIED_WINDOWS, TRIED_REACH_SECONDS = 24, 12 * 3600.0


class Answered(Struct, tag="answered", frozen=True):
    message: str
    example_ids: list[str]
    # Its number among the library's changes.
    change: int
    # The seconds that each activity gained or lost in the diary.
    changes: dict[str, float] = {}


class Answers:
    """The user's answers, by recording."""

    def __init__(self, journal: JournalContext) -> None:
        self.tracks = Tracks(journal.library)
        self._by_recording: dict[str, list[Answer]] = defaultdict(list)
        for each in journal.answers():
            self._by_recording[each.place.recording].append(each)

    def all(self) -> list[Answer]:
        return [answer for own in self._by_recording.values() for answer in own]

    def about(self, activity_id: str, recording: str | None = None) -> list[Answer]:
        """Those that settle whether it is this activity.

        Another's example says that it is not, if they share a track. Background is none of the
        things that one does, but says nothing of the place.
        """

        def settles(example: Example) -> bool:
            if example.activity_id is None:
                return self.tracks.is_doing(activity_id)
            is_rival = self.tracks.of(example.activity_id) == self.tracks.of(activity_id)
            return example.activity_id == activity_id or (is_rival and example.kind == "example")

        answers = self.all() if recording is None else self._by_recording.get(recording, ())
        return [answer for answer in answers if settles(answer.example)]

    def verdict(self, activity_id: str, place: Place) -> bool | None:
        """Yes if an example covers half of either span. No if denials cover half of this one."""
        denied = []
        for other, example in self.about(activity_id, place.recording):
            if example.kind != "example" or example.activity_id != activity_id:
                denied.append(other)
            elif place.is_mostly_within([other]) or other.is_mostly_within([place]):
                return True
        return False if place.is_mostly_within(denied) else None


def answer(
    journal: JournalContext,
    activity: str | None,
    *,
    yes: Sequence[str] = (),
    no: Sequence[str] = (),
    really: str | None = None,
) -> Answered:
    """Stores all the answers or none.

    `really` names what the moments under `no` were. With no activity, a yes is background.
    """
    confirmed, denied = (list(dict.fromkeys(map(place_of, ids))) for ids in (yes, no))
    if not 0 < len(confirmed) + len(denied) <= MOST_ANSWERS:
        raise InputError(f"Give 1 to {MOST_ANSWERS} moments to answer for.")
    if set(confirmed) & set(denied):
        raise InputError("One moment is answered both yes and no. Give it once.")
    if (denied and activity is None) or (really is not None and not denied):
        raise InputError("Say which activity a moment is not, before what it really is.")
    name = None if activity is None else clean_text(activity)
    if name and really is not None and name_key(really) == name_key(name):
        raise InputError(f"A moment cannot both be {name!r} and not be. Answer yes or no.")
    if name and not confirmed:
        name = journal.known_name(name)
    reader = TokenReader(journal.store, journal.model.bundle)
    takes = {place: take_at(journal, place, reader) for place in confirmed + denied}
    catalog = _catalog(journal, name)
    if name and journal.library.find(name):
        takes |= {place: _narrowed(catalog, takes[place]) for place in confirmed}
    lessons = [
        Lesson(name, takes[place], "example" if name else "background") for place in confirmed
    ]
    lessons += [Lesson(name, takes[place], "counter") for place in denied]
    lessons += [Lesson(really, takes[place]) for place in denied if really is not None]
    is_one = len(takes) == 1
    others = _elsewhere(journal, list(takes), reader) if is_one else []
    feedback = teach_all(catalog, lessons, review=is_one, background=others)
    message = " ".join(map(str, feedback) if is_one else in_brief(feedback))
    return Answered(message, [each.example.id for each in feedback], feedback[0].example.change)


def teach_period(
    journal: JournalContext,
    name: str | None,
    period: Period,
    *,
    kind: Kind,
    sensors: Sequence[Sensor],
    use_words: bool,
    track: str | None,
) -> list[Feedback]:
    """Each unbroken part of each recording in the period is one example, and if long an episode."""
    if not (places := places_in(journal, period)):
        raise InputError(
            "The journal has nothing in that span. `egosense diary` shows its times, and "
            "`egosense journal edit` adds what was not recorded."
        )
    if name and kind == "counter":
        name = journal.known_name(name)
    reader = TokenReader(journal.store, journal.model.bundle, sensors)
    takes = [take_at(journal, place, reader, sensors) for place in places]
    lessons = [Lesson(name, take, kind) for take in takes]
    others = _elsewhere(journal, places, reader)
    catalog = _catalog(journal, name)
    runs = spans.union(filter(None, map(journal.period_of, places))) if kind == "example" else []
    claims = [Claim(*run, name) for run in runs if run[1] - run[0] >= LEAST_EPISODE_SECONDS]
    return teach_all(
        catalog, lessons, use_words=use_words, track=track, background=others, claims=claims
    )


def places_in(journal: JournalContext, period: Period) -> list[Place]:
    """Each unbroken part of each recording."""
    places: list[Place] = []
    for block in journal.store.blocks(period):
        start = round(max(block.start, period.since - block.zero), 3)
        end = round(min(block.end, period.until - block.zero), 3)
        last = places[-1] if places else None
        if last and last.recording == block.recording and start <= last.end + LONGEST_GAP_SECONDS:
            start = places.pop().start
        places.append(Place(block.recording, start, end))
    # What reaches in by a moment belongs to the time before or after. A photo has no length.
    places = [place for place in places if not 0 < place.end - place.start < 1]
    if len(places) > MOST_ANSWERS:
        raise InputError(f"That span has over {MOST_ANSWERS} recordings. Choose a shorter one.")
    return places


def _elsewhere(
    journal: JournalContext, taught: Sequence[Place], reader: TokenReader
) -> list[EncodedWindow]:
    """A sample of the journal on either side, to try a lesson on."""
    if not (times := [time for place in taught for time in journal.period_of(place) or ()]):
        return []
    since, until = min(times), max(times)
    near = Period(since - TRIED_REACH_SECONDS, until + TRIED_REACH_SECONDS)
    blocks = journal.store.usable(journal.model.bundle, near)
    others = [
        Place(blocks[block].recording, start, end)
        for block, start, end in windows_of(blocks).tolist()
        if not since - end < blocks[block].zero < until - start
    ]
    return [
        window for place in spread(others, TRIED_WINDOWS) if (window := reader.cut(place)).tokens
    ]


def _catalog(journal: JournalContext, name: str | None) -> Catalog:
    """That activity first, and then the taught ones that it could be confused with."""
    names = [
        each.name for each in journal.library.activities() if each.defined and each.rules.enabled
    ]
    return Catalog(journal.model, journal.library, [name, *names] if name else names)


def _narrowed(catalog: Catalog, take: Take) -> Take:
    """A brief activity's best-scoring segment, so that the noise around it is not taught."""
    length = catalog.scorer.activities[0].brief_seconds
    if not length or len(take.windows) > 1 or active_spans(take.windows):
        return take
    (window,) = take.windows
    log_odds, parts = judge_window(catalog, window).by_segment[0], segments_of(window, length)
    can_tell = parts and log_odds.max() > log_odds.min()
    return replace(take, windows=[parts[log_odds.argmax()]]) if can_tell else take


def take_at(
    journal: JournalContext,
    place: Place,
    reader: TokenReader,
    sensors: Sequence[Sensor] = SENSORS,
    *,
    or_empty: bool = False,
) -> Take:
    """From the stored features or, once they are gone, from the recording's file."""
    require_place(journal, place)
    parts = covering_spans(place.start, place.end, seconds=5, hop_seconds=2.5, at_most=MAX_WINDOWS)
    windows = [w for span in parts if (w := reader.cut(Place(place.recording, *span))).tokens]
    file = journal.store.recordings()[place.recording]
    if windows:
        span = place.start + file.offset, place.end + file.offset
        origin = Origin(file.path, file.size, *span) if file.path else None
        return Take(windows, origin, place=place)
    if source := reopened(file):
        take = take_from_source(
            journal.model, source, start=place.start, end=place.end, sensors=sensors
        )
        if take.windows:
            return replace(take, place=place)
    if or_empty:
        return Take([])
    raise InputError("The journal no longer has that moment's features, so nothing was taught.")
