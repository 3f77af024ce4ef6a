"""Records as JSON lines, or as text for people."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from egosense.wording import one_line


def print_records(
    records: Iterable[object], plain: Iterable[str], *, json: bool, file: TextIO | None = None
) -> None:
    """`plain` is the same as lines of text. Only one of the two is read."""
    from json import dumps

    from msgspec import to_builtins

    lines = (dumps(to_builtins(each, enc_hook=str)) for each in records)
    for line in lines if json else map(one_line, plain):
        print(line, file=file, flush=True)


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    from rich.cells import cell_len, set_cell_size

    rows = [list(map(one_line, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(set_cell_size, row, widths)).rstrip()
