"""All that can be done with the journal. The commands and the HTTP routes make these calls."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import tzinfo
from pathlib import Path

from egosense.api.arguments import (
    DEFAULT_READING,
    AnyPath,
    Duration,
    Texts,
    converted,
    names_of,
    path_of,
    seconds_of,
    sensors_of,
)
from egosense.api.bundles import choose_bundle
from egosense.errors import InputError
from egosense.journal import answers, backtest, diary, export, forgetting, glimpses, review, search
from egosense.journal.adding import Added, add_recordings
from egosense.journal.backtest import Backtest
from egosense.journal.context import JournalContext
from egosense.journal.days import cut_at_midnight, whole_days
from egosense.journal.decoding import rewrite_diary
from egosense.journal.episodes import Episode, episodes
from egosense.journal.forgetting import Loss
from egosense.journal.records import MOMENT_ID, Entry, Moment, Period, place_of
from egosense.journal.review import Recurring
from egosense.journal.search import Tally
from egosense.journal.settings import checked_limit, switch
from egosense.journal.status import JournalStatus, status_of
from egosense.journal.times import When, parse_start, period_between, zone_of
from egosense.journal.totals import Day, Revision, revision, totals
from egosense.library.catalog import Catalog
from egosense.library.records import Kind, check_label
from egosense.library.store import LibraryStore
from egosense.library.teaching import Feedback
from egosense.runtime.embedding.model import Model
from egosense.sensors.names import SENSORS
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions

log = logging.getLogger(__name__)

Moments = Sequence[Moment | Entry | str] | str | Moment | Entry
Confirm = Callable[[Loss], object]


class MomentId(str):
    """Text that is taken as a moment's id, and never as the name of a file."""


def _warn(loss: Loss) -> None:
    log.warning("%s", loss.message)


