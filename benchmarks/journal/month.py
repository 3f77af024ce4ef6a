"""Twelve hours of three sensors through the live writer, then thirty such days to ask about."""

import itertools
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import psutil

from benchmarks.recognition.context import BenchmarkContext
from egosense.api.journal import Journal
from egosense.journal.backtest import backtest
from egosense.journal.context import JournalContext
from egosense.journal.diary import diary
from egosense.journal.records import Period
from egosense.journal.review import recurring, review
from egosense.journal.search import search, search_like
from egosense.journal.settings import switch
from egosense.journal.store import JournalStore
from egosense.journal.writer import LiveJournalWriter
from egosense.library.catalog import Catalog
from egosense.library.records import Lesson, Take
from egosense.library.samples import peak_level
from egosense.library.store import LibraryStore
from egosense.runtime.interpreter import Interpreter
from egosense.runtime.results import EventEnd, EventStart, Result
from egosense.runtime.windows.segments import segments_of
from egosense.runtime.windows.stream import encode_span
from egosense.runtime.windows.tokens import EncodedWindow
from egosense.sensors.names import Sensor
from egosense.sensors.opening import open_source

BEGAN, DAY, DAYS, HOURS = 1_767_225_600.0, 86_400, 30, 12
# The day repeats after this many windows, which compression by the block cannot exploit.
DISTINCT = 120
EVENT_SECONDS = 60


def month(context: BenchmarkContext) -> None:
    library, windows = LibraryStore(context.scratch / "library.sqlite"), ten_minutes(context)
    lessons = [Lesson("lasting", Take(windows[:3])), Lesson("brief", Take([_knock(context)]))]
    # Unlike the knock, this brief sound is in the journal.
    heard = segments_of(windows[28].only(["audio"]), 1)
    lessons.append(Lesson("frequent", Take([max(heard, key=peak_level)])))
    library.store(lessons, context.model.bundle.encoder_identities(), use_words=False)

    def journal() -> JournalContext:
        """A new one each time, so that nothing but the system's cache is warm."""
        return JournalContext(library, lambda: context.model)

    switch(journal().folder, on=True, limit=10**11)
    wear_a_day(journal(), windows)
    print(f"scoring: {_scoring_share(context, library, windows):.2%} of a core")
    repeat_journal(journal().folder, DAYS, every_seconds=DAY)
    print(f"{DAYS} days: {journal().store.size() / 1e9:.2f} GB")
    day, week = Period(BEGAN + 9 * DAY, BEGAN + 10 * DAY), Period(BEGAN, BEGAN + 7 * DAY)
    dates = [datetime.fromtimestamp(time, timezone.utc) for time in day]
    first = search(journal(), "opening the fridge")[0].id
    _time("a day's diary", lambda: diary(journal(), day))
    _time("the month's diary", lambda: diary(journal()))
    _time("a search by words", lambda: search(journal(), "opening the fridge"))
    _time(
        "the same over three days",
        lambda: search(journal(), "opening the fridge", period=Period(BEGAN, BEGAN + 3 * DAY)),
    )
    _time("a search by likeness, three sensors", lambda: search_like(journal(), first))
    _time("a week's backtest, three sensors", lambda: backtest(journal(), "lasting", week).events)
    _time("a day's, of a brief sound", lambda: backtest(journal(), "brief", day).events)
    _time("a week's, of the same", lambda: backtest(journal(), "brief", week).events)
    _time("a week's, of a frequent one", lambda: backtest(journal(), "frequent", week).events)
    _time("a round of review", lambda: review(journal(), "lasting"))
    _time("what recurs", lambda: recurring(journal()))
    _time("a day worked out again", lambda: [Journal(core=journal()).recognise_again(*dates)])


