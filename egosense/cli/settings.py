"""The settings file: defaults for any command's options, which the command line overrides.

A key is an option's name without its dashes. At the top it holds for every command that has
that option; under `[run]` or `[activities.list]`, for that command alone.
"""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import typer

from egosense.errors import InputError
from egosense.folders import home_folder
from egosense.text import read_text

# These mean different things to different commands. And a replay should not set off automations.
NEED_A_TABLE = {"imu", "out", "duration", "sensors", "mqtt", "mqtt-ca", "mqtt-commands"}
NEED_A_TABLE |= {"exec", "webhook"}
# These would change what `journal forget`, `teach` and `align` delete.
NEED_A_TABLE |= {"from", "to", "undo", "forget", "yes", "restore"}
# A replay takes these only with a folder for --out.
NEED_A_TABLE |= {"jobs", "cluster"}
# Two ways to say one thing: a table that has either overrides both.
_SELECTION = {"activities", "activities-file"}


def settings_file() -> Path:
    return home_folder() / "settings.toml"


def read_defaults(root: Any) -> dict[str, Any]:
    """The file as the `default_map` of this group of commands."""
    path = settings_file()
    if not path.exists():
        return {}
    import msgspec

    try:
        table = msgspec.toml.decode(read_text(path))
        return _defaults(root, table, inherited={}, name="")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the settings in {path}: {error}") from error


def _defaults(
    command: Any, table: Mapping[str, Any], *, inherited: dict[str, Any], name: str
) -> dict[str, Any]:
    children = getattr(command, "commands", {})
    known = {key for key, _ in _all_options(command)}
    values, tables = {}, {}
    for written, value in table.items():
        key = written.lower().replace("_", "-").lstrip("-")
        is_table = isinstance(value, dict)
        if key not in (children if is_table else known):
            raise ValueError(_unknown(written, name, list(children if is_table else known)))
        if is_table:
            tables[key] = value
        elif children and key in NEED_A_TABLE:
            raise ValueError(f"{key} differs between commands. Put it under one, such as [run].")
        else:
            values[key] = value
    replaced = _SELECTION if _SELECTION & values.keys() else ()
    values = {key: value for key, value in inherited.items() if key not in replaced} | values
    own = {
        option.name: _as_typed(key, values[key], option, command)
        for key, option in _options(command)
        if key in values
    }
    return own | {
        key: _defaults(child, tables.get(key, {}), inherited=values, name=f"{name}.{key}")
        for key, child in children.items()
    }


def _options(command: Any) -> Iterator[tuple[str, Any]]:
    for option in command.params:
        yield from ((flag[2:], option) for flag in option.opts if flag.startswith("--"))


def _all_options(command: Any) -> Iterator[tuple[str, Any]]:
    yield from _options(command)
    for child in getattr(command, "commands", {}).values():
        yield from _all_options(child)


def _as_typed(key: str, value: object, option: Any, command: Any) -> object:
    """The value as it would be typed, checked by the option. A path is relative to the file."""
    if option.is_flag:
        if not isinstance(value, bool):
            raise ValueError(f"{key} is true or false, without quotes, not {value!r}.")
        return value
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, bool | list | dict) for item in items):
        raise ValueError(f"{key} takes text or a number, not {value!r}.")
    texts = [str(item) for item in items]
    if isinstance(value, list) and not option.multiple:
        texts = [",".join(f'"{text}"' if "," in text else text for text in texts)]
    typed = texts if option.multiple else texts[0]
    try:
        converted = option.process_value(command.context_class(command), typed)
    except typer.BadParameter as error:
        raise ValueError(f"{key}: {error.message}") from error
    return home_folder() / converted.expanduser() if isinstance(converted, Path) else typed


def _unknown(key: str, table: str, known: list[str]) -> str:
    place = f" under [{table.lstrip('.')}]" if table else ""
    close = difflib.get_close_matches(key.lower(), known, n=1)
    hint = f"Did you mean {close[0]}?" if close else "`egosense COMMAND --help` lists the options."
    return f"there is no {key!r}{place}. {hint}"
