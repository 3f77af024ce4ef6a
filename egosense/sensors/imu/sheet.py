"""One text file of a log: where its table begins, and its numbers a block at a time."""

import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from egosense.errors import InputError
from egosense.sensors import table
from egosense.sensors.imu.columns import ColumnLayout, TimeColumn, read_header
from egosense.sensors.imu.dialects import Dialect, find_dialect
from egosense.sensors.imu.log_files import LogFile
from egosense.sensors.imu.preamble import stated_rate
from egosense.sensors.imu.series import Readings
from egosense.sensors.imu.units import find_unit, parse_units
from egosense.text import counted

Converter = Callable[[str], float]

GYROFLOW_TITLE = re.compile(r"(GYROFLOW|CAMERA) IMU LOG", re.IGNORECASE)
_BLOCK_LINES = 4096
_FEW_LINES = 64
# More unreadable rows than this share means a misread file rather than a few damaged lines.
_MAX_UNREADABLE_SHARE = 0.05


@dataclass
class Sheet:
    file: LogFile
    layout: ColumnLayout
    separator: str | None
    # The lines above the first row of numbers.
    preamble: list[str]
    # The cells of its first few hundred rows.
    sample: list[list[str]]
    decimal_comma: bool
    # Its header's names, where it has any.
    names: list[str]
    dialect: Dialect
    # The samples a second that the preamble states.
    rate: float | None

    def number(self, cell: str) -> float:
        return table.parse_number(cell, decimal_comma=self.decimal_comma)

    def sampled(self, column: int, convert: Converter) -> Readings:
        cells = (row[column] for row in self.sample if column < len(row))
        return np.array([_or_nan(convert, cell) for cell in cells])

    def blocks(
        self, columns: Sequence[int], special: Mapping[int, Converter]
    ) -> Iterator[Readings]:
        """These columns, with NaN for a missing value and for the whole of an unreadable row.

        `special` converts the cells of the columns that do not hold plain numbers.
        """
        above = len(self.preamble)
        parser = _Parser(self, columns, special, line_number=above)
        lines = islice(self.file.lines(), above, None)
        while block := list(islice(lines, _BLOCK_LINES)):
            yield parser.parse(self.dialect.plain(block))
        if parser.unreadable > max(2, _MAX_UNREADABLE_SHARE * (parser.line_number - above)):
            raise InputError(
                f"{self.file} has {parser.unreadable:,} unreadable rows; {parser.first_problem}. "
                "Export it again with one plain number in each column."
            )


