"""Rows that are not yet one span each, as Audacity, BORIS, ELAN and Raven export them."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors import table
from egosense.sensors.options import parse_seconds
from egosense.text import counted

log = logging.getLogger(__name__)

# A row's line number and its cells.
Numbered = tuple[int, list[str]]

SPAN_COLUMNS = ["start", "end", "label"]
BORIS_COLUMNS = ["media file", "label", "start", "end", "group", "split"]
_ELAN_TIME = re.compile(r"(\d\d:\d\d:)?\d+\.\d{1,3}")
_ELAN_WIDTH = 32
_RAVEN_COLUMNS = (
    "selection",
    "view",
    "channel",
    "begin_path",
    "begin_file",
    "end_path",
    "end_file",
)
# Its user names the label's column. BirdNET writes the third.
_RAVEN_LABELS = ("annotation", "label", "common_name", "species", "class", "call_type")
# The columns that a START and its STOP have in common.
_STATE = re.compile(r"observation_id|subject|behavior|label|modifier.*")
_PLAYER = re.compile(r"^player #\d+: *", re.IGNORECASE)


def is_audacity(head: Sequence[str]) -> bool:
    return bool(head and re.match(r"\d+[.,]\d+\t\d+[.,]\d+\t", head[0]))


def audacity_rows(path: Path) -> Iterator[Numbered]:
    points = 0
    for number, cells in table.rows_below(path, table.Header(-1, "\t", SPAN_COLUMNS)):
        # A backslash begins the frequency range of the label above.
        if cells[0] == "\\":
            continue
        if cells[0] == cells[1]:
            points += 1
        else:
            yield number, cells
    warn_of_left_out(path, points)


def first_elan_row(head: Sequence[str]) -> table.Header | None:
    """The first row with two times, if they come between a tier's name and a label."""

    def are_times(cells: list[str]) -> list[bool]:
        return [bool(_ELAN_TIME.fullmatch(cell.lstrip("-"))) for cell in cells if cell]

    row = table.find_header(head, lambda cells: sum(are_times(cells)) > 1, separators=table.MARKS)
    # A manifest's rows begin with a file, and a log's end in a reading.
    if row is None or re.search(r"\.\w{3,4}$", row.cells[0]):
        return None
    is_time = are_times(row.cells)
    ends_in_label = not is_time[-1] or not row.cells[1]
    return row if not is_time[0] and any(is_time[1:3]) and ends_in_label else None


def elan_rows(path: Path, first: table.Header) -> Iterator[Numbered]:
    """ELAN's default has no header: a tier, who speaks, the start, end and length, and the label.

    Each time is there once for each format that was ticked.
    """
    above = table.Header(first.index - 1, first.separator, [""] * _ELAN_WIDTH)
    for number, cells in table.rows_below(path, above):
        times = list(dropwhile(lambda cell: not _ELAN_TIME.fullmatch(cell), cells[1:]))
        forms = [(cell.count(":"), "." in cell) for cell in times]
        try:
            step = forms.index(forms[0], 1)
            start, end = (parse_seconds(times[at]) for at in (0, step))
        except (IndexError, ValueError, InputError):
            raise InputError(f"{path}, row {number}: No start and end. Export it again.") from None
        third = times[2 * step]
        has_length = _ELAN_TIME.fullmatch(third) and abs(parse_seconds(third) - end + start) < 0.01
        if label := times[(3 if has_length else 2) * step]:
            yield number, [times[0], times[step], label]


def is_raven(names: Sequence[str]) -> bool:
    return {"selection", "begin_time", "end_time"} <= set(map(table.column_key, names))


def raven_table(path: Path, header: table.Header) -> tuple[list[str], Iterator[Numbered]]:
    """A selection has a row for each view of it. Its times run on through several files."""
    keys = [table.column_key(name) for name in header.cells]
    file = next((key for key in ("begin_path", "begin_file") if key in keys), None)
    own = [
        key
        for key, name in zip(keys, header.cells, strict=True)
        if key not in _RAVEN_COLUMNS and not re.search("[(（]", name)
    ]
    labels = [key for key in _RAVEN_LABELS if key in own] or own
    if not labels or (len(labels) > 1 and labels is own):
        raise InputError(f'{path} has no column that is plainly the label. Name one "Annotation".')

    def rows() -> Iterator[Numbered]:
        seen, first_file, unnamed = set(), None, set()
        for number, cells in table.rows_below(path, header):
            row = dict(zip(keys, cells, strict=True))
            named = [row[file]] if file else []
            first_file = first_file or named
            try:
                begin, end = (_seconds(row[key]) for key in ("begin_time", "end_time"))
                if "file_offset" not in row and named != first_file:
                    raise InputError(
                        'It runs through several files. Add "File Offset (s)" in Raven.'
                    )
                start = _seconds(row["file_offset"]) if named and "file_offset" in row else begin
            except InputError as error:
                raise InputError(f"{path}, row {number}: {error}") from None
            if not row[labels[0]]:
                unnamed.add(row["selection"])
            elif (selection := (row["selection"], *named, begin, row[labels[0]])) not in seen:
                seen.add(selection)
                yield number, [f"{start:.9f}", f"{start + end - begin:.9f}", row[labels[0]], *named]
        warn_of_left_out(path, len(unnamed), "selection", "label")

    return [*SPAN_COLUMNS, *["media file"] * bool(file)], rows()