class Journal:
    """`since`, `until` and `at` take a date, a datetime or text. The model loads when needed.

    `zone` is where days begin and where a time with no offset is, by default on this machine.
    """

    def __init__(
        self,
        *,
        bundle: AnyPath | None = None,
        backend: str = "auto",
        zone: str | tzinfo | None = None,
        core: JournalContext | None = None,
    ) -> None:
        """`core` is a running service's, which has its model loaded."""
        self._stack = ExitStack()
        self.zone = zone_of(zone)
        self.core = core or JournalContext(
            LibraryStore(),
            lambda: self._stack.enter_context(Model(choose_bundle(path_of(bundle)), backend)),
        )

    def switch(
        self,
        *,
        on: bool,
        pictures: bool | None = None,
        limit_bytes: int | str | None = None,
        confirm: Confirm = _warn,
    ) -> None:
        """Whether `egosense run` keeps a journal. A run that is going on follows at once.

        `confirm` first gets what a lower limit would remove, and may raise to prevent that.
        """
        on = converted(on, bool, "on")
        pictures = None if pictures is None else converted(pictures, bool, "pictures")
        limit = None if limit_bytes is None else checked_limit(limit_bytes)
        if limit and (loss := self.loss(limit_bytes=limit)):
            confirm(loss)
        switch(self.core.folder, on=on, pictures=pictures, limit=limit)
        if limit:
            self.core.store.trim(limit)

    def status(self) -> JournalStatus:
        return status_of(self.core.store)

    def add(
        self,
        *sources: AnyPath,
        at: When = None,
        activities: Texts | None = None,
        reading: SourceOptions = DEFAULT_READING,
        restore: bool = False,
        within: AnyPath | None = None,
    ) -> list[Added]:
        """A source that cannot be read has the outcome "failed", and the others are still added.

        What was forgotten of them is left out, unless `restore` is set. They are shown by their
        paths `within` that folder, if one is given.
        """
        return list(
            self.adding(
                *sources,
                at=at,
                activities=activities,
                reading=reading,
                restore=restore,
                within=within,
            )
        )

    def adding(
        self,
        *sources: AnyPath,
        at: When = None,
        activities: Texts | None = None,
        reading: SourceOptions = DEFAULT_READING,
        restore: bool = False,
        within: AnyPath | None = None,
    ) -> Iterator[Added]:
        """As `add`, a source at a time."""
        return add_recordings(
            self.core,
            list(map(str, sources)),
            began=parse_start(at, self.zone),
            reading=reading,
            names=names_of(activities),
            restore=converted(restore, bool, "restore"),
            within=path_of(within),
        )

    def loss(
        self, since: When = None, until: When = None, *, limit_bytes: int | str | None = None
    ) -> Loss | None:
        """What `forget` would remove with these dates, or `switch` with this limit."""
        if limit_bytes is None:
            return forgetting.loss_of_period(self.core, self._period(since, until), self.zone)
        return forgetting.loss_at_limit(self.core.store, checked_limit(limit_bytes), self.zone)

    def forget(self, since: When = None, until: When = None, *, confirm: Confirm = _warn) -> str:
        """With no dates, everything. `confirm` first gets the loss, and may raise to prevent it."""
        period = self._period(since, until)
        if loss := forgetting.loss_of_period(self.core, period, self.zone):
            confirm(loss)
        return forgetting.forget(self.core, period)

    def diary(
        self,
        since: When = None,
        until: When = None,
        *,
        track: str | None = None,
        activities: Texts | None = None,
    ) -> list[Entry]:
        """Of every track, unless narrowed. An entry that runs past midnight is one for each day."""
        entries = diary.diary(self.core, self._period(since, until))
        return cut_at_midnight(diary.narrowed(entries, track, names_of(activities)), self.zone)

    def episodes(self, since: When = None, until: When = None) -> list[Episode]:
        """A few for each day, which together cover all that was recorded."""
        days = whole_days(period := self._period(since, until), self.zone)
        return episodes(self.core, diary.diary(self.core, days), days, period, self.zone)

    def totals(self, since: When = None, until: When = None) -> list[Day]:
        """One for each day on which something was recorded."""
        period = self._period(since, until)
        return totals(self.core.store, diary.diary(self.core, period), period, self.zone)

    def recognise_again(
        self, since: When = None, until: When = None, *, activities: Texts | None = None
    ) -> Revision:
        """Work the diary out again from the stored features, with what was taught since.

        With `activities`, the entries of all others stay as they are.
        """
        catalog = Catalog(self.core.model, self.core.library, names_of(activities))
        period, is_narrowed = self._period(since, until), activities is not None
        before = diary.diary(self.core, period)
        rewrite_diary(self.core.store, catalog, period, keep_others=is_narrowed)
        return revision(before, diary.diary(self.core, period))

    def export(self, entries: Sequence[Entry], path: AnyPath, *, force: bool = False) -> None:
        """As .csv, .ics or .html."""
        export.export(entries, Path(path).expanduser(), zone=self.zone, force=force)

    def rendered(self, entries: Sequence[Entry], suffix: str) -> tuple[str, str]:
        """What `export` writes for "csv", "ics" or "html", and its media type."""
        render, media_type = export.FORMATS[suffix]
        return render(entries, self.zone), media_type

    def search(
        self, words: str, *, top: int = 10, since: When = None, until: When = None
    ) -> list[Moment]:
        """Matches come first. A date in the words, such as "on Thursday", narrows the period."""
        top, period = converted(top, int, "top"), self._period(since, until)
        with forgetting.noting_searched_words(self.core.folder):
            return search.search(self.core, words, top=top, period=period, zone=self.zone)

    def tally(self, words: str, since: When = None, until: When = None) -> Tally | None:
        """How often, how long and when last, if a search's words name one of the diary's."""
        return search.tally(self.core, words, self._period(since, until), self.zone)

    def search_like(
        self,
        like: Moment | Entry | AnyPath,
        *,
        start: Duration | None = None,
        end: Duration | None = None,
        sensors: Texts = SENSORS,
        top: int = 10,
        since: When = None,
        until: When = None,
        reading: SourceOptions = DEFAULT_READING,
    ) -> list[Moment]:
        """Like a moment, an entry, the id of either, or a span of a file."""
        text = like.id if isinstance(like, Moment | Entry) else str(like)
        is_id = isinstance(like, Moment | Entry | MomentId) or (
            MOMENT_ID.fullmatch(text) and not Path(text).exists()
        )
        return search.search_like(
            self.core,
            text if is_id else open_source(text, reading),
            start=seconds_of(start),
            end=seconds_of(end),
            sensors=sensors_of(sensors),
            top=converted(top, int, "top"),
            period=self._period(since, until),
        )

    def review(
        self, activity: str, *, top: int = 5, since: When = None, until: When = None
    ) -> list[Moment]:
        top, period = converted(top, int, "top"), self._period(since, until)
        return review.review(self.core, activity, top=top, period=period)

    def recurring(self, *, top: int = 5, since: When = None, until: When = None) -> list[Recurring]:
        top, period = converted(top, int, "top"), self._period(since, until)
        return review.recurring(self.core, top=top, period=period)

    def answer(
        self,
        activity: str | None,
        *,
        yes: Moments = (),
        no: Moments = (),
        really: str | None = None,
    ) -> answers.Answered:
        """A yes to a new name makes that activity, and to None is background."""
        return answers.answer(self.core, activity, yes=_ids(yes), no=_ids(no), really=really)

    def undo(self, answered: answers.Answered) -> None:
        self.core.library.undo(answered.change)

    def teach(
        self,
        name: str | None,
        since: When,
        until: When,
        *,
        kind: Kind = "example",
        sensors: Texts = SENSORS,
        use_words: bool = True,
        track: str | None = None,
    ) -> list[Feedback]:
        """Label a span of the journal. Each recording in it gives an example."""
        check_label(name, kind)
        if since is None or until is None:
            raise InputError("Give both ends of the span: --from and --to.")
        return answers.teach_period(
            self.core,
            name,
            self._period(since, until),
            kind=kind,
            sensors=sensors_of(sensors),
            use_words=use_words,
            track=track,
        )

    def backtest(self, activity: str, since: When = None, until: When = None) -> Backtest:
        return backtest.backtest(self.core, activity, self._period(since, until))

    def glimpse(self, moment: Moment | Entry | str) -> glimpses.Glimpse:
        """A moment's loudness and motion, and whether it has pictures and sound."""
        return glimpses.glimpse(self.core, place_of(*_ids(moment)))

    def pictures(self, moment: Moment | Entry | str) -> bytes:
        """One JPEG, of a few pictures side by side."""
        return glimpses.pictures(self.core, place_of(*_ids(moment)))

    def sound(self, moment: Moment | Entry | str) -> bytes:
        """A WAV file."""
        return glimpses.sound(self.core, place_of(*_ids(moment)))

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _period(self, since: When, until: When) -> Period:
        return period_between(since, until, self.zone)


def _ids(moments: Moments) -> list[str]:
    many = [moments] if isinstance(moments, str | Moment | Entry) else moments
    return [each if isinstance(each, str) else each.id for each in many]
