"""All that can be done with the journal. The commands and the HTTP routes make these calls."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import tzinfo
from pathlib import Path
from typing import TypeVar

from msgspec import structs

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
from egosense.errors import InputError, NotFound
from egosense.journal import (
    answers,
    backtest,
    diary,
    editing,
    export,
    forgetting,
    glimpses,
    review,
    search,
    spans,
)
from egosense.journal.adding import Added, add_recordings, hear_again
from egosense.journal.backtest import Backtest
from egosense.journal.context import JournalContext
from egosense.journal.days import cut_at_midnight, whole_days
from egosense.journal.editing import Correction, Edit, Edited
from egosense.journal.episodes import Episode, episodes
from egosense.journal.forgetting import Loss
from egosense.journal.records import ALWAYS, MOMENT_ID, Entry, Moment, Period, place_of
from egosense.journal.review import Recurring
from egosense.journal.reworking import Rework, recognise_again
from egosense.journal.search import Tally
from egosense.journal.settings import checked_limit, switch
from egosense.journal.status import JournalStatus, status_of
from egosense.journal.times import When, parse_instant, parse_start, period_between, zone_of
from egosense.journal.totals import Day, Revision, totals
from egosense.library.records import Kind, check_label
from egosense.library.store import LibraryStore
from egosense.library.teaching import Feedback
from egosense.runtime.embedding.model import Model
from egosense.runtime.windows.schedule import Span
from egosense.sensors.names import SENSORS
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions

log = logging.getLogger(__name__)

Moments = Sequence[Moment | Entry | str] | str | Moment | Entry
Confirm = Callable[[Loss], object]
Reply = TypeVar("Reply", Edited, answers.Answered)
ISO_DATE = re.compile(r"\d{4}-")


class MomentId(str):
    """Text that is taken as a moment's id, and never as the name of a file."""


def _warn(loss: Loss) -> None:
    log.warning("%s", loss.message)


