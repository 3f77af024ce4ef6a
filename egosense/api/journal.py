"""The journal from Python. The commands are these calls, printed."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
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
from egosense.journal import answers, backtest, diary, review, search
from egosense.journal.adding import Added, add_recordings
from egosense.journal.backtest import Backtest
from egosense.journal.context import JournalContext, JournalStatus
from egosense.journal.records import MOMENT_ID, Entry, Moment
from egosense.journal.review import Recurring
from egosense.journal.settings import parse_bytes
from egosense.journal.times import When, period_between
from egosense.library.records import Kind, check_label
from egosense.library.store import LibraryStore
from egosense.library.teaching import Feedback
from egosense.runtime.embedding.model import Model
from egosense.sensors.names import SENSORS
from egosense.sensors.opening import open_source
from egosense.sensors.options import SourceOptions

Moments = Sequence[Moment | Entry | str] | str | Moment | Entry


class Journal:
    """`since`, `until` and `at` take a date, a datetime or text. The model loads when needed."""

    def __init__(self, *, bundle: AnyPath | None = None, backend: str = "auto") -> None:
        self._stack = ExitStack()
        self.core = JournalContext(
            LibraryStore(),
            lambda: self._stack.enter_context(Model(choose_bundle(path_of(bundle)), backend)),
        )

    def switch(
        self, *, on: bool, pictures: bool | None = None, limit_bytes: int | str | None = None
    ) -> None:
        """Whether `egosense run` keeps a journal. A run that is going on follows at once."""
        limit = parse_bytes(limit_bytes) if isinstance(limit_bytes, str) else limit_bytes
        self.core.switch(
            on=converted(on, bool, "on"),
            pictures=None if pictures is None else converted(pictures, bool, "pictures"),
            limit=None if limit is None else int(limit),
        )

    def status(self) -> JournalStatus:
        return self.core.status()

    def add(
        self,
        *sources: AnyPath,
        at: When = None,
        activities: Texts | None = None,
        reading: SourceOptions = DEFAULT_READING,
    ) -> list[Added]:
        """A source that cannot be read has the outcome "failed", and the others are still added."""
        return list(self.adding(*sources, at=at, activities=activities, reading=reading))

    def adding(
        self,
        *sources: AnyPath,
        at: When = None,
        activities: Texts | None = None,
        reading: SourceOptions = DEFAULT_READING,
    ) -> Iterator[Added]:
        """As `add`, a source at a time."""
        given = list(map(str, sources))
        return add_recordings(self.core, given, at=at, reading=reading, names=names_of(activities))

    def forget(self, since: When = None, until: When = None) -> str:
        """With no dates, everything."""
        return self.core.forget(period_between(since, until))

    def diary(self, since: When = None, until: When = None) -> list[Entry]:
        return diary.diary(self.core, period_between(since, until))

    def recognise_again(
        self, since: When = None, until: When = None, *, activities: Texts | None = None
    ) -> None:
        """Work the diary out again from the stored features, with what was taught since."""
        diary.recognise_again(self.core, period_between(since, until), names_of(activities))

    def export(self, entries: Sequence[Entry], path: AnyPath, *, force: bool = False) -> None:
        """As .csv, .ics or .html."""
        from egosense.journal.export import export

        export(entries, Path(path).expanduser(), force=force)

    def search(
        self, words: str, *, top: int = 10, since: When = None, until: When = None
    ) -> list[Moment]:
        top, period = converted(top, int, "top"), period_between(since, until)
        return search.search(self.core, words, top=top, period=period)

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
        is_id = MOMENT_ID.fullmatch(text) and not Path(text).exists()
        return search.search_like(
            self.core,
            text if is_id else open_source(text, reading),
            start=seconds_of(start),
            end=seconds_of(end),
            sensors=sensors_of(sensors),
            top=converted(top, int, "top"),
            period=period_between(since, until),
        )

    def review(
        self, activity: str, *, top: int = 5, since: When = None, until: When = None
    ) -> list[Moment]:
        top, period = converted(top, int, "top"), period_between(since, until)
        return review.review(self.core, activity, top=top, period=period)

    def recurring(self, *, top: int = 5, since: When = None, until: When = None) -> list[Recurring]:
        top, period = converted(top, int, "top"), period_between(since, until)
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
            period_between(since, until),
            kind=kind,
            sensors=sensors_of(sensors),
            use_words=use_words,
            track=track,
        )

    def backtest(self, activity: str, since: When = None, until: When = None) -> Backtest:
        return backtest.backtest(self.core, activity, period_between(since, until))

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _ids(moments: Moments) -> list[str]:
    many = [moments] if isinstance(moments, str | Moment | Entry) else moments
    return [each if isinstance(each, str) else each.id for each in many]
