"""Activities as lines of text, with the time spent on each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from egosense.wording import duration, one_line


class Total(NamedTuple):
    activity: str
    seconds: float
    times: int


class Line(NamedTuple):
    when: str
    activity: str
    seconds: float
    remark: str = ""


def totals(spans: Iterable[tuple[str, float]]) -> list[Total]:
    """Adds up (activity, seconds) pairs. The activity with the most time comes first."""
    found = defaultdict(list)
    for activity, seconds in spans:
        found[activity].append(seconds)
    listed = [Total(activity, round(sum(own), 3), len(own)) for activity, own in found.items()]
    return sorted(listed, key=lambda total: -total.seconds)


def listing(lines: Sequence[Line]) -> Iterator[str]:
    width = max((len(line.activity) for line in lines), default=0)
    for when, activity, seconds, remark in lines:
        yield one_line(
            f"{when:>10}  {activity:<{width}}  {duration(seconds):>11}  {remark}".rstrip()
        )


def time_spent(lines: Sequence[Line]) -> Iterator[str]:
    own = totals((line.activity, line.seconds) for line in lines)
    return listing([Line(f"{each.times} ×", each.activity, each.seconds) for each in own])
