"""One self-contained page: the time spent on each activity, and timelines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import jinja2

from egosense.reports.listing import totals_by_track, track_order
from egosense.text import counted
from egosense.wording import duration


@dataclass(frozen=True, slots=True)
class Row:
    activity: str
    start: float
    end: float
    remark: str
    picture: str = ""
    link: str = ""
    track: str = ""


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    start: float
    end: float
    # Puts one of its times into words.
    label: Callable[[float], str]
    rows: Sequence[Row]
    sensors: Mapping[str, Iterable[tuple[float, float]]] = field(default_factory=dict)
    # Drawn and added up like the rows, but not listed.
    context: Sequence[Row] = ()
    # What the reader must know, such as that the recording is cut short.
    cautions: Sequence[str] = ()

    @property
    def lanes(self) -> dict[str, list[Row]]:
        """By track, or by name if there is none. The longest come first, to be drawn underneath."""
        found = defaultdict(list)
        for row in sorted([*self.context, *self.rows], key=lambda row: row.start - row.end):
            found[row.track or row.activity].append(row)
        return {track: found[track] for track in sorted(found, key=track_order)}


def page(
    title: str,
    about: str,
    sections: Sequence[Section],
    problems: Sequence[str] = (),
    *,
    caution: str = "",
) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    pages.filters.update(duration=duration, counted=counted)
    rows = [row for each in sections for row in (*each.rows, *each.context)]
    spent = totals_by_track((row.track, row.activity, row.end - row.start) for row in rows)
    ranked = [total for own in spent.values() for total in own]
    return pages.get_template("report.html").render(
        title=title,
        about=about,
        caution=caution,
        sections=sections,
        problems=problems,
        totals=spent,
        longest=max((total.seconds for total in ranked), default=0),
        # Steps of the golden angle give activities of adjacent rank distinct colours.
        hues={total.activity: (170 + 137 * rank) % 360 for rank, total in enumerate(ranked)},
    )
