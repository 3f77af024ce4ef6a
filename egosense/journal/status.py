"""Whether the journal is on, and what it holds."""

from msgspec import Struct

from egosense.journal.context import JournalContext
from egosense.journal.records import utc_text
from egosense.journal.settings import read_settings
from egosense.journal.spans import seconds_in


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


def status_of(journal: JournalContext) -> JournalStatus:
    store = journal.store
    settings, blocks = read_settings(store.path.parent), store.blocks()
    times = [time for block in blocks for time in block.period]
    times += [t for c in journal.library.claims() if not c.withdraws for t in (c.since, c.until)]
    return JournalStatus(
        on=settings.on,
        pictures=settings.pictures,
        bytes=store.size(),
        limit_bytes=settings.limit_bytes,
        recordings=store.recording_count(),
        seconds=seconds_in(block.period for block in blocks if block.encoders),
        first=utc_text(min(times)) if times else None,
        last=utc_text(max(times)) if times else None,
    )
