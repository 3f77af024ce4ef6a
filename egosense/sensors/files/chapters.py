"""A GoPro's take, which the camera cuts into files of a few gigabytes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from egosense.errors import InputError
from egosense.sensors.began import Began
from egosense.sensors.files.media import probe

# GH020042 is the second chapter of take 42. Until the HERO6, GP010042 followed GOPR0042.
_CHAPTER = re.compile(r"G(?:OPR|(?P<kind>[HXSP])(?P<number>\d\d))(?P<take>\d{4})\.(MP4|360)", re.I)


def takes(videos: Iterable[Path]) -> dict[Path, list[Path]]:
    """The files of each recording, in order, by its name. Several chapters have a pattern."""
    runs = defaultdict(list)
    for path in sorted(videos, key=_number):
        runs[_pattern(path)].append(path)
    found: dict[Path, list[Path]] = {}
    for pattern, paths in runs.items():
        is_whole = len(paths) > 1 and list(map(_number, paths)) == list(range(len(paths)))
        found |= {pattern: paths} if is_whole else {path: [path] for path in paths}
    return found


def chapter_start(path: Path, stated: Began) -> Began:
    """Most models give every chapter the time at which the take began."""
    if not _number(path):
        return stated
    pattern = _pattern(path)
    siblings = (one for one in path.parent.glob(pattern.name) if _pattern(one) == pattern)
    earlier = sorted((one for one in siblings if _number(one) < _number(path)), key=_number)
    with suppress(InputError):
        before = [probe(one, may_be_cut=True) for one in earlier]
        if before and stated.time > before[0].began.time + 1:
            return stated
        if len(before) == _number(path):
            seconds = sum(media.length for media in before)
            return replace(stated.shifted(seconds), basis="its take's time and earlier chapters")
    return replace(stated, certainty="guessed", basis="its take's time, with a chapter missing")


def _pattern(path: Path) -> Path:
    if not (found := _CHAPTER.fullmatch(path.name)):
        return path
    is_old = (found["kind"] or "P").upper() == "P"
    return path.with_name(
        (path.name[0] + "???" if is_old else path.name[:2] + "??") + path.name[4:]
    )


def _number(path: Path) -> int:
    """How many chapters come before it."""
    found = _CHAPTER.fullmatch(path.name)
    if not found or not found["kind"]:
        return 0
    return max(0, int(found["number"]) - (found["kind"].upper() != "P"))
