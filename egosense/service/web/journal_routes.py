"""The journal over HTTP. Times are those that the commands take, and replies their JSON lines.

Each route takes `zone`, such as Europe/Berlin, for its days and for times with no offset.
"""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal, TypedDict

import msgspec
from fastapi import APIRouter, Depends, Query, Response

from egosense.api.journal import Journal, MomentId
from egosense.errors import InputError
from egosense.journal.adding import Added
from egosense.journal.answers import Answered
from egosense.journal.backtest import Backtest
from egosense.journal.editing import Correction, Edited
from egosense.journal.episodes import Episode
from egosense.journal.forgetting import Loss
from egosense.journal.glimpses import Glimpse
from egosense.journal.records import Entry, Moment
from egosense.journal.review import Recurring
from egosense.journal.search import Tally
from egosense.journal.status import JournalStatus
from egosense.journal.totals import Day, Revision
from egosense.sensors.names import parse_sensors
from egosense.service.lesson import Label, StrictBody, Taught
from egosense.service.web.routes import State
from egosense.service.web.warned import with_warnings

REPLIES = (
    Added,
    Answered,
    Backtest,
    Correction,
    Day,
    Edited,
    Entry,
    Episode,
    JournalStatus,
    Loss,
    Moment,
    Recurring,
    Revision,
    Tally,
)


@dataclass(frozen=True, slots=True)
class JournalSwitch(StrictBody):
    on: bool
    pictures: bool | None = None
    limit_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class RecordingsBody(StrictBody):
    """Paths on the machine that runs egosense."""

    sources: list[str]
    at: str | None = None
    restore: bool = False


@dataclass(frozen=True, slots=True)
class AnswersBody(StrictBody):
    """Ids of moments or entries. With no activity, a yes is background."""

    activity: str | None = None
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    really: str | None = None
    # False leaves the days to a later `/api/diary/again`, for a quicker reply.
    again: bool = True


@dataclass(frozen=True, slots=True)
class EditBody(StrictBody):
    name: str | None = None
    # Its id, or a time in it.
    episode: str | None = None
    track: str | None = None


@dataclass(frozen=True, slots=True)
class SplitBody(StrictBody):
    at: str


class _Dates(TypedDict):
    since: str | None
    until: str | None


def _dates(
    since: Annotated[str | None, Query(alias="from")] = None, to: str | None = None
) -> _Dates:
    return {"since": since, "until": to}


def _as_stored(state: State, zone: str | None = None) -> Journal:
    return Journal(core=state.journal, zone=zone)


def _up_to_date(state: State, zone: str | None = None) -> Journal:
    return Journal(
        core=state.flushed_journal(), zone=zone, activities=state.live_catalog.catalog.only
    )


Dates = Annotated[_Dates, Depends(_dates)]
Stored = Annotated[Journal, Depends(_as_stored)]
Current = Annotated[Journal, Depends(_up_to_date)]


store_routes = APIRouter(prefix="/api/journal", tags=["journal"])


@store_routes.get("")
def journal_status(state: State, journal: Stored) -> Response:
    """A JournalStatus."""
    status = journal.status()
    is_learning = bool(state.journal_writer and state.journal_writer.is_learning)
    return _json(msgspec.structs.replace(status, on=status.on or is_learning))


@store_routes.put("")
@with_warnings
def switch_journal(state: State, journal: Stored, asked: JournalSwitch) -> Response:
    """It stays so after a restart. Off drops what was still waiting to be stored."""
    journal.switch(on=asked.on, pictures=asked.pictures, limit_bytes=asked.limit_bytes)
    return journal_status(state, journal)


@store_routes.post("/recordings")
@with_warnings
def add_to_journal(state: State, journal: Stored, asked: RecordingsBody) -> Response:
    """Replies with a list of Added once all are in."""
    names = state.live_catalog.catalog.only
    return _json(journal.add(*asked.sources, at=asked.at, activities=names, restore=asked.restore))


@store_routes.post("/yamnet")
def add_yamnet(journal: Current) -> dict[str, str]:
    """Downloads it, and reads the recordings with sound again. A run has it once restarted."""
    return {"message": journal.add_yamnet()}


@store_routes.get("/loss")
def foresee_loss(journal: Current, dates: Dates, limit_bytes: int | None = None) -> Response:
    """A Loss, or null: what forgetting these dates, or setting this limit, would remove."""
    return _json(journal.loss(**dates, limit_bytes=limit_bytes))


@store_routes.delete("")
def forget_period(journal: Stored, dates: Dates, everything: bool = False) -> dict[str, str]:
    """With no dates it takes `everything=true`, so that a misspelt one loses nothing."""
    if (dates == _dates()) != everything:
        raise InputError("Give either `from` and `to`, or `everything=true`.")
    return {"message": journal.forget(**dates)}


reading_routes = APIRouter(prefix="/api", tags=["journal"])


@reading_routes.get("/diary")
@with_warnings
def read_diary(
    journal: Current,
    dates: Dates,
    track: str | None = None,
    activity: Annotated[list[str] | None, Query()] = None,
) -> Response:
    """A list of Entry. `activity` may be repeated."""
    return _json(journal.diary(**dates, track=track, activities=activity))


