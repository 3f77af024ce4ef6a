"""What a label file's columns mean, and the span that a row names.

To read another tool's export, add its words to these tables.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from egosense.errors import InputError
from egosense.sensors.options import parse_seconds, parse_time, seconds_in
from egosense.sensors.table import MISSING, column_key

# In order of preference, without spaces or punctuation.
_PATHS = (
    *("path", "filepath", "mediafilepath", "mediafilename", "mediafile", "videopath", "audiopath"),
    *("file", "filename", "videofile", "audiofile", "audiofilepath"),
    *("videoname", "video", "audio", "clip", "recording", "media", "image", "videoid", "videouid"),
    *("clipid", "source"),
)
_LABELS = (
    *("label", "labels", "activity", "behavior", "behaviour", "narration", "annotation", "action"),
    *("eventlabel", "activitylabel", "activityname", "actionlabel", "classname", "category"),
    *("class", "event", "tag"),
)
# A column of another name is the split only if it holds one: a "set" may be of ten squats.
_SPLITS = ("set", "subset", "partition", "dataset", "phase", "fold")
_SPLIT_VALUE = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?|novel|unlabell?ed", re.I)
_SPAN = re.compile(
    r"(?:t|ts|time|timestamp|segment|seg|event|action|activity|annotation|label)?"
    r"(start|begin|onset|from|tmin|end|stop|finish|to|until|tmax|offset|duration|dur|length)"
    r"(?:t|ts|time|timestamp|at)?"
)
_ROLES = {
    "start": ("start", "begin", "onset", "from", "tmin"),
    "end": ("end", "stop", "finish", "to", "until", "tmax"),
    "duration": ("duration", "dur", "length"),
}
# How a clock is written, as in ELAN's "Begin Time - hh:mm:ss.ms".
_CLOCK_FORMAT = re.compile(
    r"(?<![a-z])((h+:)?m+:s+([.,][a-z]+)?|ss\.[a-z]+|hms|(?P<hours>h+:m+))(?![a-z:])", re.I
)
_FRAMES = ("frame", "frames")

Row = Sequence[str]

_TIME_NAME = re.compile(r"time|stamp|start|stop|begin|onset|offset|^(t\d?|end|frames?|to|from)$")
# Numbers that often stand beside a label, and are no times.
_OTHER_NUMBER = re.compile(
    r"ids?|index|idx|no|num(ber)?|class|target|fold|trial|take|set|reps?|session|subject|user"
    r"|participant|age|width|height|weight|score|conf(idence)?|prob(ability)?|rate|count|size"
    r"|total|length|channels?|year|month|day|lat(itude)?|lon(gitude)?|[xywh](\d|min|max)?"
)
# Three years. A larger number is a date or an id.
_MAX_SECONDS = 1e8


@dataclass(frozen=True, slots=True)
class SpanColumn:
    """A column of starts, ends or durations."""

    name: str
    index: int
    # The seconds in one of its numbers. None for frames, or a unit that is not known.
    unit: float | None
    is_frames: bool


@dataclass(frozen=True, slots=True)
class Columns:
    """The index of the column for each role, or None if the file has none."""

    names: Sequence[str]
    path: int | None
    label: int | None
    group: int | None
    split: int | None
    fps: int | None
    start: SpanColumn | None
    end: SpanColumn | None
    duration: SpanColumn | None

    @property
    def unused(self) -> list[int]:
        times = [time.index for time in (self.start, self.end, self.duration) if time]
        used = {self.path, self.label, self.group, self.split, self.fps, *times}
        return [index for index in range(len(self.names)) if index not in used]


def is_header(cells: Sequence[str]) -> bool:
    """One name is not enough, since a title such as "Media file(s)" has one."""
    keys = set(map(_key, cells))
    kinds = bool(keys & set(_PATHS)), bool(keys & set(_LABELS)), bool(_times(cells))
    return "path" in keys or sum(kinds) > 1 or {"start", "end"} <= _times(cells).keys()


def names_files(cells: Sequence[str]) -> bool:
    return any(_key(cell) in _PATHS for cell in cells)


def read_columns(names: Sequence[str], sample: Sequence[Row]) -> Columns:
    keys, times = [_key(name) for name in names], _times(names)

    def first(*wanted: str) -> int | None:
        key = next((key for key in wanted if key in keys), None)
        if key and keys.count(key) > 1:
            raise InputError(f"has two columns named {key!r}. Remove or rename one.")
        return None if key is None else keys.index(key)

    splits = (
        key
        for key in _SPLITS
        if key in keys and any(_SPLIT_VALUE.fullmatch(row[keys.index(key)]) for row in sample)
    )
    for time in times.values():
        if sum(name.casefold() == time.name.casefold() for name in names) > 1:
            raise InputError(f"has two columns named {time.name!r}. Remove or rename one.")
    label = first(*_LABELS)
    if label is None and any(key.startswith("begintime") for key in keys):
        # ELAN names the labels' column after their tier.
        tiers = [i for i, key in enumerate(keys) if key not in _PATHS and not _time(names[i], i)]
        label = tiers[0] if len(tiers) == 1 else None
    return Columns(
        names,
        path=first(*_PATHS),
        label=label,
        group=first("group"),
        split=first("split", *splits),
        fps=first("fps", "framerate"),
        start=times.get("start"),
        end=times.get("end"),
        duration=times.get("duration"),
    )


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.lower())


def _key(name: str) -> str:
    return column_key(name).replace("_", "")


def _times(names: Sequence[str]) -> dict[str, SpanColumn]:
    found = [time for index, name in enumerate(names) if (time := _time(name, index))]
    said = {word for word, _ in found}
    # "offset" is the end beside "onset" and the start beside "duration", or else ambiguous.
    roles = dict(_ROLES)
    if "onset" in said:
        roles["end"] += ("offset",)
    elif said <= {"offset", *_ROLES["duration"]} and len(said) > 1:
        roles["start"] += ("offset",)
    return {
        role: min(columns, key=lambda time: (time.unit is None, _key(time.name) != role))
        for role, spellings in roles.items()
        if (columns := [time for word, time in found if word in spellings])
    }


def _time(name: str, index: int) -> tuple[str, SpanColumn] | None:
    """The word that says which part of a span it is, and the column."""
    clock = _CLOCK_FORMAT.search(name)
    outside, *brackets = re.split(r"[(\[{<（]", _CLOCK_FORMAT.sub("", name))
    own, inside = _words(outside), _words(" ".join(brackets))
    units = [word for word in own if seconds_in(word) or word in _FRAMES]
    found = _SPAN.fullmatch("".join(word for word in own if word not in (*units, "in")))
    if not found:
        return None
    units += [word for word in inside if word not in ("in", "time")]
    if found[1] == "length" and not (clock or (units and seconds_in(units[0]))):
        # It could be in samples, or in metres.
        return None
    unit = seconds_in(units[0]) if units else 3600.0 if clock and clock["hours"] else 1.0
    return found[1], SpanColumn(name, index, unit, bool(units) and units[0] in _FRAMES)


class SpanReader:
    """Reads each row's start and end. `sample` holds the file's first rows."""

    def __init__(self, columns: Columns, sample: Sequence[Row]) -> None:
        self._columns = columns
        self._time_like = _unread_times(columns, sample)
        times = [time.index for time in (columns.start, columns.end, columns.duration) if time]
        # No thousands comma has other than three digits after it, or a lone zero before it.
        self._has_decimal_commas = any(
            re.fullmatch(r"[\d.]*,(\d\d?|\d{4,})|0,\d+", row[index])
            for row in sample
            for index in times
        )

    def read(self, row: Row) -> tuple[float, float | None]:
        columns = self._columns
        start, end = self._seconds(row, columns.start), self._seconds(row, columns.end)
        if start is None or end is None:
            duration = self._seconds(row, columns.duration)
            if duration is None or (start is None and end is None):
                # With half a span, any number could be the other half.
                is_half = start is not None or end is not None
                self._refuse_unread_times(row, columns.unused if is_half else self._time_like)
            if duration is not None and end is not None:
                start = max(0.0, end - duration)
            # With no start, a duration is the whole recording's.
            elif duration is not None and start is not None:
                end = round(start + duration, 9)
        if (start is None) != (end is None):
            # An empty cell is the recording's edge, but "NaN" is a time that was lost.
            lost = columns.start if start is None else columns.end
            if lost and row[lost.index].strip("-"):
                raise InputError(f"{lost.name!r} is {row[lost.index]!r}. Fill it in, or empty it.")
        start = start or 0.0
        if end is not None and end <= start:
            raise InputError(
                f"The end, {end:g} s, is not after the start, {start:g} s. Correct one."
            )
        return start, end

    def is_eventless(self, row: Row) -> bool:
        """DCASE lists a recording in which nothing happens with no onset, offset or label."""
        start, end = self._columns.start, self._columns.end
        if not (start and end and _key(start.name) == "onset"):
            return False
        return not (row[start.index] or row[end.index])

    def _refuse_unread_times(self, row: Row, suspects: Sequence[int]) -> None:
        names = [repr(self._columns.names[i]) for i in suspects if _value(row[i]) is not None]
        if names:
            raise InputError(
                f"It has no whole span, and what looks like times under {' and '.join(names)} was "
                'not understood. Name the span\'s columns "start" and "end", in seconds, or remove '
                "those that are not its times."
            )

    def _seconds(self, row: Row, column: SpanColumn | None) -> float | None:
        if column is None or (cell := row[column.index]).lower() in MISSING:
            return None
        unit = column.unit or self._frame_seconds(row, column)
        # 120,500 s would be over a day, but 120,500 ms is two minutes.
        digits = 2 if unit >= 1 else 3
        mark, name = (".", "point") if self._has_decimal_commas else (",", "comma")
        if re.fullmatch(rf"(?!0)\d{{1,{digits}}}[{mark}]\d{{3}}", cell):
            raise InputError(
                f"{cell!r} under {column.name!r} could hold a decimal or a thousands {name}. "
                f"Write {cell.translate(str.maketrans('.,', ',.'))} or {cell.replace(mark, '')}."
            )
        return round(parse_time(cell, unit=unit), 9)

    def _frame_seconds(self, row: Row, column: SpanColumn) -> float:
        if not column.is_frames:
            raise InputError(f"The unit of {column.name!r} is not known. Use s, ms, min or h.")
        fps = None if self._columns.fps is None else _value(row[self._columns.fps])
        if not fps:
            raise InputError(
                f'{column.name!r} counts frames. Give their rate in a column "fps", or use seconds.'
            )
        return 1 / fps


def _unread_times(columns: Columns, sample: Sequence[Row]) -> list[int]:
    """Unused columns that may hold the span: by their values, their names or their place."""
    numeric = {
        index: values
        for index in columns.unused
        if not any(map(_OTHER_NUMBER.fullmatch, _words(columns.names[index])))
        and (values := _values(sample, index))
    }
    time_like = {
        index
        for index in numeric
        if any(":" in row[index] for row in sample)
        or any(_TIME_NAME.search(word) or seconds_in(word) for word in _words(columns.names[index]))
    }
    if columns.start and columns.end:
        return sorted(time_like)
    if known := columns.start or columns.end or columns.duration:
        # A numeric column next to it could be the missing start or end.
        return sorted(time_like | {index for index in numeric if abs(index - known.index) == 1})
    for first, second in pairwise(numeric):
        rows = numeric[first].keys() & numeric[second].keys()
        if rows and all(numeric[first][row] < numeric[second][row] for row in rows):
            time_like |= {first, second}
    return sorted(time_like)


def _values(sample: Sequence[Row], index: int) -> dict[int, float]:
    """By row, or nothing if the column holds anything but possible times."""
    cells = {n: row[index] for n, row in enumerate(sample) if row[index].lower() not in MISSING}
    values = {n: value for n, cell in cells.items() if (value := _value(cell)) is not None}
    return values if len(values) == len(cells) else {}


def _value(cell: str) -> float | None:
    with suppress(InputError):
        return seconds if (seconds := parse_seconds(cell)) < _MAX_SECONDS else None
    return None
