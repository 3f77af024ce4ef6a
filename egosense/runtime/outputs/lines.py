"""One line a result on standard output: JSON for programs, or plain text for people."""

import os
import sys
from itertools import islice

import msgspec

from egosense.runtime.outputs.wording import clock, one_line, verdict
from egosense.runtime.results import EventEnd, EventStart, Result

SHOWN_SCORES = 3


def json_line(result: Result) -> str:
    return msgspec.json.encode(result).decode()


def plain_line(result: Result) -> str:
    if isinstance(result, EventStart):
        line = f"{clock(result.time):>9}  START  {result.activity} ({result.score:.2f})"
    elif isinstance(result, EventEnd):
        line = f"{clock(result.time):>9}  END    {result.activity} ({result.reason})"
    else:
        best = islice(result.scores.items(), SHOWN_SCORES)
        scores = ", ".join(f"{name} {score:.2f}" for name, score in best)
        sensors = "+".join(result.sensors) or "-"
        line = f"{clock(result.end):>9}  {verdict(result):<24}  {sensors:<15}  {scores}"
        if result.label:
            line += f"  [labelled: {result.label}]"
    return one_line(line).rstrip()


class JsonLines:
    def write(self, result: Result) -> None:
        _print(json_line(result))

    def close(self) -> None:
        pass


class PlainLines:
    def __init__(self, *, name_sources: bool = False) -> None:
        self._name_sources = name_sources
        self._source: str | None = None

    def write(self, result: Result) -> None:
        if self._name_sources and result.source != self._source:
            self._source = result.source
            _print(f"{one_line(result.source)}:")
        _print(plain_line(result))

    def close(self) -> None:
        pass


def _print(line: str) -> None:
    try:
        print(line, flush=True)
    except BrokenPipeError:
        # Python flushes again at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
