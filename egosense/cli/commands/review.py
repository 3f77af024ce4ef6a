"""`search`, `review` and `backtest`: find moments in the journal, and learn from them."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import options
from egosense.cli.commands.journal import Since, Until, can_ask, explain_nothing, local_time, opened
from egosense.cli.option_groups import group, with_groups
from egosense.cli.printing import print_records
from egosense.cli.selection import selected_activities
from egosense.errors import InputError
from egosense.sensors.names import parse_sensors
from egosense.sensors.options import SourceOptions
from egosense.text import counted
from egosense.wording import clock, duration, one_line

if TYPE_CHECKING:
    from egosense.api.journal import Journal
    from egosense.journal.backtest import Backtest, Point
    from egosense.journal.records import Moment
    from egosense.journal.review import Recurring

log = logging.getLogger(__name__)
app = typer.Typer()

Top = Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="How many.")]
Ids = list[str] | None

NO_SUCH_SENSOR = (
    "Nothing there can be judged by that. Words find pictures, the built-in motions and, after "
    "`egosense models add yamnet`, sounds. --like finds what has the same sensor."
)
SHOWN_EVENTS = 20


@app.command()
@with_groups
def search(
    words: Annotated[list[str] | None, typer.Argument(metavar="[WORDS]")] = None,
    like: Annotated[
        str | None, typer.Option(metavar="SOURCE|ID", help="A file or a moment, in place of words.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    sensors: options.Sensors = None,
    top: Top = 10,
    since: Since = None,
    until: Until = None,
    json: options.Json = False,
    journal: "Journal" = group(opened),
    reading: SourceOptions = group(options.reading),
) -> None:
    """Find moments in the journal. `review NAME --yes ID` teaches one."""
    if bool(words) == (like is not None):
        raise InputError('Give either words, as in `search "opening the fridge"`, or --like.')
    if like is None and (start, end, sensors) != (None, None, None):
        raise InputError("--start, --end and --sensors go with --like. For dates: --from, --to.")
    if like is None:
        found = journal.search(" ".join(words or ()), top=top, since=since, until=until)
        if not json and (tally := journal.tally(" ".join(words or ()), since, until)):
            print(one_line(tally.message))
    else:
        found = journal.search_like(
            like,
            start=start,
            end=end,
            sensors=parse_sensors(sensors),
            top=top,
            since=since,
            until=until,
            reading=reading,
        )
    print_records(found, _result_lines(found), json=json)
    if not found:
        explain_nothing(journal, NO_SUCH_SENSOR)


@app.command()
@with_groups
def review(
    activity: Annotated[
        str | None, typer.Argument(metavar="[ACTIVITY]", help="None: what recurs with no name.")
    ] = None,
    top: Top = 5,
    yes: Annotated[
        Ids, typer.Option(metavar="ID", help="This is the activity. With none named: background.")
    ] = None,
    no: Annotated[Ids, typer.Option(metavar="ID", help="This moment or entry is not.")] = None,
    really: Annotated[
        str | None, typer.Option(metavar="NAME", help="What those under --no really were.")
    ] = None,
    since: Since = None,
    until: Until = None,
    names: list[str] | None = group(selected_activities),
    json: options.Json = False,
    journal: "Journal" = group(opened),
) -> None:
    """Answer yes or no about the moments that would teach most. `teach --undo` takes it back."""
    journal.activities = names
    if yes or no or really is not None:
        answered = journal.answer(activity, yes=yes or (), no=no or (), really=really)
        print_records([answered], [answered.message], json=json)
    elif activity is None:
        _offer_to_name(journal, journal.recurring(top=top, since=since, until=until), json=json)
    else:
        found = journal.review(activity, top=top, since=since, until=until)
        _ask_about(journal, activity, found, json=json)


@app.command()
@with_groups
def backtest(
    activity: Annotated[str, typer.Argument(metavar="ACTIVITY")],
    since: Since = None,
    until: Until = None,
    json: options.Json = False,
    journal: "Journal" = group(opened),
) -> None:
    """Whether to trust an activity: what it misses, and what it would have fired on."""
    result = journal.backtest(activity, since, until)
    print_records([result], _backtest_lines(result), json=json)


def _result_lines(found: Sequence["Moment"]) -> Iterator[str]:
    yield from (_moment_line(moment) for moment in found if moment.match)
    if nearest := [moment for moment in found if not moment.match]:
        yield f"Nothing{' else' * found[0].match} matches. The nearest anyway:"
        yield from (f"  {_moment_line(moment)}" for moment in nearest)


def _moment_line(moment: "Moment") -> str:
    from egosense.journal.records import ADDED, LIVE

    span = f"{moment.source} {clock(moment.start)}-{clock(moment.end)}"
    where = duration(moment.end - moment.start) if moment.source in (LIVE, ADDED) else span
    return f"{moment.score:.2f}  {local_time(moment.utc)}  {where}  {moment.id}"


def _ask_about(journal: "Journal", activity: str, found: Sequence["Moment"], *, json: bool) -> None:
    if not found:
        explain_nothing(journal, f"No moment is left on which {activity!r} can be judged.")
    elif json or not can_ask():
        print_records(found, map(_moment_line, found), json=json)
        if not json:
            log.info("Answer with `egosense review %s --yes ID --no ID`.", shlex.quote(activity))
    else:
        print(f"Is this {activity!r}? y, n, what it really was, or Enter to skip.")
        print("The page that `egosense dashboard` opens shows and plays each moment.")
        for moment in found:
            said = _ask(f"{_moment_line(moment)}  ")
            if said.lower() in ("y", "yes"):
                print(journal.answer(activity, yes=[moment]).message)
            elif said:
                really = None if said.lower() in ("n", "no") else said
                print(journal.answer(activity, no=[moment], really=really).message)


def _offer_to_name(journal: "Journal", groups: Sequence["Recurring"], *, json: bool) -> None:
    for each in groups:
        title = f"This happened {each.times} times, for {duration(each.seconds)} in all:"
        print_records(
            [each], [title, *(f"  {_moment_line(moment)}" for moment in each.moments)], json=json
        )
        if not json and can_ask() and (name := _ask("What is it? (Enter to skip) ")):
            print(journal.answer(name, yes=each.moments).message)
    if not groups:
        explain_nothing(journal, "Nothing recurs that has no name.")
    elif not (json or can_ask()):
        log.info("Name one with `egosense review NAME --yes ID`.")


def _backtest_lines(result: "Backtest") -> Iterator[str]:
    if result.now:
        yield from _journal_lines(result, result.now)
        yield ""
    if result.trials:
        yield f"With each example held out in turn, {result.activity!r} was named:"
        yield from (f"  {t.condition:<16} {t.named} of {t.tried}" for t in result.trials)
        yield ""
    yield result.verdict


def _journal_lines(result: "Backtest", now: "Point") -> Iterator[str]:
    name = shlex.quote(result.activity)
    yield (
        f"In {duration(result.hours * 3600)}, {result.activity!r} would have fired "
        f"{counted(now.events, 'time')}: {now.right} right, {now.false} false and "
        f"{now.unanswered} not answered."
    )
    for firing in result.events[-SHOWN_EVENTS:]:
        verdict = {True: "right", False: "false", None: "?"}[firing.right]
        yield f"  {verdict:<5}  {_moment_line(firing.moment)}"
    if len(result.events) > SHOWN_EVENTS:
        yield f"  These are the last {SHOWN_EVENTS}. --json has them all."
    yield ""
    yield "  threshold  events  right  false  unanswered  missed  false an hour  at most"
    for p in result.curve:
        counts = f"{p.events:6}  {p.right:5}  {p.false:5}  {p.unanswered:10}  {p.missed:6}"
        rates = f"{p.false_per_hour:13.2f}  {p.false_per_hour_at_most:7.2f}"
        yield f"{'>' if p == now else ' '} {p.threshold:9g}  {counts}  {rates}"
    yield ""
    yield "'At most' counts every unanswered event as false, at 95% confidence."
    yield f"Answer with `egosense review {name}`."
    yield f"Pick a threshold with `egosense activities set {name} --threshold T`."


def _ask(prompt: str) -> str:
    return input(one_line(prompt)).strip()