def ten_minutes(context: BenchmarkContext) -> list[EncodedWindow]:
    """First-person video, kitchen sounds and glasses' motion, put side by side."""
    paths: dict[Sensor, list[Path]] = {
        "video": sorted((context.data / "boxcarry").glob("*.mp4")),
        "audio": [row.path for row in context.rows("kitchen")[::5]],
        "imu": [row.path for row in context.rows("glasses")],
    }

    def tokens(sensor: Sensor) -> list:
        found = (
            window.tokens[sensor]
            for path in paths[sensor]
            for source in [open_source(str(path), warn=False)]
            for window in encode_span(
                context.model.encoders, source, sensors=[sensor], hop_seconds=5
            )
        )
        return list(itertools.islice(itertools.cycle(found), DISTINCT))

    rows = zip(*map(tokens, paths), strict=True)
    return [
        EncodedWindow(5 * n, 5 * n + 5, dict(zip(paths, row, strict=True)))
        for n, row in enumerate(rows)
    ]


def _knock(context: BenchmarkContext) -> EncodedWindow:
    clip = context.clips(
        [row for row in context.rows("esc50", "test") if "knock" in row.label][:1]
    )[0]
    return clip.windows[0].clipped(0, 1)


def wear_a_day(journal: JournalContext, windows: Sequence[EncodedWindow]) -> None:
    """A window each second, and another event each minute."""
    writer = LiveJournalWriter(
        journal.folder, Catalog(journal.model, journal.library), "0", lambda: BEGAN, learn=False
    )
    began, memory = time.process_time(), []
    for now in range(5, HOURS * 3600 + 1):
        number, into = divmod(now, EVENT_SECONDS)
        names = "live", str(number), f"activity {number % 20}"
        events: list[Result] = []
        if into == 10:
            events.append(EventStart(*names, now - 5, f"{number % 20:x}", now, 0.9, {}))
        if into == 59:
            events.append(EventEnd(*names, now - 5, "stopped", f"{number % 20:x}", now, 0.9))
        writer.offer(EncodedWindow(now - 5, now, windows[(now // 5 - 1) % DISTINCT].tokens), events)
        writer.written.result()
        if now in (3600, HOURS * 3600):
            memory.append(f"{psutil.Process().memory_info().rss / 1e6:.0f} MB")
    writer.close([])
    share = (time.process_time() - began) / HOURS / 3600
    print(f"{HOURS} h: {journal.store.size() / 1e6:.0f} MB on disk, {share:.2%} of a core")
    print(f"memory after 1 and {HOURS} h: {', '.join(memory)}")


def _scoring_share(
    context: BenchmarkContext, library: LibraryStore, windows: Sequence[EncodedWindow]
) -> float:
    interpreter, began = Interpreter(Catalog(context.model, library), ""), time.process_time()
    for now in range(5, 605):
        interpreter.interpret(EncodedWindow(now - 5, now, windows[now // 5 - 1].tokens))
    return (time.process_time() - began) / 600


def repeat_journal(folder: Path, copies: int, *, every_seconds: float) -> None:
    """The journal's one recording, copied to later times until there are this many."""
    store = JournalStore(folder)
    (first,), count = store.recordings(), max(block.id for block in store.blocks())
    for copy in range(1, copies):
        values = {"first": first, "key": f"{copy:x}", "later": copy * every_seconds}
        values |= {"ids": copy * count, "count": count}
        with store.database.writing() as db:
            for statement in (
                "recordings SELECT :key, json_set(record, '$.id', :key), NULL FROM recordings"
                " WHERE id = :first",
                "events SELECT :key, id, activity_id, activity, zero + :later, start, end, score,"
                " track FROM events WHERE recording = :first",
                "blocks SELECT id + :ids, :key, zero + :later, start, end, spans, sensors,"
                " encoders, spaces FROM blocks WHERE id <= :count",
                "movements SELECT block + :ids, steps, deviation FROM movements"
                " WHERE block <= :count",
                "tokens SELECT block + :ids, sensor, data FROM tokens WHERE block <= :count",
                "vectors SELECT block + :ids, space, data FROM vectors WHERE block <= :count",
            ):
                db.execute(f"INSERT INTO {statement}", values)


def _time(what: str, work: Callable[[], Sequence | None]) -> None:
    seconds = []
    for _ in range(3):
        began = time.process_time(), time.perf_counter()
        found = work()
        seconds.append((time.process_time() - began[0], time.perf_counter() - began[1]))
    cpu, wall = np.median(seconds, axis=0)
    print(f"{what}: {cpu:.2f} s of CPU, {wall:.2f} s by the clock, {len(found or ())} found")
