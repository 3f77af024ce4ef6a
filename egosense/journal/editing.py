"""Editing the day as a calendar. Naming, adding, moving, joining and splitting are all claims."""

import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, tzinfo

from msgspec import Struct, structs

from egosense.errors import InputError, NotFound
from egosense.journal import spans
from egosense.journal.answers import places_in, take_at
from egosense.journal.claims import claims_in, unrecorded_zero
from egosense.journal.context import JournalContext
from egosense.journal.episodes import Episode, lead_name
from egosense.journal.moments import TokenReader
from egosense.journal.records import Period, place_of, utc_text
from egosense.library.activities import Tracks
from egosense.library.catalog import Catalog
from egosense.library.changes import Verb
from egosense.library.records import Claim, Lesson, clean_name, id_for_name
from egosense.library.teaching import teach_all
from egosense.runtime.tracks import PLACE
from egosense.runtime.windows.schedule import Span
from egosense.text import name_key

LEAST_SECONDS, LONGEST_SECONDS = 1.0, 48 * 3600.0


class Edited(Struct, tag="edited", frozen=True):
    message: str
    # Its number among the library's changes.
    change: int
    # The seconds that each activity gained or lost.
    changes: dict[str, float] = {}


class Correction(Struct, tag="correction", frozen=True):
    """An edit, an answer or a lesson that bears on the diary, with the span that it is about."""

    change: int
    summary: str
    utc: str
    seconds: float


class Edit(Struct, frozen=True):
    """Checked, and not yet stored."""

    verb: Verb
    claims: list[Claim]
    message: str

    @property
    def spans(self) -> list[Span]:
        return [(claim.since, claim.until) for claim in self.claims]


def naming(name: str, period: Period, zone: tzinfo | None) -> Edit:
    name = clean_name(name)
    return Edit("named", [Claim(*period, name)], f"Named {_times(period, zone)} {name!r}.")


def joining(episodes: Sequence[Episode], zone: tzinfo | None) -> Edit:
    """It keeps a name that the user gave. A recognised one may be true of only a part."""
    if not episodes:
        raise InputError("Nothing was recorded in that span. Give it a name to add it.")
    named = [each for each in episodes if each.name]
    name = max(named, key=lambda each: each.seconds).name if named else None
    span = Period(episodes[0].period.since, episodes[-1].period.until)
    old = [Claim(*each.period, each.name, withdraws=True) for each in named if each.name != name]
    return Edit("joined", [*old, Claim(*span, name)], f"{_times(span, zone)} is one episode.")


def changing(
    journal: JournalContext,
    episode: Episode,
    name: str | None,
    period: Period,
    track: str | None,
    zone: tzinfo | None,
) -> Edit:
    """Gives an episode another name, other ends or both. What was done moves with its ends."""
    tracks, old = Tracks(journal.library), episode.name or doing(journal, episode)
    new = old if name is None else clean_name(name)
    if new and old and name_key(new) != name_key(old):
        # A place goes beside what was done. What was only recognised may be true as well.
        both = track or tracks.of(_id_of(journal, new)), tracks.of(_id_of(journal, old))
        old = old if episode.name and both.count(PLACE) != 1 else None
    claims = [Claim(*episode.period, old, withdraws=True), Claim(*period, new)]
    if period != episode.period:
        message = f"{new or episode.title!r} is now {_times(period, zone)}."
        return Edit("moved", claims, message)
    if name is None:
        raise InputError("Give the episode a name, or another start or end.")
    return structs.replace(naming(name, period, zone), claims=claims)


def doing(journal: JournalContext, episode: Episode) -> str | None:
    """What was done in it. Neither a place nor "still" says that."""
    name = lead_name(episode.tracks)
    return name if name and Tracks(journal.library).is_doing(_id_of(journal, name)) else None


def splitting(episode: Episode, at: float, zone: tzinfo | None) -> Edit:
    since, until = episode.period
    if min(at - since, until - at) < LEAST_SECONDS:
        raise InputError("An episode begins or ends then already. Give a time inside one.")
    message = f"Split {episode.title!r} at {_time_of_day(at, zone)}."
    return Edit("split", [Claim(since, at), Claim(at, until)], message)


