"""`journal` and `diary`: keep what happened, and list it."""

import logging
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import options
from egosense.cli.option_groups import group, with_groups
from egosense.cli.printing import print_records, table
from egosense.cli.selection import selected_activities, was_typed
from egosense.errors import InputError
from egosense.sensors.options import SourceOptions
from egosense.text import counted
from egosense.wording import duration

if TYPE_CHECKING:
    from egosense.api.journal import Confirm, Journal
    from egosense.journal.editing import Edited
    from egosense.journal.forgetting import Loss

log = logging.getLogger(__name__)

app = typer.Typer()
store = typer.Typer(help="Keep what happened, for the diary, search and review.")
app.add_typer(store, name="journal", no_args_is_help=True)

Since = Annotated[
    str | None,
    typer.Option("--from", metavar="TIME", help='Such as yesterday or "2027-01-05 14:00".'),
]
Until = Annotated[str | None, typer.Option("--to", metavar="TIME", help="A day is included whole.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask before removing anything.")]


def opened(
    # Typer fills it in. It needs a default, since a group's options follow others that have one.
    context: typer.Context = None,  # type: ignore[assignment]
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = "auto",
) -> "Journal":
    from egosense.api.journal import Journal

    return context.with_resource(Journal(bundle=bundle, backend=backend))


@store.command()
def on(
    context: typer.Context,
    pictures: Annotated[
        bool | None, typer.Option(help="Keep small pictures and sounds too, to review by.")
    ] = None,
    limit: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Such as 500MB. At first, 5GB.")
    ] = None,
    yes: Yes = False,
    json: options.Json = False,
) -> None:
    """Keep events and features whenever egosense runs. It stays so after a restart."""
    opened(context).switch(on=True, pictures=pictures, limit_bytes=limit, confirm=_confirming(yes))
    status(context, json)


@store.command()
def off(context: typer.Context, json: options.Json = False) -> None:
    """Keep nothing more. What is there stays until `journal forget`."""
    from egosense.folders import home_folder
    from egosense.journal.settings import switch

    # Before the library is opened, which could fail.
    switch(home_folder(), on=False)
    status(context, json)


@store.command()
def status(context: typer.Context, json: options.Json = False) -> None:
    """Whether it is on, and what it holds."""
    found = opened(context).status()
    kept = "small pictures and sounds too" if found.pictures else "no picture or sound"
    plain = [f"journal: on (events and features; {kept})" if found.on else "journal: off"]
    if found.first and found.last:
        span = f"{local_time(found.first)} to {local_time(found.last)}"
        recordings = counted(found.recordings, "recording or run", "recordings or runs")
        plain.append(f"{duration(found.seconds)} of {recordings}, {span}")
    plain.append(f"{found.bytes / 1e6:,.1f} MB of at most {found.limit_bytes / 1e6:,.0f} MB")
    print_records([found], plain, json=json)


@store.command()
@with_groups
def add(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Recordings, or folders of them.")
    ],
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the first began. Default: what each file says."),
    ] = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Bring back what was forgotten of them.")
    ] = False,
    names: list[str] | None = group(selected_activities),
    json: options.Json = False,
    journal: "Journal" = group(opened),
    reading: SourceOptions = group(options.reading),
) -> None:
    """Add recordings, whether or not the journal is on. It resumes, and adds nothing twice."""
    failures = 0
    for each in journal.adding(*sources, at=at, activities=names, reading=reading, restore=restore):
        if each.outcome == "failed":
            log.error("error: %s", each.note)
            print_records([each], [], json=json)
            failures += 1
        else:
            span = f"{duration(each.seconds or 0)} from {local_time(each.utc or '')}"
            plain = f"{each.source}: {each.outcome}, {span}. {each.note}".strip()
            print_records([each], [plain], json=json)
    raise typer.Exit(2 if failures else 0)


@store.command()
def forget(
    context: typer.Context, since: Since = None, until: Until = None, yes: Yes = False
) -> None:
    """Remove a span's diary, features, pictures and sounds. With no dates, everything."""
    print(opened(context).forget(since, until, confirm=_confirming(yes)))


