"""The day, through `egosense.Journal`: what is accounted for, steps, search, and a correction."""

import csv
import time
from datetime import datetime, timezone

import numpy as np

from benchmarks.journal.month import BEGAN, DAY, ten_minutes, wear_a_day
from benchmarks.recognition.context import BenchmarkContext
from egosense.api.journal import Journal
from egosense.journal import spans
from egosense.journal.context import JournalContext
from egosense.journal.episodes import UNNAMED
from egosense.journal.settings import switch
from egosense.library.store import LibraryStore

# None of these is in `first_person`, by its model-written descriptions.
ABSENT = (
    *("swimming with dolphins", "skiing down a mountain", "riding a horse", "milking a cow"),
    *("flying a kite", "rowing a boat", "playing chess", "shovelling snow", "feeding a parrot"),
    *("changing a nappy", "blowing out birthday candles", "putting up a tent", "ice skating"),
    *("scuba diving", "boarding an aeroplane", "bowling", "watching fireworks", "fishing"),
    *("building a sandcastle", "playing the trumpet", "riding a roller coaster", "playing golf"),
    *("shaving a beard", "filling a car with petrol", "using a cash machine", "archery"),
    *("walking a dog", "looking through a telescope", "wrapping a present", "keeping bees"),
)


def watch(context: BenchmarkContext) -> None:
    """Each of `free_living`'s files on a day of its own, with nothing taught."""
    journal, folder = _new_journal(context), context.data / "free_living"
    for number, row in enumerate(rows := _rows(context, "free_living")):
        journal.add(folder / row["path"], at=_at(BEGAN + number * DAY))
    for row, day in zip(rows, days := journal.totals(), strict=True):
        said = row["steps"] or "no count"
        print(f"{row['path']}: {day.recorded / 60:.0f} min, {day.steps} steps for {said}")
    recorded, episodes = sum(day.recorded for day in days), journal.episodes()
    titled = sum(each.seconds for each in episodes if each.title != UNNAMED)
    named = spans.seconds_in(entry.period for entry in journal.diary())
    print(f"{recorded / 60:.0f} min in {len(episodes)} episodes")
    print(f"in an episode with a title {titled / recorded:.1%}, in an entry {named / recorded:.1%}")


def matches(context: BenchmarkContext) -> None:
    """All of `first_person` is added. A present thing must match the clip that it describes."""
    journal, rows = _new_journal(context), _rows(context, "first_person")
    paths = [str(context.data / "first_person" / row["path"]) for row in rows]
    journal.add(*paths, at=_at(BEGAN))

    def matching(words: str) -> set[str]:
        return {moment.source for moment in journal.search(words) if moment.match}

    present = sum(path in matching(row["shows"]) for path, row in zip(paths, rows, strict=True))
    absent = [words for words in ABSENT if matching(words)]
    print(f"present things that match: {present} of {len(rows)}")
    print(f"absent things that match: {len(absent)} of {len(ABSENT)} {absent}")


def naming(context: BenchmarkContext) -> None:
    """In twelve hours of three sensors: the edit, and then all that the page asks for."""
    journal, day = _new_journal(context), (_at(BEGAN), _at(BEGAN + DAY))
    switch(journal.core.folder, on=True, limit=10**11)
    wear_a_day(journal.core, ten_minutes(context))
    journal.recognise_again()
    episodes, seconds = journal.episodes(), []
    for number, name in enumerate(("sorting the post", "tidying the shed", "mending a bicycle")):
        began = time.process_time(), time.perf_counter()
        episode = episodes[(number + 1) * len(episodes) // 4]
        journal.edit(name, *map(_at, episode.period), episode=episode.utc)
        for read in (journal.totals, journal.diary, journal.episodes, journal.corrections):
            read(*day)
        seconds.append((time.process_time() - began[0], time.perf_counter() - began[1]))
    cpu, wall = np.median(seconds, axis=0)
    print(f"from naming to the corrected day: {cpu:.2f} s of CPU, {wall:.2f} s by the clock")


def _new_journal(context: BenchmarkContext) -> Journal:
    library = LibraryStore(context.scratch / "library.sqlite")
    return Journal(zone="UTC", core=JournalContext(library, lambda: context.model))


def _rows(context: BenchmarkContext, name: str) -> list[dict[str, str]]:
    text = (context.data / name / "manifest.csv").read_text("utf-8")
    return list(csv.DictReader(text.splitlines()))


def _at(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc)
