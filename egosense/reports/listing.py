"""Activities as lines of text, with the time spent on each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from egosense.runtime.tracks import BUILT_IN_TRACKS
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
    track: str = ""


def track_order(track: str) -> tuple[int, str]:
    """A key to sort by: the built-in tracks, and then the user's own."""
    return (*BUILT_IN_TRACKS, track).index(track), track


def totals(spans: Iterable[tuple[str, float]]) -> list[Total]:
    """Adds up (activity, seconds) pairs. The activity with the most time comes first."""
    found = defaultdict(list)
    for activity, seconds in spans:
        found[activity].append(seconds)
    listed = [Total(activity, round(sum(own), 3), len(own)) for activity, own in found.items()]
    return sorted(listed, key=lambda total: -total.seconds)


def totals_by_track(spans: Iterable[tuple[str, str, float]]) -> dict[str, list[Total]]:
    """The same for (track, activity, seconds)."""
    found = defaultdict(list)
    for track, activity, seconds in spans:
        found[track].append((activity, seconds))
    return {track: totals(found[track]) for track in sorted(found, key=track_order)}


def listing(lines: Sequence[Line]) -> Iterator[str]:
    width = max((len(line.activity) for line in lines), default=0)
    track_width = max((len(line.track) for line in lines), default=0)
    for when, activity, seconds, remark, track in lines:
        about = f"{track:<{track_width}}  {remark}" if track_width else remark
        yield one_line(
            f"{when:>10}  {activity:<{width}}  {duration(seconds):>11}  {about}".rstrip()
        )


def time_spent(lines: Sequence[Line]) -> Iterator[str]:
    spent = totals_by_track((line.track, line.activity, line.seconds) for line in lines)
    return listing(
        [
            Line(f"{each.times} ×", each.activity, each.seconds, track=track)
            for track, own in spent.items()
            for each in own
        ]
    )
