"""Events for other programs to show beside a recording: a player, ELAN and Label Studio."""

import html
import json
import mimetypes
import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from egosense.reports.listing import track_order
from egosense.runtime.tracks import BUILT_IN_TRACKS, TASK
from egosense.service.outputs.timeline import EventSpan, Timeline
from egosense.wording import one_line

if TYPE_CHECKING:
    from egosense.sensors.files.tracks import Source

_EAF_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def webvtt(timeline: Timeline) -> str:
    """A cue's identifier, which players do not show, has the event's track."""
    cues = []
    for number, event in enumerate(_in_order(timeline), start=1):
        start, end = map(_cue_time, _milliseconds(event))
        identifier = f"{_cue_text(event.track)} {number}\n" if event.track else ""
        cues.append(f"{identifier}{start} --> {end}\n{_cue_text(event.activity)}\n")
    return "\n".join(["WEBVTT\n", *cues])


def elan(timeline: Timeline, source: "Source | None", folder: Path) -> str:
    """An EAF 3.0 document, to be saved in `folder`."""
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    root = Element(
        "ANNOTATION_DOCUMENT", _EAF_SCHEMA, AUTHOR="egosense", DATE=now, FORMAT="3.0", VERSION="3.0"
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if source and (address := media_address(source, folder)):
        usual = "video/*" if source.video else "audio/*"
        SubElement(
            header,
            "MEDIA_DESCRIPTOR",
            MEDIA_URL=source.path.absolute().as_uri(),
            RELATIVE_MEDIA_URL=f"./{address}",
            MIME_TYPE=mimetypes.guess_type(source.path)[0] or usual,
            TIME_ORIGIN=str(round(1000 * source.offset)),
        )
    elif source:
        # ELAN cannot play an IMU log, but `teach` needs to find it again.
        SubElement(header, "PROPERTY", NAME="source").text = one_line(str(source.path.absolute()))
    events = _in_order(timeline)
    # ELAN takes the order of the slots for the order in time.
    times = sorted((time, e.id, side) for e in events for side, time in enumerate(_milliseconds(e)))
    order, slots = SubElement(root, "TIME_ORDER"), {}
    for number, (time, event_id, side) in enumerate(times, start=1):
        slots[event_id, side] = f"ts{number}"
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time))
    numbers = count(1)
    for name, own in _tiers(events).items():
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="activity", TIER_ID=one_line(name))
        for event in own:
            annotation = SubElement(
                SubElement(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{next(numbers)}",
                TIME_SLOT_REF1=slots[event.id, 0],
                TIME_SLOT_REF2=slots[event.id, 1],
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = one_line(event.activity)
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(events))
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="activity", TIME_ALIGNABLE="true")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def label_studio(timelines: Sequence[Timeline], sources: Mapping[str, "Source"]) -> str:
    """A task for each recording, with the events as predictions of audio regions."""
    names = sorted({event.activity for timeline in timelines for event in timeline.events})
    tasks = []
    for timeline in timelines:
        source = sources.get(timeline.source)
        # Label Studio serves no file outside its document root, so the address begins at /.
        address = source and media_address(source, Path(source.path.absolute().anchor))
        data = {
            "audio": f"/data/local-files/?d={address}" if address else timeline.source,
            "source": timeline.source,
            "labels": [{"value": name} for name in names],
        }
        regions = [_region(e, source.offset if source else 0.0) for e in _in_order(timeline)]
        prediction = {"model_version": "egosense", "result": regions}
        tasks.append({"data": data, "predictions": [prediction]})
    return json.dumps(tasks, indent=1) + "\n"


def media_address(source: "Source", folder: Path) -> str | None:
    """Its relative URL from that folder, if it is a file that can be played."""
    if not (source.path.is_file() and (source.video or source.audio)):
        return None
    relative = Path(os.path.relpath(source.path.absolute(), folder.absolute()))
    return quote(os.fsencode(relative.as_posix()))


def _region(event: EventSpan, offset: float) -> dict[str, Any]:
    start, end = (round(time / 1000 + offset, 3) for time in _milliseconds(event))
    return {
        "id": event.id,
        "from_name": "label",
        "to_name": "audio",
        "type": "labels",
        "value": {"start": start, "end": end, "labels": [event.activity]},
        "score": event.score,
        "meta": {"text": [event.track]},
    }


def _tiers(events: Sequence[EventSpan]) -> dict[str, list[EventSpan]]:
    """One for each track. A tier allows no overlap, so a knock during speech goes to "sound #2"."""
    tiers: dict[tuple[str, int], list[EventSpan]] = {(track, 1): [] for track in BUILT_IN_TRACKS}
    for event in events:
        for number in count(1):
            own = tiers.setdefault((event.track or TASK, number), [])
            if not own or _milliseconds(own[-1])[1] <= _milliseconds(event)[0]:
                own.append(event)
                break
    return {
        track if number == 1 else f"{track} #{number}": tiers[track, number]
        for track, number in sorted(tiers, key=lambda key: (track_order(key[0]), key[1]))
    }


def _in_order(timeline: Timeline) -> list[EventSpan]:
    return sorted(timeline.events, key=lambda event: event.start)


def _milliseconds(event: EventSpan) -> tuple[int, int]:
    """All three formats need a span that lasts, and a photo's event does not."""
    start = round(1000 * event.start)
    return start, max(round(1000 * event.end), start + 1)


def _cue_time(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"


def _cue_text(text: str) -> str:
    return html.escape(one_line(text), quote=False)