@store.command()
@with_groups
def edit(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    episode: Annotated[
        str | None, typer.Option(metavar="ID|TIME", help="Change this one. What is left out stays.")
    ] = None,
    since: Since = None,
    until: Until = None,
    track: options.Track = None,
    names: list[str] | None = group(selected_activities),
    json: options.Json = False,
    journal: "Journal" = group(opened),
) -> None:
    """Name an episode or move its ends. Or make any span one episode, to add or to join."""
    journal.activities = names
    _show_edit(journal.edit(name, since, until, episode=episode, track=track), json=json)


@store.command()
@with_groups
def split(
    at: Annotated[str, typer.Argument(metavar="TIME")],
    json: options.Json = False,
    journal: "Journal" = group(opened),
) -> None:
    """End an episode at this time, and begin another."""
    _show_edit(journal.split(at), json=json)


@store.command()
def corrections(
    context: typer.Context, since: Since = None, until: Until = None, json: options.Json = False
) -> None:
    """List the edits, answers and lessons that bear on the diary."""
    found = opened(context).corrections(since, until)
    rows = [[str(c.change), local_time(c.utc), duration(c.seconds), c.summary] for c in found]
    print_records(found, table([["number", "from", "for", "what"], *rows]), json=json)


@store.command()
@with_groups
def undo(
    number: Annotated[int, typer.Argument(metavar="NUMBER")],
    names: list[str] | None = group(selected_activities),
    json: options.Json = False,
    journal: "Journal" = group(opened),
) -> None:
    """Take back a correction, and keep those made since."""
    journal.activities = names
    revision = journal.undo(number)
    print_records([revision], [revision.after(f"Took back change {number}.")], json=json)


def _show_edit(edited: "Edited", *, json: bool) -> None:
    print_records([edited], [edited.message], json=json)
    log.info("`egosense journal undo %d` takes it back.", edited.change)


@app.command()
@with_groups
def diary(
    context: typer.Context,
    since: Since = None,
    until: Until = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", callback=options.every_file, help=".csv, .ics or .html."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Recognise it again, with what was taught since.")
    ] = False,
    episodes: Annotated[
        bool, typer.Option("--episodes", help="The day in a few parts, in place of its entries.")
    ] = False,
    totals: Annotated[
        bool, typer.Option("--totals", help="Each day's recorded time, steps and time spent.")
    ] = False,
    track: Annotated[str | None, typer.Option(help="Only this track, such as place.")] = None,
    names: list[str] | None = group(selected_activities),
    force: options.Force = False,
    json: options.Json = False,
    journal: "Journal" = group(opened),
) -> None:
    """What was done, when and for how long. With no dates, everything."""
    from egosense.journal.export import check_export, diary_lines, episode_lines, total_lines

    if episodes + totals + bool(out) > 1:
        raise InputError("Give one of --episodes, --totals and --out, which writes the entries.")
    for path in out or ():
        check_export(path, force=force)
    if again:
        log.info("%s", journal.recognise_again(since, until, activities=names).message)
    if episodes:
        parts = journal.episodes(since, until)
        return _show(journal, parts, episode_lines(parts), json=json)
    if totals:
        days = journal.totals(since, until)
        return _show(journal, days, total_lines(days), json=json)
    # The settings choose what to recognise, and must not hide what the diary already has.
    entries = journal.diary(
        since, until, track=track, activities=names if was_typed(context) else None
    )
    for path in out or ():
        journal.export(entries, path, force=force)
        log.info("Wrote %s.", path)
    if json or not out:
        print_records(entries, diary_lines(entries), json=json)
    if not entries:
        explain_nothing(journal, "No activity was recognised in that time.")


def _show(journal: "Journal", found: Sequence[object], lines: Iterable[str], *, json: bool) -> None:
    print_records(found, lines, json=json)
    if not found:
        explain_nothing(journal, "Nothing was recorded in that time.")


def _confirming(is_sure: bool) -> "Confirm":
    def confirm(loss: "Loss") -> None:
        log.warning("%s", loss.message)
        # Standard output may well be piped while someone is there.
        if not is_sure and sys.stdin.isatty() and sys.stderr.isatty():
            typer.confirm("Go on?", abort=True, err=True)

    return confirm


def explain_nothing(journal: "Journal", reason: str) -> None:
    empty = "The journal is empty. `egosense journal on` keeps your runs, `journal add` recordings."
    log.info("%s", reason if journal.status().first else empty)


def local_time(utc: str) -> str:
    return f"{datetime.fromisoformat(utc).astimezone():%Y-%m-%d %H:%M:%S}"


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
