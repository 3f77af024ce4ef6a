"""A manifest: a CSV that lists recordings, or spans of them, with their labels."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.files.options import parse_seconds
from egosense.sensors.files.table import read_rows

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
    number = 0
    labels: dict[str, str] = {}
    groups: dict[str, str] = {}
    for number, cells in read_rows(path, required="path"):
        try:
            recording = _recording(path, cells["path"])
            split = split_name(cells.get("split", ""))
            label = _first_spelling(cells.get("label", ""), labels)
            if labelled and not label and split != "unlabelled":
                raise InputError('No label. Fill the column "label", or set split to unlabelled.')
            start, end = _span(cells)
        except InputError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
        group = _first_spelling(cells.get("group", ""), groups) or str(recording)
        yield ManifestRow(number, recording, label, start, end, group, split)
    if not number:
        raise InputError(f"{path} has no rows below its header. List a recording on each line.")


def split_name(text: str) -> str:
    """A split as `ManifestRow` spells it."""
    name = unicodedata.normalize("NFKC", text).strip(" .").casefold()
    return _SPLIT_SPELLINGS.get(name, name)


def _recording(manifest: Path, cell: str) -> Path:
    if not cell:
        raise InputError('No path. Fill the column "path", or remove the row.')
    # A manifest written on Windows names the same files elsewhere.
    return Path(os.path.normpath(manifest.absolute().parent / cell.replace("\\", "/")))


def _first_spelling(cell: str, seen: dict[str, str]) -> str:
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    return seen.setdefault(text.casefold(), text)


def _span(cells: dict[str, str]) -> tuple[float, float | None]:
    start, end = _time(cells, "start") or 0.0, _time(cells, "end")
    if end is not None and end <= start:
        raise InputError(f"The end, {end:g} s, is not after the start, {start:g} s. Correct one.")
    return start, end


def _time(cells: dict[str, str], name: str) -> float | None:
    keys = (name, f"{name}_s", f"{name}_sec", f"{name}_seconds", f"{name}_time")
    cell = next((cells[key] for key in keys if key in cells), "")
    if re.fullmatch(r"[1-9]\d?,\d{3}", cell):
        raise InputError(
            f"The {name} {cell!r} could hold a decimal or a thousands comma. "
            f"Write {cell.replace(',', '.')} or {cell.replace(',', '')}."
        )
    return parse_seconds(cell) if cell else None
