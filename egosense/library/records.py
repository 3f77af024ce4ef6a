"""What a library holds."""

import hashlib
import math
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from msgspec import Struct

from egosense.errors import InputError
from egosense.runtime.scoring.activity import Rules
from egosense.runtime.tracks import BUILT_IN_TRACKS
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Sensor
from egosense.text import name_key
from egosense.wording import NO_SENSORS, NOTHING_KNOWN

MAX_TEXT_LENGTH = 200
MAX_DESCRIPTIONS = 20
MAX_TRACK_LENGTH = 40

# A "counter" example is "not this" for one activity; "background" is that for all of them.
Kind = Literal["example", "counter", "background"]


class StoredActivity(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    descriptions: tuple[str, ...] = ()
    use_words: bool = True
    # YAMNet's classes, where the user chose them in place of the match to the words.
    sounds: tuple[str, ...] | None = None
    rules: Rules = Rules()
    # None for the built-in one's track, or else "task".
    track: str | None = None
    # Whether it gives events. None leaves that to the activity: context gives none.
    events: bool | None = None
    # False for a row that only holds the rules of one of the bundle's activities.
    defined: bool = True
    # How often it was asked to be disabled. A run that overrules `rules.enabled` sees a new
    # request by this, since the flag itself does not change.
    times_disabled: int = 0


class Origin(Struct, frozen=True):
    """The file that an example came from, in case it must be encoded again."""

    path: str
    size: int
    start: float | None
    end: float | None


class Place(Struct, frozen=True, order=True):
    """A span of a live run, or of a recording in the journal, in its own seconds."""

    recording: str
    start: float
    end: float

    def shared_seconds(self, other: "Place") -> float:
        """Negative for spans that lie apart."""
        overlap = min(self.end, other.end) - max(self.start, other.start)
        return overlap if self.recording == other.recording else -math.inf

    def is_mostly_within(self, others: Iterable["Place"]) -> bool:
        """Whether they cover half of it. It takes that for "not this" to make an event wrong."""
        shared = [seconds for each in others if (seconds := self.shared_seconds(each)) >= 0]
        return bool(shared) and 2 * sum(shared) >= self.end - self.start


class Example(Struct, frozen=True, kw_only=True):
    id: str
    activity_id: str | None
    kind: Kind
    # UTC, in ISO 8601.
    created: str
    seconds: float
    sensors: tuple[Sensor, ...]
    origin: Origin | None
    # With it, the example is also an answer: it corrects the diary, and is not asked again.
    place: Place | None = None
    # Shared by the examples of one label file or folder. Its author chose among their names, so
    # these exclude each other whatever their tracks.
    label_set: str | None = None
    # Of a file's features, since another recording may take the same path and size.
    digest: str | None = None
    # The number of the change that added it.
    change: int = 0

    @property
    def subject(self) -> Hashable:
        """Its activity and span. Of the labels with one subject, only the newest counts."""
        span = self.place or (self.digest and (self.origin, self.digest))
        return (self.activity_id, span) if span else self.id


class Claim(Struct, frozen=True):
    """What the user said about a span of the clock: that it is one episode, and perhaps which.

    It outranks what was recognised, and older claims. Times are Unix seconds.
    """

    since: float
    until: float
    name: str | None = None
    # The opposite: the episode, and its name, are no longer here.
    withdraws: bool = False
    # The examples that it has outdated. They count again if it is undone.
    hides: tuple[str, ...] = ()
    # These two are set once it is stored.
    activity_id: str | None = None
    change: int = 0


@dataclass(frozen=True, slots=True)
class Take:
    """One demonstration of an activity. However many windows it has, it is one example."""

    windows: Sequence[EncodedWindow]
    origin: Origin | None = None
    # A sample of the ordinary moments before and after it.
    nearby: Sequence[EncodedWindow] = ()
    place: Place | None = None
    # Its sound made quieter or noisy: see `copies.py`.
    copies: Sequence[EncodedWindow] = ()


@dataclass(frozen=True, slots=True)
class Lesson:
    """A take with its label, ready to be stored as an example."""

    # None for background.
    name: str | None
    take: Take
    kind: Kind = "example"
    label_set: str | None = None


def check_label(name: str | None, kind: Kind) -> None:
    if kind not in get_args(Kind):
        raise InputError(f'kind is "example", "counter" or "background", not {kind!r}.')
    if (name is None) != (kind == "background"):
        raise InputError('The name is None for kind="background", and only for that.')
    if name is not None:
        clean_name(name)


def clean_text(text: str, what: str = "An activity's name") -> str:
    """Text as it is stored: trimmed, single-spaced and printable."""
    cleaned = " ".join(unicodedata.normalize("NFC", text).split())
    if not any(map(_is_visible, cleaned)):
        raise InputError(f'{what} is empty. Give a few words, such as "making coffee".')
    if len(cleaned) > MAX_TEXT_LENGTH:
        raise InputError(f"{what} has {len(cleaned)} characters; the limit is {MAX_TEXT_LENGTH}.")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in cleaned):
        raise InputError(f"{what}, {cleaned!r}, has an unprintable character. Remove it.")
    return cleaned


def clean_name(text: str) -> str:
    """A new activity's name, which must not read as the absence of an activity."""
    name = clean_text(text)
    if name_key(name).strip(".!") in map(name_key, (NOTHING_KNOWN, NO_SENSORS)):
        raise InputError(
            f"{name!r} is what egosense says when it names no activity. Choose another name. To "
            "teach what is no activity, use `egosense teach --background`."
        )
    return name


def clean_track(text: str, known: Iterable[str | None]) -> str:
    """Spelt as the built-in or `known` track of that name is, if there is one."""
    track = clean_text(text, "A track's name")
    if len(track) > MAX_TRACK_LENGTH:
        raise InputError(f"A track's name has at most {MAX_TRACK_LENGTH} characters.")
    tracks = (*BUILT_IN_TRACKS, *filter(None, known))
    return next((each for each in tracks if name_key(each) == name_key(track)), track)


def _is_visible(letter: str) -> bool:
    # Fillers and the blank Braille pattern count as letters and symbols, but draw nothing.
    is_blank = letter in "\u115f\u1160\u2800\u3164\uffa0"
    return not is_blank and unicodedata.category(letter) not in ("Cf", "Zs", "Mn", "Me")


def clean_descriptions(texts: Sequence[str]) -> tuple[str, ...]:
    cleaned = tuple(dict.fromkeys(clean_text(text, "A description") for text in texts))
    if len(cleaned) > MAX_DESCRIPTIONS:
        raise InputError(f"An activity takes at most {MAX_DESCRIPTIONS} descriptions.")
    return cleaned


def id_for_name(name: str) -> str:
    """Derived from the name, so a built-in activity keeps its id when it enters the library."""
    return hashlib.sha256(name_key(name).encode()).hexdigest()[:12]
