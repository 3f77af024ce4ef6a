"""`--out FILE`: the format that its suffix names, written without harming any other file."""

import glob
import logging
import math
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from egosense import overwriting
from egosense.errors import InputError
from egosense.overwriting import begins_with, check_replaceable, has_content
from egosense.runtime.results import Result, WindowResult
from egosense.sensors.table import csv_text
from egosense.service.outputs import annotations
from egosense.service.outputs.lines import json_line
from egosense.service.outputs.timeline import Timeline, timeline_for

if TYPE_CHECKING:
    from egosense.sensors.files.tracks import Source

logger = logging.getLogger(__name__)

WARN_EVERY_SECONDS = 60.0
# The most that a killed run can lose of a report or of subtitles.
SAVE_EVERY_SECONDS = 60.0
SUFFIXES = (".jsonl", ".csv", ".vtt", ".html", ".eaf", ".json")
COLUMNS = (
    "source",
    "id",
    "activity",
    "start",
    "end",
    "duration",
    "score",
    "reason",
    "utc",
    "track",
)
# How the two kinds of log begin, even once an editor has saved them with a byte-order mark.
_CSV_START = rb"(\xef\xbb\xbf)?" + ",".join(COLUMNS[:-1]).encode()
_CSV_OPENING = _CSV_START + rb"(,track)?\r?(\n|$)"
_JSON_OPENING = rb'(\xef\xbb\xbf)?\{"type": "(start|end)", [^\n]*"activity_id": '


