"""Working days out again from their stored features, and saying what that changed."""

from collections.abc import Sequence

from egosense.journal import tables
from egosense.journal.context import JournalContext
from egosense.journal.decoding import rewrite_diary
from egosense.journal.diary import diary
from egosense.journal.records import ALWAYS, Entry, Period
from egosense.journal.totals import Revision, revision
from egosense.library.activities import builtins
from egosense.library.catalog import Catalog
from egosense.library.records import id_for_name
from egosense.text import name_key


def recognise_again(
    journal: JournalContext, period: Period, names: Sequence[str] | None, *, keep_others: bool
) -> Revision:
    with journal.reworking:
        catalog, before = Catalog(journal.model, journal.library, names), diary(journal, period)
        rewrite_diary(journal.store, catalog, period, keep_others=keep_others)
        return revision(before, diary(journal, period))


class Rework:
    """Begun before a correction or its undoing, and finished after it.

    Nobody asked for it, so it leaves the entries of activities that are not in force as they are.
    """

    def __init__(
        self, journal: JournalContext, days: Sequence[Period], only: Sequence[str] | None
    ) -> None:
        self._journal, self._days, self._only = journal, days, only
        self._before, self._own = self._entries(), self._own_names()

    def finish(self) -> Revision:
        journal, own = self._journal, self._own_names()
        gone = {key: name for key, name in self._own.items() if key not in own}
        with journal.reworking:
            # Any day may have been worked out with a name that is now taken back.
            if self._days and (erased := gone.keys() - map(id_for_name, builtins())):
                with journal.store.database.writing() as db:
                    tables.cut_events(db, ALWAYS, None, erased)
            days = [day for day in self._days if any(b.encoders for b in journal.store.blocks(day))]
            if days:
                catalog = Catalog(journal.model, journal.library, self._names(own, gone))
                for day in days:
                    rewrite_diary(journal.store, catalog, day)
            return revision(self._before, self._entries())

    def _names(self, own: dict[str, str], gone: dict[str, str]) -> list[str] | None:
        if self._only is None:
            return None
        left_out = set(map(name_key, gone.values())) - builtins().keys()
        new = [name for key, name in own.items() if key not in self._own]
        return [name for name in (*self._only, *new) if name_key(name) not in left_out]

    def _own_names(self) -> dict[str, str]:
        return {each.id: each.name for each in self._journal.library.activities() if each.defined}

    def _entries(self) -> list[Entry]:
        return [entry for day in self._days for entry in diary(self._journal, day)]