class Journal:
    """`since`, `until` and `at` take a date, a datetime or text. The model loads when needed.

    `zone` is where days begin and where a time with no offset is, by default on this machine.
    After a correction, its days are worked out again with `activities`, by default all.
    """

    def __init__(
        self,
        *,
        bundle: AnyPath | None = None,
        backend: str = "auto",
        zone: str | tzinfo | None = None,
        activities: Texts | None = None,
        core: JournalContext | None = None,
    ) -> None:
        """`core` is a running service's, which has its model loaded."""
        self._stack = ExitStack()
        self.zone, self.activities = zone_of(zone), names_of(activities)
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
        return status_of(self.core)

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

    def add_yamnet(self, copy: AnyPath | None = None) -> str:
        """Download it, or take it from a copy, and let it hear the recordings that are here."""
        from egosense.runtime.sounds.install import add_yamnet

        add_yamnet(path_of(copy))
        if not (model := self.core.model).sound_classes:
            self.core.model = self._stack.enter_context(Model(model.bundle))
        return hear_again(self.core, self.activities)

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
        return self._episodes(self._period(since, until))

    def totals(self, since: When = None, until: When = None) -> list[Day]:
        """One for each day on which something was recorded."""
        period = self._period(since, until)
        return totals(self.core.store, diary.diary(self.core, period), period, self.zone)

    def recognise_again(
        self,
        since: When = None,
        until: When = None,
        *,
        activities: Texts | None = None,
        keep_others: bool = False,
    ) -> Revision:
        """Work the diary out again from the stored features, with what was taught since.

        With `activities` or `keep_others`, the entries of those not in force stay as they are.
        """
        names, period = names_of(activities), self._period(since, until)
        return recognise_again(self.core, period, names, keep_others=keep_others or bool(names))

    def edit(
        self,
        name: str | None = None,
        since: When = None,
        until: When = None,
        *,
        episode: Episode | When = None,
        track: str | None = None,
    ) -> Edited:
        """Make a span one episode, with a name or without, whether or not it was recorded.

        Or change an `episode`, given as itself, its id or a time in it. What is left out stays.
        """
        if episode is not None:
            found = self._episode(episode)
            start, end = (
                old if new is None else parse_instant(new, self.zone, beside=found.period.since)
                for old, new in zip(found.period, (since, until), strict=True)
            )
            period = editing.checked(self.core, Period(start, end))
            return self._store(
                editing.changing(self.core, found, name, period, track, self.zone), track
            )
        if since is None or until is None:
            raise InputError("Give both ends of a span, --from and --to, or else an --episode.")
        period = editing.checked(self.core, self._period(since, until))
        if name is None:
            return self._store(editing.joining(self._episodes(period), self.zone))
        return self._store(editing.naming(name, period, self.zone), track)

    def split(self, at: When) -> Edited:
        """End an episode at this time, and begin another."""
        time = parse_instant(at or "", self.zone)
        return self._store(editing.splitting(self._episode_at(time), time, self.zone))

    def corrections(self, since: When = None, until: When = None) -> list[Correction]:
        """The edits, answers and lessons that bear on the period. `undo` takes any back."""
        return editing.corrections(self.core, self._period(since, until))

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
        return review.recurring(self.core, top=top, period=period, zone=self.zone)

    def answer(
        self,
        activity: str | None,
        *,
        yes: Moments = (),
        no: Moments = (),
        really: str | None = None,
        again: bool = True,
    ) -> answers.Answered:
        """A yes to a new name makes that activity, and to None is background.

        Their days are then worked out again, unless `again` is false.
        """
        places = map(place_of, [*_ids(yes), *_ids(no)])
        rework = self._rework([span for place in places if (span := self.core.period_of(place))])
        answered = answers.answer(self.core, activity, yes=_ids(yes), no=_ids(no), really=really)
        return _with(answered, rework.finish()) if converted(again, bool, "again") else answered

    def undo(self, change: answers.Answered | Edited | Correction | int) -> Revision:
        """Take back any of the library's changes, and work the days that it was about out again."""
        number = converted(getattr(change, "change", change), int, "A change")
        rework = self._rework([])
        # A damaged journal must not keep the library from being put right.
        with suppress(InputError):
            rework = self._rework(editing.spans_by_change(self.core, ALWAYS).get(number, []))
        self.core.library.undo(number)
        return rework.finish()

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
        """Label a span of the journal. Each recording in it gives an example.

        Its days are then worked out again, and what changed is logged.
        """
        check_label(name, kind)
        if since is None or until is None:
            raise InputError("Give both ends of the span: --from and --to.")
        period = self._period(since, until)
        rework = self._rework([block.period for block in self.core.store.blocks(period)])
        feedback = answers.teach_period(
            self.core,
            name,
            period,
            kind=kind,
            sensors=sensors_of(sensors),
            use_words=use_words,
            track=track,
        )
        log.info("%s", rework.finish().after(""))
        return feedback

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

    def _episodes(self, period: Period) -> list[Episode]:
        return episodes(self.core, period, self.zone)

    def _episode(self, given: Episode | When) -> Episode:
        text = given.id if isinstance(given, Episode) else given
        if not (isinstance(text, str) and MOMENT_ID.fullmatch(text) and not ISO_DATE.match(text)):
            return self._episode_at(parse_instant(text or "", self.zone))
        found = self._episode_at(editing.time_of(self.core, text))
        # One that is still being recorded has grown since.
        if found.id.rpartition("-")[0] != text.rpartition("-")[0]:
            raise NotFound("That episode has changed since it was shown. Look at the day again.")
        return found

    def _episode_at(self, time: float) -> Episode:
        for episode in self._episodes(whole_days(Period(time, time + 0.01), self.zone)):
            if episode.period.since <= time < episode.period.until:
                return episode
        raise NotFound("There is no episode at that time. `egosense diary --episodes` lists them.")

    def _store(self, edit: Edit, track: str | None = None) -> Edited:
        rework = self._rework(edit.spans)
        edited = editing.store(self.core, edit, track)
        return (
            _with(edited, rework.finish()) if any(claim.name for claim in edit.claims) else edited
        )

    def _rework(self, touched: Sequence[Span]) -> Rework:
        days = spans.union(whole_days(Period(*span), self.zone) for span in touched)
        return Rework(self.core, [Period(*span) for span in days], self.activities)


def _with(reply: Reply, revision: Revision) -> Reply:
    return structs.replace(reply, message=revision.after(reply.message), changes=revision.changes)


def _ids(moments: Moments) -> list[str]:
    many = [moments] if isinstance(moments, str | Moment | Entry) else moments
    return [each if isinstance(each, str) else each.id for each in many]
