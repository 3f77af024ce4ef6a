"""A report as text, JSON, a CSV of predictions, and an HTML page that needs no other file."""

import base64
import csv
import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jinja2
import msgspec
import numpy as np
from matplotlib.figure import Figure as Plot
from msgspec import structs

from egosense.errors import InputError
from egosense.overwriting import check_replaceable, replacing
from egosense.sensors.table import not_a_formula
from egosense.training.evaluation.figures import Prediction, Results, Table

LEGEND = "Accuracy in per cent, with its 95% interval."
CLIPS_SHOWN = 50
_OPENINGS = {
    "results.json": rb'\{"title":"[^\n]*","tables":\[',
    "report.html": rb"<!doctype html>.*img-src data:; style-src.*color: #1c2430; max-width: 72rem",
    "predictions.csv": rb"row,path,start,end,label,sensors,predicted,score,run\r?\n",
}


def as_text(report: Results) -> str:
    parts = [f"{report.title}\n{LEGEND}", *map(_table_as_text, report.tables)]
    return "\n\n".join(parts + [textwrap.fill(note, 100) for note in report.notes])


def as_json(report: Results) -> str:
    return msgspec.json.encode(structs.replace(report, predictions=[])).decode()


def prepare_folder(folder: Path, *, force: bool = False) -> None:
    """Called before the work, so that it is not lost for want of a place."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, opening in _OPENINGS.items():
            check_replaceable(folder / name, force=force, opening=opening)


def write_report(report: Results, folder: Path) -> None:
    source = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        report=report, legend=LEGEND, plot=_plot, shown=CLIPS_SHOWN
    )
    writer = csv.writer(table := io.StringIO(), lineterminator="\n")
    writer.writerow(Prediction.__struct_fields__)
    for cells in map(structs.astuple, report.predictions):
        writer.writerow(not_a_formula(cell) if isinstance(cell, str) else cell for cell in cells)
    for name, text in zip(_OPENINGS, (as_json(report) + "\n", page, table.getvalue()), strict=True):
        with _explained(folder), replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Change --out.") from error


def _table_as_text(table: Table) -> str:
    cells = table.cells()
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    return "\n".join(
        [table.title, lines[0], "  ".join("-" * width for width in widths), *lines[1:]]
    )


def _plot(table: Table) -> str:
    """Each method's figures and intervals as an SVG picture, in base 64."""
    rows = table.rows
    methods = list(dict.fromkeys(method for row in rows for method in row.figures))
    plot = Plot(figsize=(9, 1 + len(rows) * (0.2 + 0.07 * len(methods))), layout="constrained")
    axes = plot.subplots()
    for offset, method in zip(np.linspace(-0.4, 0.4, len(methods) + 2)[1:], methods, strict=False):
        found = {y: row.figures[method] for y, row in enumerate(rows) if method in row.figures}
        values, lows, highs = np.array([(f.accuracy, f.low, f.high) for f in found.values()]).T
        heights, errors = offset + np.array(list(found)), [values - lows, highs - values]
        axes.errorbar(values, heights, xerr=errors, fmt="o", ms=4, label=method)
    labels = [" · ".join(row.setting.values()) for row in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8)
    axes.set(xlim=(0, 101), ylim=(len(rows) - 0.4, -0.6), xlabel="accuracy, %")
    axes.grid(axis="x", alpha=0.3)
    plot.legend(loc="outside upper right", ncols=4, fontsize=8, frameon=False)
    picture = io.BytesIO()
    plot.savefig(picture, format="svg", metadata={"Date": None})
    return base64.b64encode(picture.getvalue()).decode()
