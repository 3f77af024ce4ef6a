"""A report as text, JSON, a CSV of predictions, and an HTML page that needs no other file."""

import base64
import csv
import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence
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
from egosense.text import name_key
from egosense.training.evaluation.events import EventScores, EventTally
from egosense.training.evaluation.figures import Prediction, Results, Table
from egosense.training.evaluation.segmentation import Action, Timeline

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
    page = _page("tables.html", report.title, report=report, plot=_plot, shown=CLIPS_SHOWN)
    rows = map(structs.astuple, report.predictions)
    _write(folder, as_json(report), page, [Prediction.__struct_fields__, *rows])


def write_events_report(title: str, scores: EventScores, tally: EventTally, folder: Path) -> None:
    """Its predictions are a manifest, with a row for each event."""
    page = _page("events.html", title, scores=scores, lanes=_lanes, recordings=tally.recordings)
    rows = [
        (Path(source).absolute(), event.label, event.start, event.end, event.score)
        for source, timeline in tally.recordings
        for event in timeline.predicted
    ]
    heading = "path", "label", "start", "end", "score"
    _write(folder, msgspec.json.encode(scores).decode(), page, [heading, *rows])


def _page(template: str, title: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("pages"))
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return pages.get_template(template).render(title=title, legend=LEGEND, **values)


def _write(folder: Path, results: str, page: str, predictions: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(table := io.StringIO(), lineterminator="\n")
    for cells in predictions:
        writer.writerow(not_a_formula(cell) if isinstance(cell, str) else cell for cell in cells)
    for name, text in zip(_OPENINGS, (results + "\n", page, table.getvalue()), strict=True):
        with _explained(folder), replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")


def _lanes(timeline: Timeline) -> dict[str, tuple[list[Action], list[Action]]]:
    """For each activity, its labelled spans and its events."""
    lanes: dict[str, tuple[list[Action], list[Action]]] = {}
    spellings: dict[str, str] = {}
    for side, actions in enumerate((timeline.true, timeline.predicted)):
        for action in actions:
            name = spellings.setdefault(name_key(action.label), action.label)
            lanes.setdefault(name, ([], []))[side].append(action)
    return lanes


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