class EventFile:
    """`inputs` are the files being read.

    A live run appends to an earlier run's .jsonl or .csv, and only warns if the disk is full. A
    replay replaces an earlier file only once it has finished, and until then writes beside it.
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
        self._many = many
        self._is_whole = True
        self._warned_at = -math.inf
        self._sources: dict[str, Source] = {}
        self._problems: list[str] = []
        # By earlier file, where its unfinished successor is written.
        self._stand_ins: dict[Path, Path] = {}
        try:
            self._format = self._open()
        except OSError as error:
            raise self._explain(error) from error

    def note(self, source: "Source | str") -> None:
        if isinstance(source, str):
            self._problems.append(source)
        else:
            self._sources[source.name] = source

    def write(self, result: Result) -> None:
        with self._writing():
            self._format.write(result)

    def interrupt(self) -> None:
        # Being stopped is how a live run ends.
        self._is_whole = self._is_live

    def close(self) -> None:
        with self._writing():
            for path in self._format.close(is_whole=self._is_whole):
                if not (stand_in := self._stand_ins.get(path)):
                    continue
                if self._is_whole:
                    stand_in.unlink(missing_ok=True)
                    overwriting.drop_receipt(stand_in)
                else:
                    logger.warning("%s is left as it was. The part so far is %s.", path, stand_in)

    def _open(self) -> "_Log | _Documents":
        path, folder = self._path, self._path.parent
        match path.suffix.lower():
            case ".jsonl":
                append = self._check_log(_JSON_OPENING)
                return _Log(path, self._stand_ins.get(path), _json_event, append=append)
            case ".csv":
                append = self._check_log(_CSV_OPENING)
                # Rows that join a file with no column for the track go without.
                has_track = not append or begins_with(path, _CSV_START + b",track")
                row = partial(_csv_event, Timeline("", keep=0), has_track=has_track)
                header = csv_text([COLUMNS])
                return _Log(path, self._stand_ins.get(path), row, header, append=append)
            case ".vtt":
                return self._one_each(annotations.webvtt)
            case ".eaf":
                return self._one_each(
                    lambda each: annotations.elan(each, self._sources.get(each.source), folder)
                )
            case ".json":
                self._check(path)
                tasks = partial(annotations.label_studio, sources=self._sources)
                return _Documents(lambda all_, _: [_Document(path, tasks(all_))], self._stand_ins)
            case ".html":
                from egosense.service.outputs.report import OPENING, Report

                self._check(path, OPENING)
                report = Report(folder, self._sources, self._problems)
                return _Documents(
                    lambda *given: [_Document(path, report.render(*given), report.has_pictures)],
                    self._stand_ins,
                )
        if path.is_dir():
            example = path / "events.csv"
            raise InputError(f"--out {path} is a folder. Name a file, such as {example}.")
        raise InputError(f"--out {path} has no known format. End it in {', '.join(SUFFIXES)}.")

    def _one_each(self, render: Callable[[Timeline], str]) -> "_Documents":
        """For a format that holds one recording. Several get a file each: events.1-walk.vtt."""
        path = self._path
        if self._many:
            check_replaceable(path, force=True)
        numbered = f"{glob.escape(path.stem)}.[0-9]*-*{path.suffix}"
        for earlier in sorted(path.parent.glob(numbered)) if self._many else [path]:
            self._check(earlier)

        def documents(timelines: Sequence[Timeline], _: bool) -> Iterator[_Document]:
            for number, timeline in enumerate(timelines if self._many else timelines[:1], start=1):
                stem = f"{path.stem}.{number}-{Path(timeline.source).stem}"
                yield _Document(path.with_stem(stem) if self._many else path, render(timeline))

        return _Documents(documents, self._stand_ins)

    def _check(self, path: Path, opening: bytes | None = None) -> None:
        check_replaceable(path, force=self._force, opening=opening)
        if has_content(path) and not self._is_live:
            self._stand_ins[path] = path.with_stem(f"{path.stem}.partial")
            check_replaceable(self._stand_ins[path], force=self._force, opening=opening)

    def _check_log(self, opening: bytes) -> bool:
        """Returns whether to append. That loses nothing, so any file of the format allows it."""
        path = self._path
        has_events = has_content(path) and begins_with(path, opening)
        is_input = any(_is_read_with(path, Path(name)) for name in self._inputs)
        if is_input and has_content(path) and not has_events:
            raise InputError(
                f"{path} holds other data, beside what is read. Give --out another name."
            )
        if append := self._is_live and has_events:
            check_replaceable(path, force=True)
        else:
            self._check(path, opening)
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
        self,
        path: Path,
        stand_in: Path | None,
        render: Callable[[Result], str],
        header: str = "",
        *,
        append: bool,
    ) -> None:
        self._destination, self._path = path, stand_in or path
        self._render, self._header, self._append = render, header, append
        # Adding to a file that the user has corrected does not make it egosense's again.
        self._is_own = not (append and overwriting.was_edited(path))
        self._begun = False

    def write(self, result: Result) -> None:
        text = self._render(result)
        if not self._begun:
            if self._path != self._destination:
                overwriting.replace_text(self._path, self._header, private=True)
            elif not self._append:
                self._path.write_text(self._header, encoding="utf-8", newline="")
            if self._is_own:
                overwriting.drop_receipt(self._path)
            self._begun = True
        if text:
            ending = "" if _ends_with_newline(self._path) else "\n"
            with self._path.open("a", encoding="utf-8", errors="replace", newline="") as file:
                file.write(ending + text)

    def close(self, *, is_whole: bool) -> list[Path]:
        """Returns the files that it was written for."""
        if not self._begun:
            return []
        if is_whole and self._path != self._destination:
            with overwriting.replacing(self._destination) as draft:
                shutil.copyfile(self._path, draft)
        elif self._is_own:
            overwriting.keep_receipt(self._path)
        return [self._destination]


class _Document(NamedTuple):
    path: Path
    text: str
    is_private: bool = False


class _Documents:
    """Files that are written again in full. `render` takes timelines, and whether they are all."""

    def __init__(
        self,
        render: Callable[[Sequence[Timeline], bool], Iterable[_Document]],
        stand_ins: dict[Path, Path],
    ) -> None:
        self._render, self._stand_ins = render, stand_ins
        self._timelines: list[Timeline] = []
        self._saved_at = time.monotonic()

    def write(self, result: Result) -> None:
        timeline_for(result, self._timelines).add(result)
        if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
            self._save(is_whole=False)

    def close(self, *, is_whole: bool) -> list[Path]:
        """Returns the files that it was written for."""
        return self._save(is_whole=is_whole) if self._timelines else []

    def _save(self, *, is_whole: bool) -> list[Path]:
        self._saved_at = time.monotonic()
        documents = list(self._render(self._timelines, is_whole))
        for path, text, is_private in documents:
            target = path if is_whole else self._stand_ins.get(path, path)
            overwriting.replace_text(target, text, private=is_private or target != path)
        return [document.path for document in documents]


def _json_event(result: Result) -> str:
    """The start and end lines of `--json`."""
    return "" if isinstance(result, WindowResult) else json_line(result) + "\n"


def _csv_event(timeline: Timeline, result: Result, *, has_track: bool) -> str:
    """A row for each event, once it ends."""
    if (event := timeline.add(result)) is None:
        return ""
    times = (round(time, 3) for time in (event.start, event.end, event.end - event.start))
    row = (result.source, event.id, event.activity, *times, event.score, event.reason, event.utc)
    return csv_text([(*row, event.track) if has_track else row])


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
