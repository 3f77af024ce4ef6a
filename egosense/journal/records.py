"""What the journal holds, and what it answers with. As JSON, these are the lines of `--json`."""

import hashlib
import math
import re
from datetime import datetime, timezone
from typing import NamedTuple

from msgspec import Struct

from egosense.errors import NotFound
from egosense.library.records import Example, Place
from egosense.runtime.results import Record
from egosense.runtime.tracks import TASK
from egosense.sensors.names import Sensor

# An entry's source if it has no file: a run, or the user's word alone.
LIVE, ADDED = "live", "added"
# A recording and milliseconds in it. An entry adds a part of its activity's id.
MOMENT_ID = re.compile(r"([0-9a-f]+)-([0-9]{1,12})-([0-9]{1,12})(-[0-9a-z]+)?")


class Period(NamedTuple):
    """By the clock, in Unix seconds."""

    since: float = -math.inf
    until: float = math.inf


ALWAYS = Period()


class Recording(Struct, frozen=True, kw_only=True):
    """A file that was added, or a live run, which has only an id."""

    id: str
    # Its name, as the user gave it.
    source: str = LIVE
    # What opens it from any folder: an absolute path or an Ego4D id, and the reading options.
    address: str = ""
    reading: dict[str, str | float] = {}
    # These match it to the `Origin` of an example that was taught from the same file.
    path: str = ""
    size: int = 0
    # Of a log that has grown since it was first added.
    earlier_sizes: tuple[int, ...] = ()
    offset: float = 0.0
    digest: str = ""
    began: float = 0.0
    # Whether `began` is sure enough to line it up with other devices. Format 1 did not say.
    is_began_known: bool = False
    seconds: float = 0.0
    sensors: tuple[Sensor, ...] = ()

    @property
    def is_live(self) -> bool:
        return not self.address

    @property
    def is_timed(self) -> bool:
        return self.is_began_known or self.is_live

    @property
    def path_hash(self) -> str:
        return hashlib.sha256(self.path.encode()).hexdigest()[:16]

    @property
    def whole(self) -> Place:
        return Place(self.id, 0.0, self.seconds)


class Event(NamedTuple):
    """A piece of a recognised event. `zero` is the Unix time of the recording's second 0."""

    recording: str
    id: str
    activity_id: str
    activity: str
    zero: float
    start: float
    end: float
    score: float
    # None for one that was stored before there were tracks.
    track: str | None = None


class Excerpt(NamedTuple):
    """A JPEG picture, or a few seconds of Ogg Opus sound."""

    sensor: Sensor
    zero: float
    start: float
    end: float
    data: bytes


class Answer(NamedTuple):
    """An example of the library, and the span of the journal that it was taught from."""

    place: Place
    example: Example


class Moment(Record, tag="moment", frozen=True):
    """A span that a search or a review found."""

    id: str
    source: str
    start: float
    end: float
    score: float
    utc: str
    # False for one that is only the nearest.
    match: bool = True


class Entry(Record, tag="entry", frozen=True):
    """A line of the diary."""

    # It is also accepted wherever a moment's id is.
    id: str
    source: str
    activity: str
    start: float
    end: float
    utc: str
    activity_id: str
    score: float
    # Whether the user has answered yes to some of it.
    confirmed: bool = False
    track: str = TASK

    @property
    def began(self) -> float:
        return datetime.fromisoformat(self.utc).timestamp()

    @property
    def period(self) -> Period:
        return Period(self.began, self.began + self.end - self.start)


def id_of(place: Place) -> str:
    """The id encodes the place, so it stays valid for as long as the journal has that span."""
    return f"{place.recording}-{round(place.start * 1000)}-{round(place.end * 1000)}"


def place_of(moment_id: str) -> Place:
    match = MOMENT_ID.fullmatch(moment_id.strip().lower())
    if not match or int(match[2]) > int(match[3]):
        raise NotFound(f"{moment_id!r} is not the id of a moment or an entry.")
    return Place(match[1], int(match[2]) / 1000, int(match[3]) / 1000)


def utc_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")
