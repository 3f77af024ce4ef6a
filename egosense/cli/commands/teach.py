"""`teach`: add examples to the library."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from egosense.cli import options
from egosense.cli.option_groups import group, with_groups
from egosense.cli.selection import selected_activities
from egosense.errors import InputError
from egosense.sensors.names import parse_sensors
from egosense.sensors.options import SourceOptions
from egosense.text import counted

log = logging.getLogger(__name__)
app = typer.Typer()


@app.command()
@with_groups
def teach(
    activity: Annotated[str | None, typer.Argument(metavar="ACTIVITY")] = None,
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="With none, the running service is used."),
    ] = None,
    no_words: Annotated[
        bool, typer.Option("--no-words", help="The name is only a label: use the examples alone.")
    ] = False,
    counter: Annotated[
        bool, typer.Option("--not", help="This is not the activity, though it may look like it.")
    ] = False,
    background: Annotated[
        bool, typer.Option("--background", help="This is none of the activities. Takes no name.")
    ] = False,
    track: options.Track = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the latest teaching.")] = False,
    last: Annotated[
        float | None, typer.Option(metavar="S", help="Live: use the last S seconds.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Live: time to record. [10; background 60]")
    ] = None,
    countdown: Annotated[
        int, typer.Option(metavar="S", min=0, max=60, help="Live: time to get ready.")
    ] = 3,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="A span of the journal: its start.")
    ] = None,
    until: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="A span of the journal: its end.")
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Teach a manifest's rows.")
    ] = None,
    split: Annotated[str, typer.Option(metavar="NAME", help="The manifest's split.")] = "train",
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A subfolder for each activity.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    sensors: options.Sensors = None,
    names: list[str] | None = group(selected_activities),
    bundle: options.BundleFolder = None,
    backend: options.BackendOption = "auto",
    reading: SourceOptions = group(options.reading),
) -> None:
    """Teach an activity by example, live, from files or from the journal."""
    from egosense.api.library import Library
    from egosense.library.records import Kind, clean_name

    first = Path(activity or "")
    if sources and first.suffix and first.is_file() and not background:
        raise InputError(f"{activity} is a file. Put the activity's name before it.")
    if background and activity is not None:
        if sources and not (first.exists() or first.suffix or ":" in activity):
            raise InputError(f"--background is none of the activities. Leave out {activity!r}.")
        sources = [activity, *(sources or ())]
        activity = None
    if activity and not sources and first.name != activity and first.is_dir():
        folder, activity = first, None
    if sum([activity is not None, background, undo, bool(manifest), bool(folder)]) != 1:
        raise InputError("Give one of: an activity, --manifest, --folder, --background or --undo.")
    if (start, end) != (None, None) and not sources:
        raise InputError("--start and --end choose a span of a SOURCE. Live, use --last.")
    if (last, seconds) != (None, None) and (sources or manifest or folder or undo):
        raise InputError("--last and --seconds are for live teaching. Use --start and --end.")
    is_journal = (since, until) != (None, None)
    if is_journal and (sources or manifest or folder or undo or (last, seconds) != (None, None)):
        raise InputError("--from and --to choose a span of the journal. For a file, use --start.")
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give one with a subfolder for each activity.")
    if undo:
        from egosense.api.journal import Journal

        with Journal(bundle=bundle, backend=backend, activities=names) as journal:
            library = Library(journal.core.library)
            removed = library.latest_lesson()
            journal.undo(removed[0].change)
        whose = dict.fromkeys(repr(e.activity) if e.activity else "the background" for e in removed)
        print(f"Took back {counted(len(removed), 'example')} of {', '.join(whose)}.")
        return
    name = None if activity is None else clean_name(activity)
    kind: Kind = "background" if background else "counter" if counter else "example"
    used = parse_sensors(sensors)
    how: dict[str, Any] = {"kind": kind, "sensors": used, "track": track}
    if is_journal:
        from egosense.api.journal import Journal

        with Journal(bundle=bundle, backend=backend, activities=names) as journal:
            print(*journal.teach(name, since, until, use_words=not no_words, **how), sep="\n")
        return
    if not (sources or manifest or folder):
        from egosense.api.remote import teach_live

        when = {"countdown": countdown, "seconds": seconds, "last": last}
        print(teach_live(activity=name, words=not no_words, **when, **how))
        return
    errors = []

    def report(error: InputError) -> None:
        errors.append(error)
        log.error("error: %s", error)

    from egosense.library.teaching import in_brief

    library = Library(bundle=bundle, backend=backend)
    how |= {"use_words": not no_words, "reading": reading, "on_error": report}
    if labelled := manifest or folder:
        for line in in_brief(library.teach_set(labelled, split=split, **how)):
            print(line)
    else:
        for feedback in library.teach(name, *sources or (), start=start, end=end, **how):
            print(feedback)
    raise typer.Exit(2 if errors else 0)
