"""A run or a replay as one self-contained page."""

import os
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from egosense.reports.page import Row, Section, page
from egosense.sensors.files.strips import strip_of
from egosense.sensors.files.tracks import Source
from egosense.service.outputs.timeline import EventSpan, Timeline
from egosense.text import counted
from egosense.wording import clock, duration

OPENING = rb"\s*<!doctype html>.*<title>egosense report</title>"
# Events with a strip of pictures: about 10 MB in all.
MAX_PICTURED_EVENTS = 400


class Report:
    """Renders a run or a replay. An event in a recording gets pictures, and a link into it."""

    def __init__(self, path: Path, noted: Sequence[Source | str]) -> None:
        """`noted` grows, with each source and each reason why one could not be read."""
        self._path, self._noted = path, noted
        self._pictures: dict[str, str] = {}

    def __call__(self, timelines: Sequence[Timeline]) -> dict[Path, str]:
        sources = {each.name: each for each in self._noted if isinstance(each, Source)}
        sections = [
            Section(
                each.source,
                each.start,
                each.end,
                clock,
                [
                    self._row(sources.get(each.source), each, e)
                    for e in sorted(each.events, key=lambda e: e.start)
                ],
                {sensor: spans for sensor, spans in each.sensors.items() if spans},
            )
            for each in timelines
        ]
        recorded = duration(sum(each.end - each.start for each in timelines))
        about = f"{recorded} from {counted(len(timelines), 'source')}"
        problems = [each for each in self._noted if isinstance(each, str)]
        return {self._path: page("Activity report", about, sections, problems)}

    def _row(self, source: Source | None, timeline: Timeline, event: EventSpan) -> Row:
        remark = f"best score {event.score:.2f} · {event.reason or 'still going'}"
        link = ""
        # Pictures come from the longest part of the event in which the camera was in use.
        spans = ((max(a, event.start), min(b, event.end)) for a, b in timeline.sensors["video"])
        start, end = max(spans, key=lambda span: span[1] - span[0], default=(1, 0))
        if source and event.reason and start <= end and event.id not in self._pictures:
            has_room = len(self._pictures) < MAX_PICTURED_EVENTS
            if has_room and (found := strip_of(source, start, end)):
                self._pictures[event.id] = f"data:image/jpeg;base64,{b64encode(found).decode()}"
        if source and source.path.is_file() and (source.video or source.audio):
            relative = Path(os.path.relpath(source.path.absolute(), self._path.absolute().parent))
            link = f"./{quote(os.fsencode(relative.as_posix()))}"
            link += f"#t={event.start + source.offset:.1f},{event.end + source.offset:.1f}"
        picture = self._pictures.get(event.id, "")
        return Row(event.activity, event.start, event.end, remark, picture, link)
