"""`activities`: see and change the library."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egosense.cli import option_groups, options
from egosense.cli.printing import print_records, table
from egosense.cli.selection import selected_activities
from egosense.errors import InputError

if TYPE_CHECKING:
    from egosense.api.library import ActivityInfo, Library

group = typer.Typer(help="See and change the activities.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(group, name="activities")

Name = Annotated[str, typer.Argument(metavar="NAME")]
Names = Annotated[list[str] | None, typer.Argument(metavar="NAME...")]
File = Annotated[Path, typer.Argument(metavar="FILE")]
Descriptions = Annotated[
    list[str] | None,
    typer.Option(
        "--describe", metavar="TEXT", help="What a camera would see, in any language. Repeatable."
    ),
]
BuiltIn = Annotated[bool, typer.Option("--built-in", help="All of the bundle's own.")]


@group.command("list")
def list_(json: options.Json = False, bundle: options.BundleFolder = None) -> None:
    """List your activities and the bundle's."""
    activities = _library(bundle).activities()
    rows = [["activity", "track", "from", "examples", "known by", "threshold", "events"]]
    for each in activities:
        known_by = ", ".join(["words"] * each.words + [*each.sensors])
        known_by = "; ".join(filter(None, [known_by, _hears(each) if each.hears else ""]))
        threshold = f"{each.threshold:g}" if each.enabled else "disabled"
        count = str(each.examples or "")
        what = [each.name, each.track, each.origin, count, known_by or "nothing yet"]
        rows.append([*what, threshold, "yes" if each.events else "no"])
    print_records(activities, table(rows), json=json)


@group.command()
def add(name: Name, describe: Descriptions = None, track: options.Track = None) -> None:
    """Add an activity in words."""
    added = _library().add(name, describe or (), track=track)
    note = "" if added.enabled else " It is disabled, until `egosense activities enable`."
    print(f"Added {added.name!r}.{_heard(added, offer=True)}{note}")


@group.command()
def rename(name: Name, new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")]) -> None:
    """Rename an activity. It keeps its id and its examples."""
    print(f"Renamed {name!r} to {_library().change(name, name=new_name).name!r}.")


@group.command()
def remove(name: Name, bundle: options.BundleFolder = None) -> None:
    """Erase an activity with its examples, for good. A built-in one is disabled."""
    library = _library(bundle)
    activity = library.activity(name)
    if not activity.removable:
        return _enable([name], False, bundle, enabled=False)
    library.remove(name)
    print(f"Removed {activity.name!r}.")


@group.command("set")
def set_(
    name: Name,
    threshold: Annotated[float | None, typer.Option(help="The score that names it.")] = None,
    min_duration: Annotated[
        float | None, typer.Option(metavar="S", help="How long it must last to be an event.")
    ] = None,
    cooldown: Annotated[
        float | None, typer.Option(metavar="S", help="No new event this soon after the last.")
    ] = None,
    describe: Descriptions = None,
    words: Annotated[
        bool | None, typer.Option("--words/--no-words", help="Whether its words count.")
    ] = None,
    hears: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help='A class of YAMNet, or "nothing". Repeatable.'),
    ] = None,
    track: options.Track = None,
    events: Annotated[
        bool | None,
        typer.Option("--events/--no-events", help="Context, such as a place, gives none unasked."),
    ] = None,
    bundle: options.BundleFolder = None,
) -> None:
    """Change an activity. A running service follows at once."""
    given = threshold, min_duration, cooldown, describe, words, hears, track, events
    if all(each is None for each in given):
        raise InputError("Say what to change, as in --threshold 0.7. --help lists the options.")
    changed = _library(bundle).change(
        name,
        threshold=threshold,
        min_seconds=min_duration,
        cooldown_seconds=cooldown,
        descriptions=describe,
        use_words=words,
        hears=hears,
        track=track,
        events=events,
    )
    print(f"Changed {changed.name!r}.{_heard(changed) if hears or describe else ''}")


