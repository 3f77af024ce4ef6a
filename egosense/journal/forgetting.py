"""Forgetting: what it would take, taking it, and seeing that it stays forgotten."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, tzinfo
from functools import cache
from pathlib import Path

from msgspec import Struct

from egosense.errors import InputError
from egosense.folders import cache_folder
from egosense.journal import spans, tables
from egosense.journal.context import JournalContext
from egosense.journal.database import empty_database, overwrite
from egosense.journal.migration import remove_wear
from egosense.journal.records import ALWAYS, Event, Period, Recording, utc_text
from egosense.journal.sources import begins_with
from egosense.journal.store import Block, JournalStore
from egosense.journal.uploads import discard_uploads
from egosense.runtime.windows.schedule import Span
from egosense.sensors.files.tracks import Source
from egosense.text import counted
from egosense.wording import duration

log = logging.getLogger(__name__)

# It lists the files that searches have added to the cache of words.
SEARCHED_NAME = "searched-words"


class Loss(Struct, tag="loss", frozen=True):
    """What forgetting a period, or a lower limit, would take from the journal."""

    message: str
    seconds: float = 0.0
    first: str | None = None
    last: str | None = None


def loss_of_period(
    journal: JournalContext, period: Period, zone: tzinfo | None = None
) -> Loss | None:
    """None if the journal has nothing there."""
    try:
        rows: list[Block | Event] = [*journal.store.blocks(period), *journal.store.events(period)]
    except InputError:
        if period != ALWAYS:
            raise
        return Loss("This removes the whole journal, which cannot be read.")
    held = [(row.zero + row.start, row.zero + row.end) for row in rows]
    held = spans.within([*held, *((c.since, c.until) for c in journal.library.claims())], [period])
    what = "the whole journal:" if period == ALWAYS else "the diary, features and pictures of"
    return _loss(held, f"This removes {what} {{}}.", zone) if held else None


def loss_at_limit(store: JournalStore, limit_bytes: int, zone: tzinfo | None) -> Loss | None:
    """None if the journal fits. Each block is taken to hold its share of the file."""
    if (size := store.size()) <= limit_bytes:
        return None
    query = f"""SELECT zero + start, zero + end,
        (SELECT total(length(data)) FROM tokens WHERE block = id)
        FROM blocks {tables.OLDEST_FEATURES}"""
    rows, taken = store.select(query), []
    excess = (1 - limit_bytes / size) * sum(row[2] for row in rows)
    for start, end, own_bytes in rows:
        if excess > 0:
            taken.append((start, end))
        excess -= own_bytes
    opening = f"The journal holds {size / 1e6:,.1f} MB. A limit of {limit_bytes / 1e6:,.0f} MB"
    if not taken:
        return Loss(f"{opening} removes the oldest days of the diary.")
    rest = " The oldest days of the diary may go too." * (len(taken) == len(rows))
    return _loss(taken, f"{opening} removes the features and pictures of about {{}}.{rest}", zone)


def forget(journal: JournalContext, period: Period) -> str:
    """Says what went, and what stays."""
    loss = loss_of_period(journal, period)
    journal.library.forget_claims(*period)
    examples = _examples_from(journal, period)
    if period == ALWAYS:
        _forget_everything(journal.store)
        message = "The journal is empty."
    else:
        _remember(journal.store, period, _parts_in(journal.store, period))
        journal.store.erase(period)
        message = f"Forgot {duration(loss.seconds if loss else 0)}, and the diary of that span."
    _forget_searches(journal.folder)
    discard_uploads(journal.folder)
    if examples:
        message += f" Your library keeps the {counted(examples, 'example')} taught from it."
    return message


def forgotten_of(store: JournalStore, recording: Recording, source: Source) -> list[Span]:
    """In its own seconds: the periods that were forgotten, and what was forgotten of this file.

    Forgetting everything takes the files that the journal had, and not all of the past.
    """
    query = """SELECT since - :zero, until - :zero FROM forgotten
        WHERE NOT (since = :first AND until = at) AND until > :zero AND since <= :zero + :seconds"""
    values = {"zero": recording.began, "seconds": recording.seconds, "first": -math.inf}
    found = store.select(query, values)
    query = "SELECT * FROM forgotten_parts WHERE digest = ? OR path_hash = ?"
    parts = store.select(query, (recording.digest, recording.path_hash))
    is_same = cache(
        lambda digest, size: digest == recording.digest or begins_with(source, digest, size)
    )
    for digest, _, size, zero, start, end in parts:
        if is_same(digest, size):
            found.append((start, end))
        elif source.began.is_known:
            # As when an export is written anew, or a folder has lost a photo.
            found.append((zero + start - source.began.time, zero + end - source.began.time))
    return spans.union((round(start, 3), round(end, 3)) for start, end in found)


@contextmanager
def noting_searched_words(folder: Path) -> Iterator[None]:
    """A cached vector shows that its words were asked for, so forgetting must find it again."""
    before = _cached_words()
    try:
        yield
    finally:
        if new := _cached_words() - before:
            (path := folder / SEARCHED_NAME).touch(mode=0o600)
            with path.open("a") as file:
                file.writelines(f"{each.name}\n" for each in new)


def _cached_words() -> set[Path]:
    return set(cache_folder().glob("words/*/[!.]*"))


def _forget_searches(folder: Path) -> None:
    if (listing := folder / SEARCHED_NAME).exists():
        names = set(listing.read_text().split())
        for path in (*(each for each in _cached_words() if each.name in names), listing):
            overwrite(path)
            path.unlink(missing_ok=True)


def _forget_everything(store: JournalStore) -> None:
    revision, periods, parts = 0, [], []
    remove_wear(store.path.parent)
    # A damaged journal can still be emptied.
    with suppress(InputError):
        revision = store.revision() or 0
        periods = store.select("SELECT * FROM forgotten")
        parts = [*store.select("SELECT * FROM forgotten_parts"), *_parts_in(store, ALWAYS)]
    empty_database(store.path)
    store = JournalStore(store.path.parent)
    try:
        with store.database.writing() as db:
            db.execute("UPDATE revision SET number = number + ?", (revision,))
            db.executemany("INSERT INTO forgotten VALUES (?, ?, ?)", periods)
        _remember(store, ALWAYS, parts)
    except InputError:
        log.warning("With no room to note what was forgotten, adding it would bring it back.")


def _parts_in(store: JournalStore, period: Period) -> list[tuple]:
    """Rows for the table `forgotten_parts`, which hold even if a file is given another time."""
    parts = []
    for file in (each for each in store.recordings().values() if each.digest):
        since, until = (round(time - file.began, 3) for time in period)
        for span in spans.within([(0.0, file.seconds)], [(since, until)]):
            parts.append((file.digest, file.path_hash, file.size, file.began, *span))
    return parts


def _remember(store: JournalStore, period: Period, parts: Sequence[tuple]) -> None:
    now = time.time()
    with store.database.writing() as db:
        db.executemany("INSERT INTO forgotten_parts VALUES (?, ?, ?, ?, ?, ?)", set(parts))
        if period.since < now:
            values = period.since, min(period.until, now), now
            db.execute("INSERT INTO forgotten VALUES (?, ?, ?)", values)


def _examples_from(journal: JournalContext, period: Period) -> int:
    try:
        blocks, places = journal.store.blocks(period), [each.place for each in journal.answers()]
    except InputError:
        return sum(bool(example.place) for example in journal.library.examples())
    return sum(period == ALWAYS or any(b.has(place, period) for b in blocks) for place in places)


def _loss(taken: Sequence[Span], wording: str, zone: tzinfo | None) -> Loss:
    first, last = min(start for start, _ in taken), max(end for _, end in taken)
    ends = (f"{datetime.fromtimestamp(time, zone):%a %Y-%m-%d %H:%M:%S}" for time in (first, last))
    seconds = spans.seconds_in(taken)
    what = f"{duration(seconds)}, between {' and '.join(ends)}"
    return Loss(wording.format(what), seconds, utc_text(first), utc_text(last))