@reading_routes.get("/diary/episodes")
@with_warnings
def read_episodes(journal: Current, dates: Dates) -> Response:
    """A list of Episode. Any time between them was not recorded."""
    return _json(journal.episodes(**dates))


@reading_routes.get("/diary/totals")
@with_warnings
def read_totals(journal: Current, dates: Dates) -> Response:
    """A list of Day."""
    return _json(journal.totals(**dates))


@reading_routes.get("/diary.{suffix}")
def export_diary(journal: Current, suffix: Literal["csv", "ics", "html"], dates: Dates) -> Response:
    text, media_type = journal.rendered(journal.diary(**dates), suffix)
    headers = {"Content-Disposition": f"attachment; filename=diary.{suffix}"}
    return Response(text, 200, headers, media_type)


@reading_routes.post("/diary/again")
@with_warnings
def recognise_diary_again(journal: Current, dates: Dates, keep_others: bool = False) -> Response:
    """Recognises the stored features again, with what was taught since. A Revision."""
    return _json(
        journal.recognise_again(**dates, activities=journal.activities, keep_others=keep_others)
    )


@reading_routes.post("/diary/edit")
@with_warnings
def edit_diary(state: State, journal: Current, dates: Dates, asked: EditBody) -> Response:
    """Makes the dates one episode, or gives `episode` this name or these ends. An Edited."""
    with state.live_catalog.changing():
        return _json(journal.edit(**dates, **asdict(asked)))


@reading_routes.post("/diary/split")
@with_warnings
def split_episode(journal: Current, asked: SplitBody) -> Response:
    """An Edited."""
    return _json(journal.split(asked.at))


@reading_routes.get("/diary/corrections")
def list_corrections(journal: Stored, dates: Dates) -> Response:
    """A list of Correction, oldest first."""
    return _json(journal.corrections(**dates))


@reading_routes.delete("/diary/corrections/{change}")
@with_warnings
def undo_correction(state: State, journal: Current, change: int) -> Response:
    """As `/api/changes/NUMBER/undo`, with a Revision for a reply."""
    with state.live_catalog.changing():
        return _json(journal.undo(change))


@reading_routes.get("/search/tally")
def tally_activity(journal: Current, dates: Dates, words: str) -> Response:
    """A Tally, or null if the words name nothing that the diary has."""
    return _json(journal.tally(words, **dates))


@reading_routes.get("/search")
@with_warnings
def search_moments(
    journal: Current,
    dates: Dates,
    words: str | None = None,
    like: str | None = None,
    sensors: str | None = None,
    top: int = 10,
) -> Response:
    """A list of Moment. `like` is the id of one, and `sensors` says in what they are alike."""
    if (words is None) == (like is None):
        raise InputError("Give either `words` or `like`.")
    if like is None:
        return _json(journal.search(words or "", top=top, **dates))
    used = parse_sensors(sensors)
    return _json(journal.search_like(MomentId(like), sensors=used, top=top, **dates))


@reading_routes.get("/review")
@with_warnings
def review_activity(journal: Current, activity: str, dates: Dates, top: int = 5) -> Response:
    """A list of Moment: those most worth an answer."""
    return _json(journal.review(activity, top=top, **dates))


@reading_routes.get("/recurring")
@with_warnings
def list_recurring(journal: Current, dates: Dates, top: int = 5) -> Response:
    """A list of Recurring."""
    return _json(journal.recurring(top=top, **dates))


@reading_routes.post("/answers")
@with_warnings
def give_answers(state: State, journal: Current, asked: AnswersBody) -> Response:
    """An Answered. `/api/changes/NUMBER/undo` takes it back."""
    with state.live_catalog.changing():
        return _json(journal.answer(**asdict(asked)))


@store_routes.post("/teach")
@with_warnings
def teach_period(state: State, journal: Current, dates: Dates, label: Label) -> Response:
    """Labels a span of the journal. A list of Taught, with one for each recording in it."""
    with state.live_catalog.changing():
        feedback = journal.teach(
            label.activity,
            **dates,
            kind=label.kind,
            sensors=label.sensors,
            use_words=label.words,
            track=label.track,
        )
    return _json(list(map(Taught.of, feedback)))


@reading_routes.get("/backtest")
@with_warnings
def backtest_activity(journal: Current, activity: str, dates: Dates) -> Response:
    """A Backtest."""
    return _json(journal.backtest(activity, **dates))


@reading_routes.get("/moments/{moment_id}")
def read_moment(journal: Stored, moment_id: str) -> Glimpse:
    return journal.glimpse(moment_id)


@reading_routes.get("/moments/{moment_id}/pictures")
def moment_pictures(journal: Stored, moment_id: str) -> Response:
    return Response(journal.pictures(moment_id), media_type="image/jpeg")


@reading_routes.get("/moments/{moment_id}/sound")
def moment_sound(journal: Stored, moment_id: str) -> Response:
    return Response(journal.sound(moment_id), media_type="audio/wav")


def _json(reply: object) -> Response:
    return Response(msgspec.json.encode(reply), media_type="application/json")