@dataclass
class _Parser:
    """NumPy parses ten times faster than Python, so it gets all but the lines near a flaw."""

    sheet: Sheet
    columns: Sequence[int]
    special: Mapping[int, Converter]
    # Of the last line parsed.
    line_number: int
    unreadable: int = 0
    first_problem: str = ""

    def parse(self, lines: list[str]) -> Readings:
        for prepare in (list, self._tidied):
            with suppress(ValueError):
                rows = self._with_numpy(prepare(lines))
                self.line_number += len(lines)
                return rows
        if len(lines) <= _FEW_LINES:
            return self._line_by_line(lines)
        parts = range(0, len(lines), size := math.ceil(len(lines) / 8))
        return np.concatenate([self.parse(lines[at : at + size]) for at in parts])

    def _with_numpy(self, lines: list[str]) -> Readings:
        """Raises ValueError unless every line is a whole row."""
        separator, text = self.sheet.separator, "".join(lines)
        cells = text.count(separator) + len(lines) if separator else len(text.split())
        if not lines or cells != len(lines) * self.sheet.layout.width:
            raise ValueError("Rows of uneven length.")
        if self.sheet.decimal_comma and separator != ",":
            lines = text.replace(",", ".").split("\n")
        return np.loadtxt(
            lines,
            delimiter=separator,
            usecols=self.columns,
            converters=dict(self.special.items()) or None,
            quotechar='"',
            comments=None,
            ndmin=2,
        )

    def _tidied(self, lines: list[str]) -> list[str]:
        """No blank rows or spare last separators, plain minus signs, and "nan" in empty cells."""
        mark, width = self.sheet.separator or " ", self.sheet.layout.width
        text = "".join(
            line.replace(mark + "\n", "\n") if line.count(mark) == width else line
            for line in lines
            if line.strip(mark + "\n")
        ).replace("−", "-")
        if self.sheet.separator:
            # Twice, because each pass fills only every other cell of a run.
            for after in (mark, mark, "\n"):
                text = text.replace(mark + after, f"{mark}nan{after}")
        return io.StringIO(text).readlines()

    def _line_by_line(self, lines: list[str]) -> Readings:
        sheet, width = self.sheet, self.sheet.layout.width
        converters = [(column, self.special.get(column, sheet.number)) for column in self.columns]
        rows = []
        for line in lines:
            self.line_number += 1
            cells = table.split(line, sheet.separator)
            if not any(cells) or line.startswith(("#", "`")) or line in sheet.preamble:
                continue
            try:
                if any(cells[width:]) or len(cells) <= max(self.columns):
                    raise ValueError(f"{counted(len(cells), 'value')} where {width} are named")
                rows.append([_or_missing(convert, cells[column]) for column, convert in converters])
            except ValueError as error:
                rows.append([math.nan] * len(converters))
                self.unreadable += 1
                self.first_problem = self.first_problem or f"line {self.line_number} has {error}"
        return np.array(rows).reshape(-1, len(converters))


@dataclass(frozen=True, slots=True)
class _Table:
    layout: ColumnLayout
    separator: str | None
    # The line that its numbers begin on.
    first: int
    names: list[str]
    rate: float | None = None


def open_sheet(file: LogFile, given: ColumnLayout | None) -> Sheet | None:
    """None where the file has no table of IMU readings."""
    stored = file.head()
    if not stored or table.is_binary(stored):
        return None
    dialect = find_dialect(stored)
    head = dialect.plain(stored)
    found = _empatica_table(head) or _found_table(head, file.name, dialect, given)
    if found is None:
        return None
    layout, separator, first = given or found.layout, found.separator, found.first
    titles = head[: first - 1] if found.names and first else head[:first]
    rate = found.rate or stated_rate(titles)
    if dialect.is_stamped and not layout.times and not rate:
        dialect = replace(dialect, stamp_separator=separator or " ")
        clock = TimeColumn("monitor time", layout.width, None)
        layout = replace(layout, width=layout.width + 1, times=(clock,))
        head = dialect.plain(stored)
    sample = [row for line in head[first:] if any(row := table.split(line, separator))]
    used = [column for axes in layout.axes for column in axes.columns]
    cells = [row[column] for row in sample[:100] for column in used if column < len(row)]
    has_comma = table.uses_decimal_comma(cells)
    return Sheet(
        file, layout, separator, head[:first], sample, has_comma, found.names, dialect, rate
    )


def first_numbers(head: Sequence[str], *, at_least: int) -> table.Header | None:
    """The first row of a table that has no header, whose rows have `at_least` numbers.

    A title may hold numbers too, so only lines of the commonest separator and width count.
    """
    rows = [row for index, line in enumerate(head) if (row := _numbers(index, line, at_least))]
    shapes = Counter((row.separator, len(row.cells)) for row in rows).most_common(1)
    return next((row for row in rows if (row.separator, len(row.cells)) == shapes[0][0]), None)


def _numbers(index: int, line: str, at_least: int) -> table.Header | None:
    # A comma comes last, since beside another separator it marks decimals.
    for separator in (";", "\t", "|", ",", None):
        cells = table.split(line, separator)
        if sum(map(_is_number, cells)) >= at_least:
            return table.Header(index, separator, cells)
    return None