def checked(journal: JournalContext, period: Period) -> Period:
    if not LEAST_SECONDS <= period.until - period.since <= LONGEST_SECONDS:
        raise InputError("An episode lasts from a second to 48 hours. Check its start and its end.")
    # A minute allows for another device's clock.
    ends = (block.period.until for block in journal.store.blocks(period))
    if period.until > max([time.time(), *ends]) + 60:
        raise InputError("That ends in the future. The diary has only what has happened.")
    return period


def store(journal: JournalContext, edit: Edit, track: str | None = None) -> Edited:
    """As one change. A name is also taught, from whatever features its span has."""
    claims = [structs.replace(c, hides=_outdated(journal, c, track)) for c in edit.claims]
    last, lessons, note = claims[-1], [], ""
    if last.name:
        places = places_in(journal, Period(last.since, last.until))
        if places:
            reader = TokenReader(journal.store, journal.model.bundle)
            takes = (take_at(journal, place, reader, or_empty=True) for place in places)
            lessons = [Lesson(last.name, take) for take in takes if take.windows]
        note = "" if lessons else " There is nothing to learn from in that time."
    if lessons:
        catalog = Catalog(journal.model, journal.library, [last.name or ""])
        teach_all(catalog, lessons, track=track, review=False, verb=edit.verb, claims=claims)
    else:
        journal.library.store([], {}, track=track, verb=edit.verb, claims=claims)
    same = (c for c in journal.library.claims() if (c.since, c.until) == (last.since, last.until))
    return Edited(edit.message + note, max(claim.change for claim in same))


def corrections(journal: JournalContext, period: Period) -> list[Correction]:
    """Oldest first."""
    found = spans_by_change(journal, period)
    return [
        Correction(change.number, change.summary, utc_text(since), round(until - since, 3))
        for change in journal.library.changes()
        if (own := found.get(change.number))
        # An edit's last span is where its episode is now.
        for since, until in own[-1:]
    ]


def spans_by_change(journal: JournalContext, period: Period) -> dict[int, list[Span]]:
    """What each of the library's changes said something about, if that touches the period."""
    found: dict[int, list[Span]] = defaultdict(list)
    recordings = {block.recording for block in journal.store.blocks(period)}
    for place, example in journal.answers(with_hidden=True):
        span = example.place and place.recording in recordings and journal.period_of(place)
        if span and spans.within([span], [period]):
            found[example.change].append(span)
    for claim in claims_in(journal, period):
        found[claim.change].append((claim.since, claim.until))
    return found


def time_of(journal: JournalContext, episode_id: str) -> float:
    """A time inside the episode that has this id."""
    place = place_of(episode_id)
    if (zero := unrecorded_zero(place)) is not None:
        return zero + (place.start + place.end) / 2
    if span := journal.period_of(place):
        return (span.since + span.until) / 2
    raise NotFound(f"The journal has no episode {episode_id}. It may have been forgotten.")


def _outdated(journal: JournalContext, claim: Claim, track: str | None) -> tuple[str, ...]:
    """The examples that were taught from that span, and that this claim has the last word on."""
    if not claim.name:
        return ()
    key, tracks, found = _id_of(journal, claim.name), Tracks(journal.library), []
    places = places_in(journal, Period(claim.since, claim.until))
    for place, example in journal.answers(with_hidden=True):
        if example.place and example.activity_id and place.is_mostly_within(places):
            is_own, is_yes = example.activity_id == key, example.kind == "example"
            is_rival = is_yes and tracks.of(example.activity_id) == (track or tracks.of(key))
            if (is_own and is_yes) if claim.withdraws else (is_own or is_rival):
                found.append(example.id)
    return tuple(found)


def _id_of(journal: JournalContext, name: str) -> str:
    return stored.id if (stored := journal.library.find(name)) else id_for_name(name)


def _times(period: Period, zone: tzinfo | None) -> str:
    day = f"{datetime.fromtimestamp(period.since, zone):%a %Y-%m-%d}"
    return f"{day} {_time_of_day(period.since, zone)} to {_time_of_day(period.until, zone)}"


def _time_of_day(seconds: float, zone: tzinfo | None) -> str:
    return f"{datetime.fromtimestamp(seconds, zone):%H:%M:%S}".removesuffix(":00")
