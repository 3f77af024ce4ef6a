"""Working days out again from their stored features, and saying what that changed."""

from collections.abc import Iterable, Sequence

from egosense.journal import tables
from egosense.journal.context import JournalContext
from egosense.journal.decoding import rewrite_diary
from egosense.journal.diary import diary
from egosense.journal.records import ALWAYS, Entry, Period
from egosense.journal.totals import Revision, revision
from egosense.library.activities import builtins
from egosense.library.catalog import Catalog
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
        self._examples = set(journal.library.examples())

    def finish(self) -> Revision:
        journal, own = self._journal, self._own_names()
        # The names that the change took back, unless they are in force without it.
        in_force = builtins().keys() & map(name_key, self._only or builtins())
        gone = {k: n for k, n in self._own.items() if k not in own and name_key(n) not in in_force}
        with journal.reworking:
            for key, name in gone.items() if self._days else ():
                # Any day may have been worked out with it. A built-in one was there before, too.
                for period in self._days if name_key(name) in builtins() else [ALWAYS]:
                    with journal.store.database.writing() as db:
                        tables.cut_events(db, period, None, [key])
            days = [day for day in self._days if any(b.encoders for b in journal.store.blocks(day))]
            if days:
                catalog = Catalog(journal.model, journal.library, self._names(gone.values()))
                brief = self._bears_on_a_brief_activity(catalog)
                for day in days:
                    rewrite_diary(journal.store, catalog, day, brief=brief)
            return revision(self._before, self._entries())

    def _bears_on_a_brief_activity(self, catalog: Catalog) -> bool:
        """Those cost far more to decode, so a lesson about a lasting one leaves their events."""
        brief = {None, *(each.id for each in catalog.scorer.activities if each.brief_seconds)}
        changed = self._examples.symmetric_difference(self._journal.library.examples())
        return any(each.activity_id in brief or each.label_set for each in changed)

    def _names(self, gone: Iterable[str]) -> list[str] | None:
        """Those that were asked for, and those that were taught from the journal."""
        if self._only is None:
            return None
        library, left_out = self._journal.library, set(map(name_key, gone))
        taught = {each.activity_id for each in library.examples(with_hidden=True) if each.place}
        names = [a.name for a in library.activities() if a.id in taught and a.rules.enabled]
        return [name for name in (*self._only, *names) if name_key(name) not in left_out]

    def _own_names(self) -> dict[str, str]:
        return {each.id: each.name for each in self._journal.library.activities() if each.defined}

    def _entries(self) -> list[Entry]:
        return [entry for day in self._days for entry in diary(self._journal, day)]
