"""A manifest: a CSV that lists recordings, or spans of them, with their labels."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors import table
from egosense.sensors.files.folders import RecordingFinder
from egosense.sensors.files.labels import annotations, exports
from egosense.sensors.files.labels.columns import SpanReader, is_header, names_files, read_columns

_SAMPLE_ROWS = 200
_SPLIT_SPELLINGS = {
    "": "train",
    "training": "train",
    "valid": "val",
    "validation": "val",
    "testing": "test",
    "unlabeled": "unlabelled",
}


@dataclass(frozen=True, slots=True)
class ManifestRow:
    # The line in the file, as a spreadsheet numbers it.
    row: int
    path: Path
    # Empty only in the split "unlabelled", or where labels were not asked for.
    label: str
    start: float
    end: float | None
    group: str
    split: str


def read_manifest(path: Path, *, labelled: bool = True) -> list[ManifestRow]:
    return list(iter_manifest(path, labelled=labelled))


def iter_manifest(path: Path, *, labelled: bool = True) -> Iterator[ManifestRow]:
    """Labels or groups that differ only in letter case or spacing take their first spelling."""
    names, rows = _table(path)
    first = list(islice(rows, _SAMPLE_ROWS))
    sample = [cells for _, cells in first]
    if not first:
        if path.suffix.lower() in annotations.SUFFIXES:
            raise InputError(f"{path} has no labelled spans. Annotate some, and save it again.")
        raise InputError(f"{path} has no rows below its header. List a recording on each line.")
    try:
        columns = read_columns(names, sample)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    spans = SpanReader(columns, sample)
    recordings = RecordingFinder(path, None if columns.path is None else names[columns.path])
    labels: dict[str, str] = {}
    groups: dict[str, str] = {}
    for number, cells in chain(first, rows):
        try:
            recording = recordings.named(_text(cells, columns.path))
            split = split_name(_text(cells, columns.split))
            label = _first_spelling(_text(cells, columns.label), labels)
            _check_label(label)
            if labelled and not label and spans.is_eventless(cells):
                split = "unlabelled"
            if labelled and not label and split != "unlabelled":
                raise InputError('No label. Fill the column "label", or set split to unlabelled.')
            start, end = spans.read(cells)
        except InputError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
        group = _first_spelling(_text(cells, columns.group), groups) or str(recording)
        yield ManifestRow(number, recording, label, start, end, group, split)


def is_label_file(path: Path) -> bool:
    try:
        names, rows = _table(path)
        first = [cells for _, cells in islice(rows, _SAMPLE_ROWS)]
        columns = read_columns(names, first)
    except InputError:
        return False
    return columns.path is not None or columns.label is not None or columns.start is not None


def split_name(text: str) -> str:
    """A split as `ManifestRow` spells it."""
    name = unicodedata.normalize("NFKC", text).strip(" .").casefold()
    return _SPLIT_SPELLINGS.get(name, name)


def _table(path: Path) -> tuple[list[str], Iterator[exports.Numbered]]:
    """The columns' names, and a row for each span."""
    if path.suffix.lower() in annotations.SUFFIXES:
        return annotations.read_document(path)
    head = table.read_head(path)
    if exports.is_audacity(head):
        return exports.SPAN_COLUMNS, exports.audacity_rows(path)
    header = table.find_header(head, is_header, separators=table.MARKS)
    header = header or table.find_header(head[:1], names_files, separators=table.MARKS)
    if not header and (row := exports.first_elan_row(head)):
        return exports.SPAN_COLUMNS, exports.elan_rows(path, row)
    if header is None:
        raise InputError(
            f"{path} has no column named 'path'. Add a header line that names the columns, "
            "separated by commas, such as: path,label,start,end"
        )
    if annotations.is_label_studio(header.cells):
        return annotations.label_studio_table(path, header)
    if exports.is_raven(header.cells):
        return exports.raven_table(path, header)
    if exports.is_boris(header.cells):
        return exports.BORIS_COLUMNS, exports.boris_rows(path, header, head[: header.index])
    return header.cells, table.rows_below(path, header)


def _check_label(label: str) -> None:
    if "\N{REPLACEMENT CHARACTER}" in label:
        raise InputError(f"The label {label!r} has a byte that is not UTF-8. Type it again.")
    if re.search(r'\{ ?"\w+" ?:|^\["', label):
        raise InputError(
            "The label is JSON. Give the annotation tool's export unchanged, or write a row for "
            "each span, with one name as its label."
        )


def _text(cells: list[str], column: int | None) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return "" if column is None else re.sub(r"^'(?=\s*[-=+@])", "", cells[column])


def _first_spelling(cell: str, seen: dict[str, str]) -> str:
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    return seen.setdefault(text.casefold(), text)
