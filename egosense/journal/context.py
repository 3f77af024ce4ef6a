"""One home's journal and library, with the model that reads them once it is needed."""

import threading
from collections.abc import Callable
from functools import cached_property

from egosense.errors import NotFound
from egosense.journal.records import Answer, Period
from egosense.journal.store import JournalStore
from egosense.library.activities import list_activities
from egosense.library.catalog import Catalog
from egosense.library.records import Place, clean_text
from egosense.library.store import LibraryStore
from egosense.runtime.embedding.model import Model
from egosense.text import name_key


class JournalContext:
    """What the diary, search, review and backtest work on. `egosense.Journal` wraps it."""

    def __init__(self, library: LibraryStore, load_model: Callable[[], Model]) -> None:
        self.library = library
        self.folder = library.database.path.parent
        self.store = JournalStore(self.folder)
        self._load_model = load_model
        # So that a day is never left as an earlier library had it.
        self.reworking = threading.Lock()

    @cached_property
    def model(self) -> Model:
        return self._load_model()

    def catalog(self, name: str) -> Catalog:
        """With this activity alone, even if it is disabled."""
        return Catalog(self.model, self.library, [self.known_name(name)])

    def known_name(self, name: str) -> str:
        """As the library, the diary or the bundle spells it."""
        key = name_key(clean_text(name))
        names = [activity.name for activity in self.library.activities()]
        names += self.activity_names().values()
        if key not in map(name_key, names):
            sounds = self.model.sound_classes
            listed = list_activities(self.model.bundle, self.library, sound_classes=sounds)
            names = [activity.name for activity in listed]
        if found := next((each for each in names if name_key(each) == key), None):
            return found
        raise NotFound(f"There is no activity {name!r}. Teach it first, or search for it in words.")

    def activity_names(self) -> dict[str, str]:
        """By id. An activity that was removed keeps the name that it had."""
        own = {activity.id: activity.name for activity in self.library.activities()}
        return self.store.activity_names() | own

    def period_of(self, place: Place) -> Period | None:
        """By the clock. None if the journal no longer has it."""
        for block in self.store.blocks_at(place):
            return Period(block.zero + place.start, block.zero + place.end)
        return None

    def answers(self, *, with_hidden: bool = False) -> list[Answer]:
        """With the examples that were taught from a file which the journal has too."""
        files = {
            (each.path, size): each
            for each in self.store.recordings().values()
            for size in (*each.earlier_sizes, each.size)
        }
        answers = []
        for example in self.library.examples(with_hidden=with_hidden):
            place, origin = example.place, example.origin
            if not place and origin and (file := files.get((origin.path, origin.size))):
                start, end = origin.start or 0.0, origin.end or file.offset + file.seconds
                place = Place(file.id, start - file.offset, end - file.offset)
            if place:
                answers.append(Answer(place, example))
        return answers
