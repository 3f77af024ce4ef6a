"""Delimited text as people save it: any separator, a title above the header, blank rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

from egosense.errors import InputError
from egosense.text import counted, open_text

MARKS = (",", ";", "\t", "|")
# None stands for runs of spaces.
SEPARATORS = (*MARKS, None)
MAX_LINE_CHARACTERS = 65_536
MAX_LINES_ABOVE_HEADER = 200
# How exporters and spreadsheets write "no value", in lower case.
MISSING = frozenset(("", "null", "none", "nan", "na", "n/a", "#n/a", "-"))
# The encoding is chosen on all of any likely table, since its only accent may be in the last row.
_SAMPLE_BYTES = 64 << 20

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<mark>[., '’])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?"
)
# NumPy, MATLAB and C put these before a header.
_COMMENT_MARK = re.compile(r"\s*(#+|%+|//)\s*((columns|fields|format)\s*:\s*)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")


@dataclass(frozen=True, slots=True)
class Header:
    index: int
    separator: str | None
    cells: list[str]


def split(line: str, separator: str | None) -> list[str]:
    # Serial captures hold stray zero bytes, which Python 3.10's csv refuses.
    line = line.replace("\0", "")
    if separator is None:
        # A unit in brackets stays with the name before it.
        return re.split(r"\s+(?![\s(\[])", line.strip())
    cells = next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def line_blocks(text: IO[str], name: str) -> Iterator[list[str]]:
    """Lines, a block at a time: a step in Python for each would double a log's loading time."""
    while block := text.read(MAX_LINE_CHARACTERS):
        lines = io.StringIO(block + text.readline(MAX_LINE_CHARACTERS), newline="").readlines()
        if len(lines[-1]) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters. "
                "Give a CSV file with one row a line."
            )
        yield lines


def find_header(
    lines: Sequence[str],
    recognises: Callable[[list[str]], bool],
    *,
    separators: Sequence[str | None] = SEPARATORS,
) -> Header | None:
    """The first line that some separator splits into names that the caller knows."""
    for index, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER]):
        mark = _COMMENT_MARK.match(line)
        # Before a separator, "#" is itself a column's name.
        if mark and not re.match(r"\s*#(\t| *[,;|])", line):
            line = line[mark.end() :]
        for separator in separators:
            cells = split(line, separator)
            if recognises(cells):
                return Header(index, separator, cells)
    return None


def uses_decimal_comma(cells: Sequence[str]) -> bool:
    """Whether commas in these numbers mark decimals, rather than thousands."""
    with_comma = [cell for cell in cells if _DECIMAL_COMMA.fullmatch(cell)]
    if any(not _THOUSANDS.fullmatch(cell) for cell in with_comma):
        return True
    return bool(with_comma) and not any("." in cell for cell in cells)


def parse_number(cell: str, *, decimal_comma: bool) -> float:
    """Raises ValueError for anything but a number."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    try:
        if "," in cell and (decimal_comma or _THOUSANDS.fullmatch(cell)):
            return float(cell.replace(",", "." if decimal_comma else ""))
        return float(cell)
    except ValueError:
        return float(ungrouped(cell))


def ungrouped(cell: str) -> str:
    """Without thousands marks, where they can be nothing else: "1 200,5" is "1200.5"."""
    found = _GROUPED.fullmatch(cell)
    if not found or (found["mark"] in ".," and len(re.findall("[.,]", cell)) == 1):
        return cell
    return cell.replace(found["mark"], "").replace(",", ".")


def column_key(cell: str) -> str:
    """A column's name without its letter case, spacing or bracketed unit."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[（].*", "", cell).casefold()).strip("_")


def read_head(path: Path) -> list[str]:
    with _lines_of(path) as lines:
        head = list(islice(lines, MAX_LINES_ABOVE_HEADER))
    if is_binary(head):
        raise InputError(f"{path} is not a text file. Save it as CSV.")
    return head


def is_binary(head: Sequence[str]) -> bool:
    start = "".join(head[:20])
    return start.count("\0") > len(start) / 4 or start.startswith("PK\3\4")


def rows_below(path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank or a comment, with its line number and a cell for each column."""
    width = len(header.cells)
    with _lines_of(path) as lines:
        lines = islice(lines, header.index + 1, None)
        if header.separator == "," and header.cells[-1].endswith(";"):
            lines = (re.sub(r";+(?=\s*$)", "", line) for line in lines)
        lines = (line.replace("\0", "") for line in lines)
        reader = csv.reader(lines, delimiter=header.separator or ",", skipinitialspace=True)
        for row in reader:
            number = header.index + 1 + reader.line_num
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == header.cells or re.match(r"#+( |$)|```|\x1a", cells[0]):
                continue
            if any(cells[width:]):
                raise InputError(
                    f"{path}, row {number}: {len(cells)} values under {counted(width, 'column')}. "
                    f"Put quotes around a value that holds {header.separator!r}."
                )
            yield number, (cells + [""] * width)[:width]


def read_rows(path: Path, *, required: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line number, keyed by `column_key`."""
    header = find_header(
        read_head(path), lambda cells: required in map(column_key, cells), separators=MARKS
    )
    if header is None:
        raise InputError(
            f"{path} has no column named {required!r}. Add a header line that names "
            "the columns, separated by commas."
        )
    keys = [column_key(cell) for cell in header.cells]
    if twice := next((key for key in keys if key and keys.count(key) > 1), None):
        raise InputError(f"{path} has two columns named {twice!r}. Remove or rename one.")
    for number, cells in rows_below(path, header):
        yield number, dict(zip(keys, cells, strict=True))


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV in which a spreadsheet takes no text for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        (not_a_formula(cell) if isinstance(cell, str) else cell for cell in row) for row in rows
    )
    return text.getvalue()


def not_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@contextmanager
def _lines_of(path: Path) -> Iterator[Iterator[str]]:
    try:
        with path.open("rb") as file, open_text(file, sample_bytes=_SAMPLE_BYTES) as text:
            yield chain.from_iterable(line_blocks(text, str(path)))
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}). Check its quotes.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
