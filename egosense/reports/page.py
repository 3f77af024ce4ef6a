"""One self-contained page: the time spent on each activity, and timelines."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import jinja2

from egosense.reports.listing import totals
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


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    start: float
    end: float
    # Puts one of its times into words.
    label: Callable[[float], str]
    rows: Sequence[Row]
    sensors: Mapping[str, Iterable[tuple[float, float]]] = field(default_factory=dict)


def page(title: str, about: str, sections: Sequence[Section], problems: Sequence[str] = ()) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    pages.filters.update(duration=duration, counted=counted)
    spent = totals((row.activity, row.end - row.start) for each in sections for row in each.rows)
    # Steps of the golden angle give activities of adjacent rank distinct colours.
    hues = {total.activity: (170 + 137 * rank) % 360 for rank, total in enumerate(spent)}
    return pages.get_template("report.html").render(
        title=title, about=about, sections=sections, problems=problems, totals=spent, hues=hues
    )
