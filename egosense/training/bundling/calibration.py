"""Platt scaling of the shared space's cosines, measured on the groups that were set aside.

These lines score what one sensor knows only through the others: activities that were named or
taught without it, and a bundle's classes when it saw no labels.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from egosense.models.network import Network
from egosense.runtime.bundle import PlattScale
from egosense.sensors.chunks import Floats
from egosense.sensors.names import Subset, subsets
from egosense.training.data.samples import Flags, Samples
from egosense.training.data.splits import MOST_HELD_OUT
from egosense.training.stages.trainer import Trainer

MOST_CLUSTERS = 40
EXAMPLES_PER_CLASS = 5
LEAST_GROUPS = 4
# A sensor is believed if its AUROC is at least this, and its 95% interval lies above chance.
LEAST_AUROC = 0.55
# A class's line may reject this share of the windows that it ranks rightly.
REJECTED_SHARE = 0.05
# A cap on that line's midpoint, since takes of one sitting are more alike than later ones will be.
HIGHEST_THRESHOLD = 0.85

# A Gaussian prior's width on a slope. It keeps a fit to a few dozen windows finite and modest.
TYPICAL_SLOPE = 30.0
# Lines assume these odds for an activity, however many others there are.
PRIOR_ODDS = 1 / 6


@dataclass(frozen=True, slots=True)
class Trust:
    """How well a set of sensors recognises, through the shared space, what the others learned."""

    windows: int
    auroc: float
    # Half the width of its 95% interval.
    margin: float
    line: PlattScale

    @property
    def believed(self) -> bool:
        return self.auroc >= LEAST_AUROC and self.auroc - self.margin > 0.5


def fit_class_lines(
    trainer: Trainer, network: Network, labelled: Subset
) -> dict[Subset, PlattScale]:
    """For each set of sensors that saw no labels. The classes reach it only through this line."""
    data, lines, plain = trainer.data, {}, []
    if not (unlabelled := tuple(sensor for sensor in network.sensors if sensor not in labelled)):
        return {}
    means = trainer.class_means(network, data.fit.labelled().only(labelled)).numpy()
    for subset in subsets(network.sensors):
        samples = _having(data.held_out, subset) or _having(data.fit.labelled(), subset)
        if samples := samples.at_most(MOST_HELD_OUT):
            cosines = _fused(trainer, network, samples) @ means.T
            matches = samples.labels[:, None] == data.classes
            lines[subset] = open_set_line(cosines, matches)
            plain.append(fit_line(cosines, matches))
    # Sensors that no labelled recording has borrow the least steep of the others' lines. They come
    # less near to a class than those do, so its midpoint is not raised.
    borrowed = min(plain, key=lambda line: line.slope)
    return {subset: lines.get(subset, borrowed) for subset in subsets(unlabelled)}


def open_set_line(cosines: np.ndarray, matches: np.ndarray) -> PlattScale:
    """`fit_line`, with its midpoint raised until it only just keeps the right answers.

    Training pushes the classes apart, so an unrelated window lies nearer to a class than the other
    classes' windows do. A line that was fitted against those alone would name it.
    """
    line, right = fit_line(cosines, matches), matches & (cosines == cosines.max(axis=1)[:, None])
    lowest = np.quantile(cosines[right], REJECTED_SHARE) if right.any() else -1
    return PlattScale(line.slope, max(line.midpoint, min(float(lowest), HIGHEST_THRESHOLD)))


def measure_trust(trainer: Trainer, network: Network, *, by_labels: bool) -> dict[Subset, Trust]:
    measure = _trust_by_labels if by_labels else _trust_by_clusters
    found = {subset: measure(trainer, network, subset) for subset in subsets(network.sensors)}
    return {subset: trust for subset, trust in found.items() if trust}


def _trust_by_labels(trainer: Trainer, network: Network, subset: Subset) -> Trust | None:
    """Single examples, from any one sensor, stand in for an activity that is taught later."""
    unseen = trainer.data.other_classes.only(network.sensors)
    pool = unseen if len(unseen.classes) > 1 else trainer.data.held_out.only(network.sensors)
    asked, taught = _having(pool, subset), pool.of_each_class(EXAMPLES_PER_CLASS)
    if not asked or not taught:
        return None
    present = taught.presence(network.sensors)
    examples = trainer.infer(network, taught).embeddings.numpy()[:, 1:][present]
    owners = taught[np.nonzero(present)[0]]
    cosines = _fused(trainer, network, asked) @ examples.T
    # A window is not compared with an example from its own row.
    cosines[asked.rows[:, None] == owners.rows] = np.nan
    return _trust(cosines, asked.labels[:, None] == owners.labels, asked.rows)


def _trust_by_clusters(trainer: Trainer, network: Network, subset: Subset) -> Trust | None:
    """Windows that another sensor finds alike stand in for an activity."""
    teacher = tuple(sensor for sensor in network.sensors if sensor not in subset)[:1]
    taught = trainer.data.fit.only(teacher).at_most(MOST_HELD_OUT)
    asked = _having(trainer.data.held_out, teacher + subset)
    if min(len(taught), len(asked)) < 2:
        return None
    count = min(max(round(math.sqrt(len(taught) / 2)), 2), MOST_CLUSTERS)
    centres = cluster(_fused(trainer, network, taught), count)
    seen, cosines = (_fused(trainer, network, asked.only(s)) @ centres.T for s in (teacher, subset))
    # With too few groups for an interval, each piece of a recording counts as one.
    few = len(np.unique(asked.groups)) < LEAST_GROUPS
    groups = (asked.grouped_by_piece() if few else asked).groups
    return _trust(cosines, seen.argmax(axis=1)[:, None] == np.arange(len(centres)), groups)


def _having(samples: Samples, subset: Subset) -> Samples:
    return samples[np.flatnonzero(samples.presence(subset).all(axis=1))].only(subset)


def _fused(trainer: Trainer, network: Network, samples: Samples) -> Floats:
    return trainer.infer(network, samples).embeddings[:, 0].numpy()


def _trust(cosines: np.ndarray, matches: np.ndarray, groups: np.ndarray) -> Trust | None:
    """NaN marks a pair to leave out. The interval counts a group's windows as one observation."""
    areas = auroc_by_window(cosines, matches)
    usable = ~np.isnan(areas)
    means = [areas[usable & (groups == group)].mean() for group in np.unique(groups[usable])]
    if len(means) < 2:
        return None
    margin = float(stats.t.ppf(0.975, len(means) - 1) * stats.sem(means))
    return Trust(int(usable.sum()), float(np.mean(means)), margin, fit_line(cosines, matches))