def is_boris(names: Sequence[str]) -> bool:
    keys = set(map(table.column_key, names))
    is_tabular = {"time", "behavior", "status"} <= keys or {"time", "behavior_type"} <= keys
    return is_tabular or {"observation_id", "behavior_type", "start", "stop"} <= keys


def boris_rows(path: Path, header: table.Header, above: Sequence[str]) -> Iterator[Numbered]:
    """Aggregated events have a row for each span; tabular ones, a START row and a STOP row."""
    titles = (table.split(line, header.separator) for line in above)
    facts = {table.column_key(cells[0]): cells[1] for cells in titles if len(cells) > 1}
    keys = [table.column_key(name) for name in header.cells]
    rows = (
        (number, facts | dict(zip(keys, cells, strict=True)))
        for number, cells in table.rows_below(path, header)
    )
    files: dict[str, str] = {}
    points = 0
    for number, row in rows if "stop" in keys else _paired(path, rows):
        if _status(row) == "POINT":
            points += 1
            continue
        file = _first(row, "path", "media_file_name", "media_file_path", "media_file")
        file = _PLAYER.sub("", file)
        try:
            zero = _seconds(row.get("time_offset") or "0") + _played_before(file, row, files)
            span = [f"{round(_seconds(row[key]) - zero, 6)}" for key in ("start", "stop")]
        except InputError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
        label = _first(row, "label", "behavior")
        yield number, [file, label, *span, row.get("group", ""), _first(row, "split", "set")]
    warn_of_left_out(path, points)


def _paired(
    path: Path, rows: Iterable[tuple[int, dict[str, str]]]
) -> Iterator[tuple[int, dict[str, str]]]:
    begun: dict[tuple[str, ...], tuple[int, dict[str, str]]] = {}
    for number, row in rows:
        state = tuple(cell for key, cell in row.items() if _STATE.fullmatch(key))
        if (status := _status(row)) == "POINT":
            yield number, row
        elif status == "START" and state not in begun:
            begun[state] = number, row
        elif status == "STOP" and state in begun:
            number, first = begun.pop(state)
            yield number, first | {"start": first["time"], "stop": row["time"]}
        else:
            raise _unpaired(path, number)
    if begun:
        raise _unpaired(path, next(iter(begun.values()))[0])


def _played_before(file: str, row: dict[str, str], files: dict[str, str]) -> float:
    """An observation's clock runs on through its files, one after another."""
    playlist = _PLAYER.sub("", row.get("source", "").split("|")[0]).split(";")
    lengths = row.get("media_duration", "").split("|")[0].split(";")
    if file in playlist and len(lengths) == len(playlist):
        return sum(map(_seconds, lengths[: playlist.index(file)]))
    if files.setdefault(row.get("observation_id", ""), file) != file:
        raise InputError(
            "This observation runs through several files, whose lengths are not given. Export it "
            'from a version of BORIS that writes "Media duration (s)".'
        )
    return 0.0


def _status(row: dict[str, str]) -> str:
    return _first(row, "behavior_type", "status").upper()


def _first(row: dict[str, str], *keys: str) -> str:
    return next((row[key] for key in keys if key in row), "")


def _seconds(cell: str) -> float:
    return -parse_seconds(cell[1:]) if cell.startswith("-") else parse_seconds(cell)


def _unpaired(path: Path, number: int) -> InputError:
    return InputError(
        f"{path}, row {number}: A behaviour needs a START and then a STOP. Fix its unpaired events "
        "in BORIS, and export it again."
    )


# Cached so that it warns once: training reads a manifest many times.
@lru_cache(maxsize=16)
def warn_of_left_out(
    path: Path, count: int, noun: str = "point event", lack: str = "length"
) -> None:
    if count:
        log.warning("%s: left out %s with no %s", path, counted(count, noun), lack)