def _found_table(
    head: list[str], file_name: str, dialect: Dialect, given: ColumnLayout | None
) -> _Table | None:
    if given:
        numbers = first_numbers(head, at_least=3 * len(given.axes))
        return _Table(given, numbers.separator, numbers.index, []) if numbers else None
    if dialect.names:
        layout = read_header(dialect.names, file_name=file_name)
        return _Table(layout, ",", 0, list(dialect.names)) if layout.axes else None
    return _named_table(head, file_name)


def _empatica_table(head: list[str]) -> _Table | None:
    """The E4's ACC.csv: a row with its start time in each column, one with its rate, then data."""
    rows = (_numbers(index, line, 3) for index, line in enumerate(head[:10]))
    rate = next((row for row in rows if row and _is_thrice(row.cells, 32)), None)
    above = (table.split(line, rate.separator) for line in head[: rate.index]) if rate else ()
    # The start is in seconds since 1970, or a date.
    if not rate or not any(len(row) > 2 and row[1] == row[2] and row[1][6:] for row in above):
        return None
    layout = read_header(["ax", "ay", "az"])
    axes = replace(layout.axes[0], name="Empatica's counts", unit=parse_units("g/64")["accel"])
    return _Table(replace(layout, axes=(axes,)), rate.separator, rate.index + 1, [], 32)


def _is_thrice(cells: list[str], value: float) -> bool:
    return [number_or_nan(cell) for cell in cells if cell] == [value] * 3


def _named_table(head: list[str], file_name: str) -> _Table | None:
    def is_header(cells: list[str]) -> bool:
        if len(cells) < 3 or any(map(_is_number, cells)):
            return False
        layout = read_header(cells, file_name=file_name)
        return bool(layout.axes or layout.incomplete)

    header = table.find_header(head, is_header)
    if header is None:
        return None
    cells, first = header.cells, header.index + 1
    if GYROFLOW_TITLE.match(head[0]):
        # RunCam calls its gyroscope's axes rx, ry and rz.
        cells = [re.sub(r"(?i)^r(?=[xyz]$)", "g", cell) for cell in cells]
    next_line = "".join(head[first : first + 1])
    below = table.split(next_line, header.separator)
    # A row of units may follow the header, or a row of sensors' names stand above it.
    if sum(find_unit(cell) is not None for cell in below) >= 3:
        cells = [f"{name} ({unit.strip('()[]')})" for name, unit in zip(cells, below, strict=False)]
        first += 1
    elif header.index and [cell.lower() for cell in cells].count("x") > 1:
        cells = _with_group_names(table.split(head[header.index - 1], header.separator), cells)
    separator = header.separator
    # A header in a comment is often typed, with other separators than the rows have.
    if len(below) != len(cells) and (row := _numbers(first, next_line, 3)):
        separator = row.separator if len(row.cells) == len(cells) else separator
    return _Table(read_header(cells, file_name=file_name), separator, first, cells)


def _with_group_names(groups: list[str], cells: list[str]) -> list[str]:
    """Join "Accelerometer,,,Gyroscope,," to the "x,y,z,x,y,z" below it."""
    names, group = [], ""
    for above, cell in zip(groups + [""] * len(cells), cells, strict=False):
        group = above or group
        names.append(f"{cell} {group}" if cell.lower() in ("x", "y", "z") else cell)
    return names


def _or_missing(convert: Converter, cell: str) -> float:
    try:
        return math.nan if cell.lower() in table.MISSING else convert(cell)
    except ValueError:
        raise ValueError(f"{cell[:40]!r} in place of a number") from None


def _or_nan(convert: Converter, cell: str) -> float:
    try:
        return convert(cell)
    except ValueError:
        return math.nan


def number_or_nan(cell: str) -> float:
    return _or_nan(partial(table.parse_number, decimal_comma=True), cell)


def _is_number(cell: str) -> bool:
    return not math.isnan(number_or_nan(cell))
