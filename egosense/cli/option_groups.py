"""Options that several commands take together, which Typer has no way to share.

A group is a function whose parameters are options. A command that has `group(function)` as a
default gets those options in its place, and receives what the function returns.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast

Made = TypeVar("Made")


@dataclass(frozen=True, slots=True)
class _Group:
    make: Callable[..., object]


def group(make: Callable[..., Made]) -> Made:
    return cast(Made, _Group(make))


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def spread(**given: Any) -> None:
        _call(command, given)

    # The command and a group may both ask for the context.
    options = list({option.name: option for option in _options(command)}.values())
    spread.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    spread.__annotations__ = {option.name: option.annotation for option in options}
    return spread


def _options(function: Callable[..., object]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if isinstance(parameter.default, _Group):
            yield from _options(parameter.default.make)
        else:
            yield parameter


def _call(function: Callable[..., object], given: dict[str, Any]) -> object:
    arguments = {
        name: _call(each.default.make, given) if isinstance(each.default, _Group) else given[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**arguments)
