"""One home's journal and library, with the model that reads them once it is needed."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache

from msgspec import Struct

from egosense.errors import InputError, NotFound
from egosense.journal.background import JournalBackground
from egosense.journal.records import ALWAYS, Answer, Period, utc_text
from egosense.journal.settings import read_settings, switch
from egosense.journal.store import JournalStore, forget_everything
from egosense.library.catalog import Catalog
from egosense.library.entries import list_entries
from egosense.library.records import Place, clean_text
from egosense.library.store import LibraryStore
from egosense.runtime.embedding.model import Model
from egosense.text import counted, name_key
from egosense.wording import duration


class JournalStatus(Struct, tag="journal", frozen=True, kw_only=True):
    on: bool
    pictures: bool
    bytes: int
    limit_bytes: int
    recordings: int
    # The time that still has features, which search and review need. The diary may be longer.
    seconds: float
    first: str | None
    last: str | None


class JournalContext:
    """What the diary, search, review and backtest work on. `egosense.Journal` wraps it."""

    def __init__(self, library: LibraryStore, load_model: Callable[[], Model]) -> None:
        self.library = library
        self.folder = library.database.path.parent
        self.store = JournalStore(self.folder)
        self._load_model = load_model
        self._background = lru_cache(1)(lambda _: JournalBackground(self.model, self.folder))

    @cached_property
    def model(self) -> Model:
        return self._load_model()

    @property
    def background(self) -> JournalBackground:
        """A new sample is drawn whenever the journal has grown by a quarter."""
        return self._background(round(math.log(self.store.block_count() + 1, 1.25)))

    def catalog(self, name: str) -> Catalog:
        """With this activity alone, even if it is disabled."""
        return Catalog(self.model, self.library, [self.known_name(name)], self.background)

    def known_name(self, name: str) -> str:
        """As the library, the diary or the bundle spells it."""
        key = name_key(clean_text(name))
        names = [activity.name for activity in self.library.activities()]
        names += self.activity_names().values()
        if key not in map(name_key, names):
            sounds = self.model.yamnet.class_names if self.model.yamnet else ()
            entries = list_entries(self.model.bundle, self.library, sound_classes=sounds)
            names = [entry.activity.name for entry in entries]
        if found := next((each for each in names if name_key(each) == key), None):
            return found
        raise NotFound(f"There is no activity {name!r}. Teach it first, or search for it in words.")

    def activity_names(self) -> dict[str, str]:
        """By id. An activity that was removed keeps the name that it had."""
        own = {activity.id: activity.name for activity in self.library.activities()}
        return self.store.activity_names() | own

    def switch(self, *, on: bool, pictures: bool | None = None, limit: int | None = None) -> None:
        """A run that is going on follows within a second."""
        switch(self.folder, on=on, pictures=pictures, limit=limit)
        if limit:
            self.store.trim(limit)

    def status(self) -> JournalStatus:
        settings, blocks = read_settings(self.folder), self.store.blocks()
        times = [row.zero + at for row in blocks for at in (row.start, row.end)]
        return JournalStatus(
            on=settings.on,
            pictures=settings.pictures,
            bytes=self.store.size(),
            limit_bytes=settings.limit_bytes,
            recordings=len(self.store.recordings()),
            seconds=round(sum(block.end - block.start for block in blocks if block.encoders), 3),
            first=utc_text(min(times)) if times else None,
            last=utc_text(max(times)) if times else None,
        )

    def answers(self) -> list[Answer]:
        """With the examples that were taught from a file which the journal has too."""
        files = {(each.path, each.size): each for each in self.store.recordings().values()}
        answers = []
        for example in self.library.examples():
            place, origin = example.place, example.origin
            if not place and origin and (file := files.get((origin.path, origin.size))):
                start, end = origin.start or 0.0, origin.end or file.offset + file.seconds
                place = Place(file.id, start - file.offset, end - file.offset)
            if place:
                answers.append(Answer(place, example))
        return answers

    def forget(self, period: Period = ALWAYS) -> str:
        """Says what went, and what stays."""
        if period == ALWAYS:
            try:
                count = len(self.answers())
            except InputError:
                # A damaged journal can still be deleted.
                count = sum(bool(example.place) for example in self.library.examples())
            forget_everything(self.folder)
            message = "The journal is empty."
        else:
            blocks, before = self.store.blocks(period), self.status().seconds
            count = sum(any(b.has(place, period) for b in blocks) for place, _ in self.answers())
            self.store.forget(period)
            forgotten = duration(before - self.status().seconds)
            message = f"Forgot {forgotten}, and the diary of that span."
        if count:
            message += f" Your library keeps the {counted(count, 'example')} taught from it."
        return message
