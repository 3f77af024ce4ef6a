"""Annotation tools' own documents: ELAN's .eaf, Praat's TextGrid and Label Studio's exports.

Each gives the names of its columns and a row for each span, as a table would.
"""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from egosense.errors import InputError
from egosense.sensors import table
from egosense.sensors.files.labels.exports import Numbered, warn_of_left_out
from egosense.text import read_text

log = logging.getLogger(__name__)

Table = tuple[list[str], Iterator[Numbered]]
Span = tuple[str, float, float]

SUFFIXES = (".eaf", ".textgrid", ".json")
_MAX_BYTES = 64 << 20
# Where a Label Studio task may name its recording.
_MEDIA_KEYS = ("audio", "video", "video_url", "url", "csv", "image")
_TASK_COLUMNS = ["source", "label", "start", "end"]


def read_document(path: Path) -> Table:
    """A row's number counts its spans."""
    tool, read = {
        ".eaf": ("ELAN", _elan),
        ".textgrid": ("Praat", _praat),
        ".json": ("Label Studio", _label_studio),
    }[path.suffix.lower()]
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over {_MAX_BYTES >> 20} MiB. Export it in parts.")
        return read(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except InputError:
        raise
    # pympi raises a bare Exception, and the other parsers whatever they trip over.
    except Exception as error:
        raise InputError(
            f"{path} is not a whole export of {tool}'s ({error!r:.80}). Save it again from {tool}."
        ) from None


def _elan(path: Path) -> Table:
    from pympi.Elan import Eaf

    document = Eaf(str(path), suppress_version_warning=True)
    media: dict[str, str] = next(iter(document.media_descriptors), {})
    origin = int(media.get("TIME_ORIGIN", 0))
    spans: list[Span] = []
    for name, (aligned, referring, *_) in document.tiers.items():
        timed: list[Any] = [
            (label or "", *(document.timeslots[slot] for slot in slots))
            for *slots, label, _ in aligned.values()
        ]
        spans += [
            (label, (start + origin) / 1000, (end + origin) / 1000)
            for label, start, end in timed
            if None not in (start, end)
        ]
        if referring or any(None in one for one in timed):
            log.warning("%s: left out what has no times of its own on the tier %r", path, name)
    # The first is right where the document and its media were moved together.
    linked = [_url_path(media[key]) for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL") if key in media]
    linked += [value for name, value in document.properties if name == "source" and value]
    found = next((one for one in linked if (path.parent / one).exists()), None)
    return _spans_table(spans, found or next(reversed(linked), None))


def _praat(path: Path) -> Table:
    from praatio.utilities.textgrid_io import parseTextgridStr

    tiers = parseTextgridStr(read_text(path), includeEmptyIntervals=False)["tiers"]
    entries = [entry for tier in tiers for entry in tier["entries"]]
    warn_of_left_out(path, sum(len(entry) == 2 for entry in entries))
    intervals = (entry for entry in entries if len(entry) == 3)
    return _spans_table(
        [(label, float(start), float(end)) for start, end, label in intervals], None
    )


def _spans_table(spans: list[Span], source: str | None) -> Table:
    """With no source, the spans are of the recording that is named like their file."""
    named = [] if source is None else [source]
    spans = sorted({span for span in spans if span[0].strip()}, key=lambda span: (span[1], span))
    rows = ([*named, label, f"{start:.6f}", f"{end:.6f}"] for label, start, end in spans)
    return _TASK_COLUMNS[1 - len(named) :], enumerate(rows, start=1)


def _label_studio(path: Path) -> Table:
    tasks = json.loads(read_text(path))
    rows = [row for task in (tasks if isinstance(tasks, list) else [tasks]) for row in _task(task)]
    return _TASK_COLUMNS, enumerate(rows, start=1)


def is_label_studio(names: Iterable[str]) -> bool:
    return {"annotation_id", "annotator"} <= set(map(table.column_key, names))


def label_studio_table(path: Path, header: table.Header) -> Table:
    """Its CSV is its minimal JSON, with a task's regions in one cell."""

    def rows() -> Iterator[Numbered]:
        for number, cells in table.rows_below(path, header):
            try:
                values = [json.loads(cell) if cell.startswith("[{") else cell for cell in cells]
                task = dict(zip(map(table.column_key, header.cells), values, strict=True))
                yield from ((number, row) for row in _task(task))
            except InputError as error:
                raise InputError(f"{path}, row {number}: {error}") from None
            except (ValueError, TypeError) as error:
                raise InputError(
                    f"{path}, row {number}: Its regions are damaged ({error}). Export it again."
                ) from None

    return _TASK_COLUMNS, rows()


def _task(task: dict[str, Any]) -> list[list[str]]:
    """What people annotated, or where nobody has, what was predicted."""
    data = task.get("data", task)
    if "data" in task:
        made = task.get("annotations") or task.get("predictions", [])[-1:]
        kept = (one for one in made if not one.get("was_cancelled"))
        regions = [result["value"] for one in kept for result in one["result"] if "value" in result]
    else:
        lists = (value for value in task.values() if isinstance(value, list))
        regions = [one for each in lists for one in each if isinstance(one, dict)]
        # A choice for the whole recording is plain text.
        whole = (task.get(key) for key in ("label", "choice"))
        regions += [{"choices": [text]} for text in whole if text and isinstance(text, str)]
    address = next((data[key] for key in _MEDIA_KEYS if data.get(key)), None)
    if not isinstance(address, str):
        raise InputError(f"A task names no recording. Give it one of: {', '.join(_MEDIA_KEYS)}.")
    rows: dict[tuple[str, ...], list[str]] = {}
    for region in regions:
        labels = [
            one for key in region if re.search("labels$|^choices$", key) for one in region[key]
        ]
        if labels and not ("choices" in region or "end" in region):
            raise InputError(
                f"A region of {address} has no start and end in seconds. Label spans of time with "
                "Label Studio's Audio or TimeSeries tag."
            )
        span = [str(region.get(key, "")) for key in ("start", "end")]
        # Two annotators may agree.
        rows |= {(label, *span): [_url_path(address), label, *span] for label in labels}
    return list(rows.values())


def _url_path(address: str) -> str:
    if local := re.match(r"/data/local-files/?\?d=/?(.*)", address):
        return f"/{unquote(local[1])}"
    is_url = re.match(r"\w{2,}:/|\./|/data/", address)
    return unquote(urlsplit(address).path) if is_url else address
