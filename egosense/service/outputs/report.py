"""A run or a replay as one self-contained page."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from egosense.reports.page import Row, Section, page
from egosense.sensors.files.strips import strip_of
from egosense.sensors.files.tracks import Source
from egosense.service.outputs.annotations import media_address
from egosense.service.outputs.timeline import EventSpan, Timeline
from egosense.text import counted
from egosense.wording import clock, duration

OPENING = rb"\s*<!doctype html>.*<title>egosense report</title>"
# Events with a strip of pictures: about 10 MB in all.
MAX_PICTURED_EVENTS = 400


class Report:
    """Renders a run or a replay. An event in a recording gets pictures, and a link into it."""

    def __init__(
        self, folder: Path, sources: Mapping[str, Source], problems: Sequence[str]
    ) -> None:
        """`sources` grows as they are read, and `problems` with why any could not be."""
        self._folder, self._sources, self._problems = folder, sources, problems
        self._pictures: dict[str, str] = {}

    @property
    def has_pictures(self) -> bool:
        return bool(self._pictures)

    def render(self, timelines: Sequence[Timeline], is_whole: bool) -> str:
        sections = [self._section(self._sources.get(each.source), each) for each in timelines]
        recorded = duration(sum(each.end - each.start for each in timelines))
        about = f"{recorded} from {counted(len(timelines), 'source')}"
        caution = (
            "This report is incomplete: it was interrupted, or is still being written. It ends at "
            f"{clock(timelines[-1].end)} of {timelines[-1].source}."
        ) * (not is_whole)
        return page("Activity report", about, sections, self._problems, caution=caution)

    def _section(self, source: Source | None, timeline: Timeline) -> Section:
        events = sorted(timeline.events, key=lambda event: event.start)
        return Section(
            timeline.source,
            timeline.start,
            timeline.end,
            clock,
            [self._row(source, timeline, event) for event in events],
            {sensor: spans for sensor, spans in timeline.sensors.items() if spans},
            [Row(*span, remark="", track=t) for t, span in timeline.context_between_events()],
            # That it is cut short is one of them.
            [f"Note: {warning.rstrip('.')}." for warning in (source.warnings if source else ())],
        )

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
        if source and (address := media_address(source, self._folder)):
            link = (
                f"./{address}#t={event.start + source.offset:.1f},{event.end + source.offset:.1f}"
            )
        picture = self._pictures.get(event.id, "")
        return Row(event.activity, event.start, event.end, remark, picture, link, event.track)
