"""The demo's plot. It scripts what the wearer does, and nothing of what is recognised."""

import logging
import math
import secrets
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from egosense.cli.demo.wearer import CAT, COFFEE, READING, RIDING, WALKING, Scene, perform
from egosense.journal.answers import answer
from egosense.journal.context import JournalContext
from egosense.journal.decoding import rewrite_diary
from egosense.journal.diary import diary
from egosense.journal.records import ALWAYS, Period
from egosense.journal.search import search
from egosense.journal.settings import switch
from egosense.journal.writer import LiveJournalWriter
from egosense.library.activities import builtins
from egosense.library.catalog import Catalog
from egosense.library.records import Take
from egosense.library.store import LibraryStore
from egosense.library.teaching import teach
from egosense.reports.listing import Line, listing
from egosense.runtime.embedding.model import Model
from egosense.runtime.recognizer import RecognizerOptions
from egosense.runtime.tracks import BODY, PLACE
from egosense.runtime.windows.schedule import covering_spans
from egosense.runtime.windows.stream import WindowStream, encode_chunks
from egosense.sensors.bus.paced import PacedFeed
from egosense.sensors.chunks import Chunk
from egosense.sensors.files.tracks import Switch
from egosense.sensors.names import SENSORS
from egosense.service.loop import RunPlan
from egosense.service.outputs.status import ActivitySummary, Status
from egosense.service.session import Session
from egosense.wording import clock

logger = logging.getLogger(__name__)

SOURCE_NAME = "simulated wearer"
TAUGHT = (COFFEE, RIDING, WALKING)
TAKE_SECONDS = 8
# Each scene with its seconds. Reading is known by words alone, and the cat not at all.
PLOT = ((COFFEE, 6), (READING, 8), (CAT, 8), (RIDING, 10), (WALKING, 13))
ROUND_SECONDS = sum(seconds for _, seconds in PLOT)
CAMERA_OFF, CAMERA_ON = 28, 40
CAT_QUESTION = "When did I see a cat?"
# Enough for an open page to draw the day, which then stays on it.
SHOWN_SECONDS = 10.0


def play(session: Session, model: Model, *, rounds: int, speed: float) -> None:
    with tempfile.TemporaryDirectory(prefix="egosense-demo-") as folder:
        library = LibraryStore(Path(folder) / "library.sqlite")
        names = [scene.activity for scene in (READING, *TAUGHT)]
        logger.info(
            "This is a simulated wearer: photos, with synthesised sound and motion. The models, "
            "and all that they say, are real. Your own library and journal are not touched."
        )
        catalog = Catalog(model, library, names)
        library.add(READING.activity)
        logger.info("Named %r in words, with no example.", READING.activity)
        teach_once_each(catalog)
        end = rounds * ROUND_SECONDS
        toggles = tuple(
            Switch("video", on, start + at)
            for start in range(0, end, ROUND_SECONDS)
            for at, on in ((CAMERA_OFF, False), (CAMERA_ON, True))
        )
        switch(Path(folder), on=True, pictures=True)
        began, run_id = time.time(), secrets.token_hex(5)
        writer = LiveJournalWriter(Path(folder), catalog, run_id, lambda: began, learn=False)
        plan = RunPlan(
            kind="demo",
            name=SOURCE_NAME,
            options=RecognizerOptions(run_id=run_id, listener=writer),
            speed=speed,
            end=end,
            toggles=toggles,
        )
        with closing(PacedFeed(_wear(rounds), sensors=SENSORS, duration=end, speed=speed)) as feed:
            session.serve(catalog, feed, plan, _Narrator(rounds, writer))
        if session.is_stopped:
            return
        names += [name for name, item in builtins().items() if item.track in (BODY, PLACE)]
        journal = JournalContext(library, lambda: model)
        rewrite_diary(journal.store, Catalog(model, library, names), ALWAYS)
        look_back(journal, Period(began, began + ROUND_SECONDS), names)
        if session.has_open_page:
            show_the_day(session, Catalog(model, library, [*names, CAT.activity]))


def show_the_day(session: Session, catalog: Catalog) -> None:
    """Someone at a terminal can go on to edit it. A script is not left waiting."""
    is_attended = sys.stdin.isatty() and sys.stdout.isatty()
    logger.info("\nThe dashboard now shows this as a day.%s", " Ctrl-C ends it." * is_attended)
    session.browse(catalog, source=SOURCE_NAME, seconds=math.inf if is_attended else SHOWN_SECONDS)


def look_back(journal: JournalContext, period: Period, names: Sequence[str]) -> None:
    """The diary has nothing for the cat, until a search finds it and one answer names it."""

    def show_diary(title: str) -> None:
        entries = diary(journal, period)
        lines = listing(
            [Line(clock(e.start), e.activity, e.end - e.start, track=e.track) for e in entries]
        )
        logger.info("\n%s\n%s", title, "\n".join(lines))

    show_diary("The diary of this demo, from a journal that is deleted when it ends:")
    if not (found := search(journal, CAT_QUESTION, top=1, period=period)):
        return
    span = f"{clock(found[0].start)} to {clock(found[0].end)}"
    logger.info("\nIt says nothing of the cat. A search for %r finds %s.", CAT_QUESTION, span)
    # Its message may advise a command, which would change the user's library and not the demo's.
    answer(journal, CAT.activity, yes=[found[0].id])
    logger.info("One answer corrects that. That moment is now an example of %r.", CAT.activity)
    rewrite_diary(
        journal.store, Catalog(journal.model, journal.library, [*names, CAT.activity]), period
    )
    show_diary("The diary, worked out again from the stored features:")


def teach_once_each(catalog: Catalog) -> None:
    spans = covering_spans(0, TAKE_SECONDS, seconds=5, hop_seconds=2.5)
    for seed, scene in enumerate(TAUGHT):
        chunks = perform(scene, start=0, seconds=TAKE_SECONDS, seed=seed)
        windows = encode_chunks(WindowStream(catalog.model.encoders), chunks, spans)
        teach(catalog, scene.activity, Take(list(windows)))
        logger.info("Taught %r with one example of %g s.", scene.activity, TAKE_SECONDS)


def _takes(rounds: int) -> Iterator[tuple[int, Scene, int]]:
    """Each scene between its start and its length."""
    start = 0
    for scene, seconds in PLOT * rounds:
        yield start, scene, seconds
        start += seconds


def _wear(rounds: int) -> Iterator[Chunk]:
    # The seeds go on from the taught takes', so that every take here is a new one.
    for seed, (start, scene, seconds) in enumerate(_takes(rounds), start=len(TAUGHT)):
        yield from perform(scene, start=start, seconds=seconds, seed=seed)


class _Narrator:
    """Says what the wearer is really doing, to hold against what is recognised."""

    def __init__(self, rounds: int, writer: LiveJournalWriter) -> None:
        self._writer = writer
        self._coming = deque(_takes(rounds))

    def show(self, status: Status, activities: Sequence[ActivitySummary]) -> None:
        while self._coming and self._coming[0][0] <= status.now:
            _, scene, _ = self._coming.popleft()
            # Switching the camera off drops the pictures that are not yet stored, so store them.
            self._writer.flush()
            is_known = any(activity.name == scene.activity for activity in activities)
            aside = "" if is_known else ", which egosense has not been told of"
            logger.info("The simulated wearer is now %s%s.", scene.activity, aside)