@group.command()
def enable(
    names: Names = None, built_in: BuiltIn = False, bundle: options.BundleFolder = None
) -> None:
    """Recognise these again."""
    _enable(names or [], built_in, bundle, enabled=True)


@group.command()
def disable(
    names: Names = None, built_in: BuiltIn = False, bundle: options.BundleFolder = None
) -> None:
    """Stop recognising these, and keep their examples."""
    _enable(names or [], built_in, bundle, enabled=False)


@group.command()
def examples(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    remove: Annotated[str | None, typer.Option(metavar="ID", help="Remove this example.")] = None,
    json: options.Json = False,
) -> None:
    """List examples, or remove one."""
    if remove is not None:
        _library().remove_example(remove)
        print(f"Removed example {remove}.")
        return
    found = _library().examples(name)
    rows = [["id", "activity", "kind", "sensors", "seconds", "taught (UTC)", "from"]]
    for each in found:
        what = [each.activity or "", each.kind, ", ".join(each.sensors), f"{each.seconds:g}"]
        origin = each.origin.path if each.origin else "live"
        rows.append([each.id, *what, each.created[:16].replace("T", " "), origin])
    print_records(found, table(rows), json=json)


@group.command()
def changes(json: options.Json = False) -> None:
    """List what was taught, added, changed and imported. `undo` takes any of it back."""
    found = _library().changes()
    rows = [[str(each.number), each.utc[:16].replace("T", " "), each.summary] for each in found]
    print_records(found, table([["number", "when (UTC)", "what"], *rows]), json=json)


@group.command()
@option_groups.with_groups
def undo(
    number: Annotated[int, typer.Argument(metavar="NUMBER")],
    names: list[str] | None = option_groups.group(selected_activities),
    bundle: options.BundleFolder = None,
) -> None:
    """Take back one change, and keep those made since."""
    from egosense.api.journal import Journal

    summaries = {each.number: f": {each.summary}" for each in _library().changes()}
    with Journal(bundle=bundle, activities=names) as journal:
        journal.undo(number)
    print(f"Took back change {number}{summaries.get(number, '')}.")


@group.command()
def export(
    file: File,
    force: Annotated[bool, typer.Option("--force", help="Replace the file.")] = False,
    with_paths: Annotated[
        bool, typer.Option("--with-paths", help="Include the paths of the files you taught from.")
    ] = False,
) -> None:
    """Copy the whole library to one file."""
    _library().export(file, force=force, with_paths=with_paths)
    print(f"Wrote {file}.")


@group.command("import")
def import_(file: File) -> None:
    """Add an exported library's activities and examples to yours."""
    activities, count = _library().merge(file)
    print(f"New activities: {activities}. New examples: {count}.")


def _library(bundle: Path | None = None) -> "Library":
    from egosense.api.library import Library

    return Library(bundle=bundle)


def _hears(activity: "ActivityInfo") -> str:
    return f"hears: {'; '.join(activity.hears) or 'nothing'}"


def _heard(activity: "ActivityInfo", *, offer: bool = False) -> str:
    from egosense.runtime.sounds.names import SoundNames
    from egosense.runtime.sounds.yamnet import stored_yamnet

    if not (yamnet := stored_yamnet()):
        return ""
    names = SoundNames(yamnet.index.class_names)
    if activity.hears or not offer or not (nearest := names.nearest_classes(activity.name)):
        return f" It {_hears(activity)}."
    command = ["egosense", "activities", "set", activity.name, "--hears", nearest[0]]
    return (
        f" It hears: nothing. The nearest sounds are: {'; '.join(nearest)}. "
        f"Choose one with `{shlex.join(command)}`."
    )


def _enable(names: list[str], built_in: bool, bundle: Path | None, *, enabled: bool) -> None:
    chosen = _library(bundle).enable(*names, built_in=built_in, enabled=enabled)
    what = repr(chosen[0]) if len(chosen) == 1 else f"{len(chosen)} activities"
    print(f"{'Enabled' if enabled else 'Disabled'} {what}.")