def fit_line(cosines: np.ndarray, matches: Flags) -> PlattScale:
    """For (windows, candidates). A cosine of NaN is left out."""
    windows, known = len(cosines), ~np.isnan(cosines)
    cosines, matches = cosines[known], matches[known]
    weights = np.where(
        matches, windows / max(matches.sum(), 1), windows / PRIOR_ODDS / max((~matches).sum(), 1)
    )
    slope, offset = fit_logistic(cosines[:, None], matches, weights)
    return PlattScale(float(slope), float(-offset / slope))


def fit_logistic(features: np.ndarray, matches: Flags, weights: np.ndarray) -> np.ndarray:
    """Weighted logistic regression: each column's non-negative coefficient, then the offset."""
    design = np.column_stack([features, np.ones(len(features))])

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ line
        prior = line / TYPICAL_SLOPE**2
        value = weights @ (np.logaddexp(0, logits) - matches * logits) + prior @ line / 2
        return value, (weights * (special.expit(logits) - matches)) @ design + prior

    # The first column is the score itself. Its slope stays positive, so that it still ranks.
    bounds = [(0.1, None), *[(0, None)] * (features.shape[1] - 1), (None, None)]
    return optimize.minimize(cost, np.eye(len(bounds))[0], jac=True, bounds=bounds).x


def auroc_by_window(cosines: np.ndarray, matches: Flags) -> np.ndarray:
    """Each window's AUROC: how often a match is closer than a non-match. NaN without both."""
    known = ~np.isnan(cosines)
    matches = matches & known
    ranks = stats.rankdata(np.where(known, cosines, np.inf), axis=1)
    count = matches.sum(axis=1)
    pairs = count * (known.sum(axis=1) - count)
    above = (ranks * matches).sum(axis=1) - count * (count + 1) / 2
    return np.where(pairs > 0, above / np.maximum(pairs, 1), np.nan)


def cluster(points: np.ndarray, count: int) -> np.ndarray:
    """Unit centres of unit rows, by k-means from points that lie far apart."""
    chosen = [0]
    nearest = points @ points[0]
    while len(chosen) < min(count, len(points)):
        chosen.append(int(nearest.argmin()))
        nearest = np.maximum(nearest, points @ points[chosen[-1]])
    centres = points[chosen]
    for _ in range(10):
        sums = 1e-6 * centres
        np.add.at(sums, (points @ centres.T).argmax(axis=1), points)
        centres = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return centres
