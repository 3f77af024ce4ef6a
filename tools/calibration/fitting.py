"""The scorer's slopes and thresholds, by Platt scaling on few-shot episodes.

An episode teaches some activities, and asks about other recordings. Each threshold is then moved
to give one rate of false windows.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import structs

from egosense.runtime.bundle import PlattScale
from egosense.runtime.scoring.activity import ANY_DOING, Activity, Sample, track_scope
from egosense.runtime.scoring.background import CAPACITY
from egosense.runtime.scoring.scales import Scales, SensorScale, Validation
from egosense.runtime.scoring.scorer import Judge
from egosense.runtime.scoring.vectors import Vectors
from egosense.runtime.tracks import TASK
from egosense.sensors.names import Sensor
from egosense.training.bundling.calibration import fit_logistic

MOST_QUERIES = 400

# How many trials each kind of episode is worth, against the prior on the coefficients.
WORTH = 2000
# A false window costs this many times a missed one, for equal numbers of each.
FALSE_COST = 20


@dataclass(frozen=True, slots=True)
class EmbeddedClip:
    label: str
    # Examples and queries never share a group.
    group: str
    windows: Sequence[Vectors]
    # Its windows as queries. They may differ, as a sound does in another room.
    asked: Sequence[Vectors]


@dataclass(frozen=True, slots=True)
class TeachingEpisode:
    names: list[str]
    samples: list[Sample]
    run: list[Vectors]
    queries: list[Vectors]
    # (query, name)
    truth: np.ndarray


class EpisodeKind(NamedTuple):
    ways: int
    shots: int
    # The share of the other activities that are taught as background.
    background: float = 0
    # Whether a third of the recordings have gone by, unlabelled.
    run: bool = False


def draw_episodes(
    pools: Sequence[Sequence[EmbeddedClip]], kind: EpisodeKind, count: int = 24
) -> Iterator[TeachingEpisode]:
    """Each is within one pool, such as one wearer."""
    random = np.random.default_rng(kind.shots)
    for number in range(count):
        pool = pools[number % len(pools)]
        takes = [pool[int(index)] for index in random.permutation(len(pool))]
        labels = list(map(str, random.permutation(sorted({take.label for take in takes}))))
        names, samples, used = labels[: kind.ways], [], set()
        known = kind.ways + kind.background * (len(labels) - kind.ways)
        for place, label in enumerate(labels):
            own = [take for take in takes if take.label == label]
            wanted = kind.shots if label in names else 3 * (place < known)
            for index, take in enumerate(own[: min(wanted, len(own) - 1)]):
                used.add(take.group)
                samples += [
                    Sample(window, f"{label} {index}", label, frozenset([track_scope(TASK)]))
                    if label in names
                    else Sample(window, f"{label} {index}", None, frozenset([ANY_DOING]))
                    for window in take.windows
                ]
        left = list(dict.fromkeys(take.group for take in takes if take.group not in used))
        gone = left[::3] if kind.run else []
        run = [window for take in takes if take.group in gone for window in take.asked]
        used.update(gone)
        asked = [(t.label, window) for t in takes if t.group not in used for window in t.asked]
        shown, queries = zip(*asked[:MOST_QUERIES], strict=True)
        truth = np.array(shown)[:, None] == names
        yield TeachingEpisode(names, samples, run[:CAPACITY], list(queries), truth)


@dataclass(frozen=True, slots=True)
class Trials:
    """A row for each query and activity."""

    scores: np.ndarray
    validation: Validation
    matches: np.ndarray

    def report(self, scale: SensorScale) -> str:
        named = self.scores > np.maximum(
            self.validation.threshold_terms @ scale.coefficients, self.validation.floors
        )
        return f"{named[self.matches].mean():6.1%} found, {named[~self.matches].mean():5.1%} false"


def run_episodes(
    episodes: Iterable[TeachingEpisode], sensor: Sensor, general: Sequence[Sample], scales: Scales
) -> Trials:
    columns = []
    for episode in episodes:
        activities = [Activity(id=name, name=name) for name in episode.names]
        judge = Judge(activities, [*episode.samples, *general], scales=scales, vocabularies={})
        for fit, own, _ in judge.with_background(episode.run).fits(sensor, episode.queries[0]):
            scores = fit.scores(episode.queries, np.array(-np.inf))
            parts = np.broadcast_arrays(scores, *fit.validation, episode.truth[:, own])
            columns.append([part.ravel() for part in parts])
    scores, *validation, matches = (np.concatenate(own) for own in zip(*columns, strict=True))
    return Trials(scores, Validation(*validation), matches)


def fit_sensor(trials: Sequence[Trials], start: SensorScale, false_rate: float) -> SensorScale:
    scores = np.concatenate([each.scores for each in trials])
    terms = np.vstack([each.validation.threshold_terms[:, 1:] for each in trials])
    matches = np.concatenate([each.matches for each in trials])
    weights = np.concatenate([_balanced(each.matches) for each in trials])
    slope, *others, _ = fit_logistic(np.column_stack([scores, -terms]), matches, weights)
    coefficients = np.array(others) / slope
    margins = scores - terms @ coefficients
    offset = _upper_quantile(margins[~matches], weights[~matches], false_rate)
    rounded = np.round([offset, *coefficients], 3).tolist()
    return structs.replace(start, slope=round(float(slope), 3), coefficients=tuple(rounded))


def fit_words(
    margins: np.ndarray, is_right: np.ndarray, is_wrong: np.ndarray, false_rate: float
) -> PlattScale:
    """For (window, activity) arrays. Some names are neither right nor wrong."""
    known = is_right | is_wrong
    slope, _ = fit_logistic(margins[known][:, None], is_right[known], _balanced(is_right[known]))
    midpoint = np.quantile(margins[is_wrong], 1 - false_rate)
    return PlattScale(round(float(slope), 3), round(float(midpoint), 3))


def _balanced(matches: np.ndarray) -> np.ndarray:
    return WORTH * np.where(matches, 1 / matches.sum(), FALSE_COST / (~matches).sum())


def _upper_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = np.argsort(-values)
    return float(values[order][np.searchsorted(weights[order].cumsum(), share * weights.sum())])
