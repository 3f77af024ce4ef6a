"""`--out FILE`: the format that its suffix names, written without harming any other file."""

import glob
import html
import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from egosense import overwriting
from egosense.errors import InputError
from egosense.overwriting import begins_with, check_replaceable, has_content
from egosense.runtime.results import Result, WindowResult
from egosense.sensors.table import csv_text
from egosense.service.outputs.lines import json_line
from egosense.service.outputs.output import Output
from egosense.service.outputs.timeline import Timeline, timeline_for
from egosense.wording import one_line

if TYPE_CHECKING:
    from egosense.sensors.files.tracks import Source

logger = logging.getLogger(__name__)

WARN_EVERY_SECONDS = 60.0
# The most that a killed run can lose of a report or of subtitles.
SAVE_EVERY_SECONDS = 60.0
COLUMNS = ("source", "id", "activity", "start", "end", "duration", "score", "reason", "utc")
# How the two kinds of log begin, even once an editor has saved them with a byte-order mark.
_CSV_OPENING = rb"(\xef\xbb\xbf)?" + ",".join(COLUMNS).encode() + rb"\r?(\n|$)"
_JSON_OPENING = rb'(\xef\xbb\xbf)?\{"type": "(start|end)", [^\n]*"activity_id": '


class EventFile:
    """`inputs` are the files being read.

    A live run appends to an earlier run's .jsonl or .csv, and only warns if the disk is full.
    """

    def __init__(
        self,
        path: Path,
        *,
        inputs: Sequence[str] = (),
        many: bool = False,
        is_live: bool = False,
        force: bool = False,
    ) -> None:
        self._path, self._inputs, self._is_live, self._force = path, inputs, is_live, force
        self._warned_at = -math.inf
        self._noted: list[Source | str] = []
        try:
            self._format = self._open(many=many)
        except OSError as error:
            raise self._explain(error) from error

    def note(self, source: "Source | str") -> None:
        self._noted.append(source)

    def write(self, result: Result) -> None:
        with self._writing():
            self._format.write(result)

    def close(self) -> None:
        with self._writing():
            self._format.close()

    def _open(self, *, many: bool) -> Output:
        path = self._path
        match path.suffix.lower():
            case ".jsonl":
                return _Log(path, _json_event, append=self._check_log(_JSON_OPENING))
            case ".csv":
                row = partial(_csv_event, Timeline("", keep=0))
                return _Log(path, row, csv_text([COLUMNS]), append=self._check_log(_CSV_OPENING))
            case ".vtt":
                # Subtitles belong to one recording, so several get one each: events.1-walk.vtt.
                check_replaceable(path, force=self._force or many)
                numbered = f"{glob.escape(path.stem)}.[0-9]*-*{path.suffix}"
                for earlier in sorted(path.parent.glob(numbered)) if many else ():
                    check_replaceable(earlier, force=self._force)
                return _Documents(partial(_subtitle_files, path, many=many))
            case ".html":
                from egosense.service.outputs.report import OPENING, Report

                check_replaceable(path, force=self._force, opening=OPENING)
                return _Documents(Report(path, self._noted))
        if path.is_dir():
            example = path / "events.csv"
            raise InputError(f"--out {path} is a folder. Name a file, such as {example}.")
        raise InputError(
            f"--out {path} has no known format. End it in .jsonl, .csv, .vtt or .html."
        )

    def _check_log(self, opening: bytes) -> bool:
        """Returns whether to append. That loses nothing, so any file of the format allows it."""
        path = self._path
        has_events = has_content(path) and begins_with(path, opening)
        is_input = any(_is_read_with(path, Path(name)) for name in self._inputs)
        if is_input and has_content(path) and not has_events:
            raise InputError(
                f"{path} holds other data, beside what is read. Give --out another name."
            )
        append = self._is_live and has_events
        check_replaceable(path, force=self._force or append, opening=opening)
        return append

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._is_live:
                raise self._explain(error) from error
            if time.monotonic() - self._warned_at > WARN_EVERY_SECONDS:
                self._warned_at = time.monotonic()
                logger.warning("Events are missing from %s: %s.", self._path, error.strerror)

    def _explain(self, error: OSError) -> InputError:
        return InputError(f"Cannot write {self._path}: {error.strerror}. Give --out another place.")


class _Log:
    """A file that grows a line at a time.

    It is left as it was until there is a result, so that a failed command loses no earlier file.
    """

    def __init__(
        self, path: Path, render: Callable[[Result], str], header: str = "", *, append: bool
    ) -> None:
        self._path, self._render, self._header, self._append = path, render, header, append
        # Adding to a file that the user has corrected does not make it egosense's again.
        self._is_own = not (append and overwriting.was_edited(path))
        self._begun = False

    def write(self, result: Result) -> None:
        text = self._render(result)
        if not self._begun:
            if not self._append:
                self._path.write_text(self._header, encoding="utf-8", newline="")
            if self._is_own:
                overwriting.drop_receipt(self._path)
            self._begun = True
        if text:
            ending = "" if _ends_with_newline(self._path) else "\n"
            with self._path.open("a", encoding="utf-8", errors="replace", newline="") as file:
                file.write(ending + text)

    def close(self) -> None:
        if self._begun and self._is_own:
            overwriting.keep_receipt(self._path)


class _Documents:
    """Files that are written again in full, from whole timelines."""

    def __init__(self, render: Callable[[Sequence[Timeline]], dict[Path, str]]) -> None:
        self._render = render
        self._timelines: list[Timeline] = []
        self._saved_at = time.monotonic()

    def write(self, result: Result) -> None:
        timeline_for(result, self._timelines).add(result)
        if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
            self._save()

    def close(self) -> None:
        if self._timelines:
            self._save()

    def _save(self) -> None:
        self._saved_at = time.monotonic()
        for path, text in self._render(self._timelines).items():
            overwriting.replace_text(path, text)


def _json_event(result: Result) -> str:
    """The start and end lines of `--json`."""
    return "" if isinstance(result, WindowResult) else json_line(result) + "\n"


def _csv_event(timeline: Timeline, result: Result) -> str:
    """A row for each event, once it ends."""
    if (event := timeline.add(result)) is None:
        return ""
    times = (round(time, 3) for time in (event.start, event.end, event.end - event.start))
    row = (result.source, event.id, event.activity, *times, event.score, event.reason, event.utc)
    return csv_text([row])


def _subtitle_files(path: Path, timelines: Sequence[Timeline], *, many: bool) -> dict[Path, str]:
    if not many:
        return {path: _webvtt(timelines[0])}
    return {
        path.with_stem(f"{path.stem}.{number}-{Path(timeline.source).stem}"): _webvtt(timeline)
        for number, timeline in enumerate(timelines, start=1)
    }


def _webvtt(timeline: Timeline) -> str:
    cues = [
        # A cue must last, and a photo's event does not.
        f"{_cue_time(event.start)} --> {_cue_time(max(event.end, event.start + 0.001))}\n"
        f"{html.escape(one_line(event.activity), quote=False)}\n"
        for event in sorted(timeline.events, key=lambda event: event.start)
    ]
    return "\n".join(["WEBVTT\n", *cues])


def _cue_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _ends_with_newline(path: Path) -> bool:
    """An editor or a full disk may leave the last line open, and the next must not join it."""
    if not has_content(path):
        return True
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"


def _is_read_with(path: Path, source: Path) -> bool:
    """Whether it is the source, the IMU log beside it, or part of its folder."""
    path, source = path.resolve(), source.resolve()
    return path.with_suffix("") == source.with_suffix("") or source in path.parents
