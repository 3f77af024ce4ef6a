"""The field's metrics for actions in time, on spans rather than frames.

Frame accuracy, the edit score and F1@k are those of Lea and others, as MS-TCN's evaluation computes
them, with unlabelled time as its background. Mean average precision is ActivityNet's, at the
thresholds of Ego4D's Moments benchmark.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

F1_OVERLAPS = (10, 25, 50)
MOMENTS_OVERLAPS = (0.1, 0.2, 0.3, 0.4, 0.5)
# Times are given to a millisecond, so an overlap of exactly a threshold must not be rounded away.
_SLACK = 1e-9


class Action(NamedTuple):
    start: float
    end: float
    label: str = ""
    score: float = 0.0


class Timeline(NamedTuple):
    """One recording."""

    seconds: float
    true: Sequence[Action]
    predicted: Sequence[Action]

    def within(self, kept: Iterable[Action]) -> "Timeline":
        """As if all other frames had been cut out."""
        spans = joined(Action(each.start, each.end) for each in kept)
        edges = np.array([span[:2] for span in spans]).reshape(-1, 2)
        elapsed = np.append(0, np.diff(edges).cumsum())
        new_edges = elapsed.repeat(2)[1:-1]

        def moved(actions: Sequence[Action]) -> list[Action]:
            times = np.interp([each[:2] for each in actions], edges.ravel(), new_edges).tolist()
            pairs = zip(times, actions, strict=True)
            return [Action(start, end, *each[2:]) for (start, end), each in pairs if end > start]

        if not spans:
            return Timeline(0.0, [], [])
        return Timeline(float(elapsed[-1]), moved(self.true), moved(self.predicted))


class SegmentationScores(Struct, frozen=True, kw_only=True):
    """Shares from 0 to 1, or None where there was nothing to count."""

    frame_accuracy: float | None
    edit_score: float | None
    # By the least temporal intersection over union (tIoU), in per cent.
    f1: dict[str, float | None]
    # By the least tIoU, and "average".
    mean_average_precision: dict[str, float | None]


def segmentation_scores(timelines: Sequence[Timeline]) -> SegmentationScores:
    # Frames cannot show where one span of a label ends and the next begins.
    framed = [Timeline(one.seconds, joined(one.true), joined(one.predicted)) for one in timelines]
    seconds = sum(one.seconds for one in timelines)
    by_overlap = {f"{x:g}": mean_average_precision(timelines, x) for x in MOMENTS_OVERLAPS}
    return SegmentationScores(
        frame_accuracy=1 - sum(map(_wrong_seconds, framed)) / seconds if seconds else None,
        edit_score=_mean(_edit_score(one) for one in framed),
        f1={str(overlap): _f1(framed, overlap / 100) for overlap in F1_OVERLAPS},
        mean_average_precision=by_overlap | {"average": _mean(by_overlap.values())},
    )


def joined(actions: Iterable[Action]) -> list[Action]:
    """In order of time, with those of one label that touch or overlap as one."""
    found: list[Action] = []
    for each in sorted(actions, key=lambda each: (each.label, each.start)):
        if found and found[-1].label == each.label and each.start <= found[-1].end + _SLACK:
            found[-1] = found[-1]._replace(end=max(found[-1].end, each.end))
        else:
            found.append(each)
    return sorted(found)


def mean_average_precision(timelines: Sequence[Timeline], least: float) -> float | None:
    """Over the labels that happened. Each prediction, best first, takes its nearest free span."""
    counts = Counter(span.label for one in timelines for span in one.true)
    outcomes = defaultdict(list)
    for one in timelines:
        is_free = np.ones(len(one.true), bool)
        ranked = sorted(one.predicted, key=lambda each: -each.score)
        for each, overlaps in zip(ranked, _overlaps(ranked, one.true), strict=True):
            if is_hit := (overlaps * is_free).max(initial=0) >= least - _SLACK:
                is_free[(overlaps * is_free).argmax()] = False
            outcomes[each.label].append((each.score, is_hit))
    areas = []
    for label, count in counts.items():
        hits = np.array([hit for _, hit in sorted(outcomes[label], key=lambda x: -x[0])], bool)
        precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
        interpolated = np.maximum.accumulate(precisions[::-1])[::-1]
        areas.append(float(interpolated[hits].sum()) / count)
    return _mean(areas)


def _wrong_seconds(timeline: Timeline) -> float:
    """A moment is right when it has just the labels that it should, be they none or several."""
    changes = sorted(
        (min(time, timeline.seconds), each.label, sign * step)
        for sign, actions in ((1, timeline.true), (-1, timeline.predicted))
        for each in actions
        for time, step in ((each.start, 1), (each.end, -1))
    )
    missing, wrong = Counter[str](), 0.0
    for (time, label, step), (until, _, _) in pairwise(changes):
        missing[label] += step
        wrong += (until - time) * any(missing.values())
    return wrong


def _edit_score(timeline: Timeline) -> float | None:
    """One less the Levenshtein distance of the two orders of labels, over the longer's length."""
    true = np.array([span.label for span in timeline.true], str)
    distances = steps = np.arange(len(true) + 1)
    for each in timeline.predicted:
        best = np.minimum(distances[1:] + 1, distances[:-1] + (true != each.label))
        distances = np.minimum.accumulate(np.append(distances[0] + 1, best) - steps) + steps
    longer = max(len(true), len(timeline.predicted))
    return 1 - float(distances[-1]) / longer if longer else None


def _f1(timelines: Sequence[Timeline], least: float) -> float | None:
    """A prediction may match only the span that it overlaps best, and a span is matched once."""
    matched = 0
    for one in timelines:
        rows = _overlaps(one.predicted, one.true)
        matched += len({row.argmax() for row in rows if row.max(initial=0) >= least - _SLACK})
    total = sum(len(one.true) + len(one.predicted) for one in timelines)
    return 2 * matched / total if total else None


def _overlaps(predicted: Sequence[Action], true: Sequence[Action]) -> Iterable[np.ndarray]:
    """For each prediction, its tIoU with each true span, or 0 where their labels differ."""
    starts, ends = np.array([span[:2] for span in true]).reshape(-1, 2).T
    labels = np.array([span.label for span in true], str)
    for each in predicted:
        shared = (np.minimum(ends, each.end) - np.maximum(starts, each.start)).clip(0)
        whole = np.maximum(ends, each.end) - np.minimum(starts, each.start)
        yield shared / whole.clip(_SLACK) * (labels == each.label)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
