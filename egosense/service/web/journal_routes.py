"""The journal over HTTP. Times are those that the commands take, and replies their JSON lines."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Depends, Query, Response

from egosense.errors import InputError
from egosense.journal import glimpses
from egosense.journal.adding import Added, add_recordings
from egosense.journal.answers import Answered, answer
from egosense.journal.backtest import Backtest, backtest
from egosense.journal.context import JournalStatus
from egosense.journal.diary import diary, recognise_again
from egosense.journal.export import FORMATS
from egosense.journal.records import Entry, Moment, Period, place_of
from egosense.journal.review import Recurring, recurring, review
from egosense.journal.search import search, search_like
from egosense.journal.times import period_between
from egosense.sensors.names import parse_sensors
from egosense.sensors.options import SourceOptions
from egosense.service.lesson import StrictBody
from egosense.service.web.routes import State

REPLIES = (Added, Answered, Backtest, Entry, JournalStatus, Moment, Recurring)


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


@dataclass(frozen=True, slots=True)
class AnswersBody(StrictBody):
    """Ids of moments or entries. With no activity, a yes is background."""

    activity: str | None = None
    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    really: str | None = None


def _period(
    since: Annotated[str | None, Query(alias="from")] = None, to: str | None = None
) -> Period:
    return period_between(since, to)


Dates = Annotated[Period, Depends(_period)]


store_routes = APIRouter(prefix="/api/journal", tags=["journal"])


@store_routes.get("")
def journal_status(state: State) -> Response:
    """A JournalStatus."""
    status = state.journal.status()
    is_learning = bool(state.journal_writer and state.journal_writer.is_learning)
    return _json(msgspec.structs.replace(status, on=status.on or is_learning))


@store_routes.put("")
def switch_journal(state: State, asked: JournalSwitch) -> Response:
    """It stays so after a restart. Off drops what was still waiting to be stored."""
    state.journal.switch(on=asked.on, pictures=asked.pictures, limit=asked.limit_bytes)
    return journal_status(state)


@store_routes.post("/recordings")
def add_to_journal(state: State, asked: RecordingsBody) -> Response:
    """Replies with a list of Added once all are in."""
    names = state.live_catalog.catalog.only
    added = add_recordings(
        state.journal, asked.sources, at=asked.at, reading=SourceOptions(), names=names
    )
    return _json(list(added))


@store_routes.delete("")
def forget_period(state: State, period: Dates, everything: bool = False) -> dict[str, str]:
    """With no dates it takes `everything=true`, so that a misspelt one loses nothing."""
    if (period == Period()) != everything:
        raise InputError("Give either `from` and `to`, or `everything=true`.")
    return {"message": state.journal.forget(period)}


reading_routes = APIRouter(prefix="/api", tags=["journal"])


@reading_routes.get("/diary")
def read_diary(state: State, period: Dates) -> Response:
    """A list of Entry."""
    return _json(diary(state.flushed_journal(), period))


@reading_routes.get("/diary.{suffix}")
def export_diary(state: State, suffix: Literal["csv", "ics", "html"], period: Dates) -> Response:
    render, media_type = FORMATS[suffix]
    headers = {"Content-Disposition": f"attachment; filename=diary.{suffix}"}
    return Response(render(diary(state.flushed_journal(), period)), 200, headers, media_type)


@reading_routes.post("/diary/again", status_code=204)
def recognise_diary_again(state: State, period: Dates) -> None:
    """Recognises the stored features again, with what was taught since."""
    recognise_again(state.flushed_journal(), period, state.live_catalog.catalog.only)


@reading_routes.get("/search")
def search_moments(
    state: State,
    period: Dates,
    words: str | None = None,
    like: str | None = None,
    sensors: str | None = None,
    top: int = 10,
) -> Response:
    """A list of Moment. `like` is the id of one, and `sensors` says in what they are alike."""
    if (words is None) == (like is None):
        raise InputError("Give either `words` or `like`.")
    journal, used = state.flushed_journal(), parse_sensors(sensors)
    if like is not None:
        return _json(search_like(journal, like, sensors=used, top=top, period=period))
    return _json(search(journal, words or "", top=top, period=period))


@reading_routes.get("/review")
def review_activity(state: State, activity: str, period: Dates, top: int = 5) -> Response:
    """A list of Moment: those most worth an answer."""
    return _json(review(state.flushed_journal(), activity, top=top, period=period))


@reading_routes.get("/recurring")
def list_recurring(state: State, period: Dates, top: int = 5) -> Response:
    """A list of Recurring."""
    return _json(recurring(state.flushed_journal(), top=top, period=period))


@reading_routes.post("/answers")
def give_answers(state: State, asked: AnswersBody) -> Response:
    """An Answered. `/api/changes/NUMBER/undo` takes it back."""
    journal = state.flushed_journal()
    with state.live_catalog.changing():
        answered = answer(journal, asked.activity, yes=asked.yes, no=asked.no, really=asked.really)
    return _json(answered)


@reading_routes.get("/backtest")
def backtest_activity(state: State, activity: str, period: Dates) -> Response:
    """A Backtest."""
    return _json(backtest(state.flushed_journal(), activity, period))


@reading_routes.get("/moments/{moment_id}")
def read_moment(state: State, moment_id: str) -> glimpses.Glimpse:
    return glimpses.glimpse(state.journal, place_of(moment_id))


@reading_routes.get("/moments/{moment_id}/pictures")
def moment_pictures(state: State, moment_id: str) -> Response:
    found = glimpses.pictures(state.journal, place_of(moment_id))
    return Response(found, media_type="image/jpeg")


@reading_routes.get("/moments/{moment_id}/sound")
def moment_sound(state: State, moment_id: str) -> Response:
    found = glimpses.sound(state.journal, place_of(moment_id))
    return Response(found, media_type="audio/wav")


def _json(reply: object) -> Response:
    return Response(msgspec.json.encode(reply), media_type="application/json")
