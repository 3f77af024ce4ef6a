"""A Python caller's arguments. Each may also be the text that the command's option takes."""

from collections.abc import Sequence
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import TypeVar, overload

import msgspec

from egosense.errors import InputError
from egosense.sensors.names import Sensor, parse_sensors
from egosense.sensors.options import SourceOptions, parse_seconds

# One string stands for a list of one.
Texts = str | Sequence[str]
AnyPath = str | PathLike[str]
# Such as 90, "1:30" or "1m30s".
Duration = float | str | timedelta
Value = TypeVar("Value", int, float, bool)

DEFAULT_READING = SourceOptions()


def listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def path_of(given: AnyPath | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


def sensors_of(given: Texts) -> tuple[Sensor, ...]:
    return parse_sensors(",".join(listed(given)))


def names_of(given: Texts | None) -> list[str] | None:
    return None if given is None else listed(given)


@overload
def seconds_of(given: Duration) -> float: ...
@overload
def seconds_of(given: None) -> None: ...
def seconds_of(given: Duration | None) -> float | None:
    if given is None:
        return None
    if isinstance(given, timedelta):
        return given.total_seconds()
    try:
        return float(given)
    except (TypeError, ValueError):
        return parse_seconds(str(given))


def converted(given: object, kind: type[Value], name: str) -> Value:
    """By way of text, so that "5", "false" and NumPy's scalars all mean what they say."""
    try:
        return msgspec.convert(str(given), kind, strict=False)
    except msgspec.ValidationError:
        wanted = {bool: "True or False", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{name} is {wanted}, not {given!r}.") from None
