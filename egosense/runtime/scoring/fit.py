"""One sensor's scores: for each activity, a kernel ridge regression whose mean is its prior.

    f(x) = m(x) + k(x, X) (K + W⁻¹)⁻¹ (y - m(X))        log-odds = slope * (f - threshold)

The mean m is the prior on the scale of f, so that the two reach the threshold together. Samples
move the score near themselves, and leave it alone elsewhere.
"""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from egosense.runtime.scoring.activity import (
    ANY_DOING,
    LABELLED_WEIGHT,
    UNLABELLED_WEIGHT,
    Activity,
    Sample,
)
from egosense.runtime.scoring.ridge import Kernel, Ridge
from egosense.runtime.scoring.scales import SensorScale, SpaceScale, Validation
from egosense.runtime.scoring.vectors import CLOSE, Vectors
from egosense.runtime.tracks import LONG_SECONDS
from egosense.sensors.chunks import Floats

# ν, the score of what is most easily mistaken, is the mean of this many held-out negatives.
HARDEST = 3
# The smallest difference between two scores f that means anything.
RESOLUTION = 0.05
# A shipped sample with a higher score is somebody else doing the same thing.
SAME_ACTIVITY_SCORE = 0.4
# Without examples there is no threshold to fit. This one lets a "no" take a prior down to -4.
RULED_OUT_LOG_ODDS = 4.0
# The degrees of freedom of one long example, and how much of its margin any number more can add.
LONG_EXAMPLE_FREEDOM, FURTHER_EXAMPLES_WEIGHT = 20.0, 0.5


class Fit:
    """Arrays have a column for each of `activities`, and a row for each sample or window."""

    def __init__(
        self,
        activities: Sequence[Activity],
        samples: Sequence[Sample],
        labels: tuple[np.ndarray, np.ndarray],
        priors: np.ndarray,
        *,
        spaces: Mapping[str, SpaceScale],
        scale: SensorScale,
    ) -> None:
        """`labels` are `label_masks` of the samples, and `priors` their prior log-odds."""
        self._scale, self._samples = scale, samples
        self._kernel = Kernel([sample.vectors for sample in samples], spaces)
        # What unlabelled windows add: the change in α, their kernel, and their own α.
        self._unlabelled: tuple[Floats, Kernel, Floats] | None = None
        positive, negative = labels
        self.is_taught = positive.sum(axis=0) > 0
        gram, weights = self._kernel(self._kernel.rows), np.array([s.weight for s in samples])
        # Activities that have the same samples, as most on a track do, share one inverse.
        alike = defaultdict(list)
        for column, used in enumerate(np.ascontiguousarray((positive | negative).T)):
            alike[used.tobytes()].append(column)
        self._ridges, validated = [], np.zeros((len(Validation._fields), len(activities)))
        for columns in map(np.array, alike.values()):
            rows = np.flatnonzero((positive | negative)[:, columns[0]])
            ridge = Ridge(gram[np.ix_(rows, rows)], weights[rows])
            self._ridges.append((ridge, rows, columns))
            if len(taught := columns[self.is_taught[columns]]):
                validated[:, taught] = self._validate(ridge, rows, positive[np.ix_(rows, taught)])
        validation = Validation(*validated)
        # A long example holds so many kinds of moment that almost any window is somewhat like it,
        # and the more so the less else has been taught, and the more such examples there are.
        own, others = validation.positive_freedom, validation.negative_freedom
        lengths = np.array([activity.longest_example_seconds for activity in activities])
        further = 1 - LONG_EXAMPLE_FREEDOM / own.clip(LONG_EXAMPLE_FREEDOM)
        breadth = own / (own + others + 1) + FURTHER_EXAMPLES_WEIGHT * further
        self._margins = scale.long_example_margin * breadth
        self._margins *= (lengths / LONG_SECONDS).clip(max=1) ** 2
        close = np.array([CLOSE in sample.vectors for sample in samples], float) @ positive
        self._gesture_margins = scale.gesture_margin * close / positive.sum(axis=0).clip(1)
        self._set_thresholds(validation)
        errors, self._alphas = positive - self._mean(priors), np.zeros(positive.shape, np.float32)
        for ridge, rows, columns in self._ridges:
            self._alphas[np.ix_(rows, columns)] = ridge.solve(errors[np.ix_(rows, columns)])

    def scores(self, windows: Sequence[Vectors], priors: np.ndarray) -> np.ndarray:
        """f"""
        return self._mean(priors) + self._shifts(windows)[1]

    def log_odds(
        self, windows: Sequence[Vectors], priors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The fit's log-odds, and the priors' less what the labelled samples hold against them."""
        (by_labels, shifts), slope = self._shifts(windows), self._scale.slope
        margins = np.outer([CLOSE in window for window in windows], self._gesture_margins)
        fitted = slope * (self._mean(priors) + shifts - self.thresholds - margins)
        return fitted, priors + slope * by_labels.clip(max=0)

    def weights(self, surroundings: np.ndarray) -> np.ndarray:
        """Beside the other sensors. `surroundings` is f on the moments around examples."""
        own = self.validation
        separations = own.positives - np.max([own.negatives, own.floors, surroundings], axis=0)
        return self._scale.weight * self.is_taught * separations.clip(RESOLUTION / 2) ** 2

    def with_unlabelled(self, windows: Sequence[Vectors], weights: np.ndarray) -> "Fit":
        """With these as negatives. They bear on what examples add, and never on a prior."""
        rows = [row for row, own in enumerate(windows) if own.keys() >= self._kernel.spaces.keys()]
        if not (rows and self.is_taught.any()):
            return self
        kernel = Kernel([windows[row] for row in rows], self._kernel.spaces)
        gram, cross = kernel(kernel.rows), self._kernel(kernel.rows)
        # Alike windows share one weight, so that what goes on for hours counts as much as a moment.
        weights = weights[rows] * self.is_taught
        weights = weights / (gram.clip(0) ** 2 @ (weights > 0)).clip(1)
        fit, own = copy.copy(self), np.zeros(weights.shape, np.float32)
        changes, errors = np.zeros_like(self._alphas), -(cross @ self._alphas)
        for ridge, used, columns in self._ridges:
            changes[np.ix_(used, columns)], own[:, columns] = ridge.extended(
                cross[:, used], gram, errors[:, columns], weights[:, columns]
            )
        fit._unlabelled = changes, kernel, own
        freedom = weights.sum(axis=0) / UNLABELLED_WEIGHT
        fit._set_thresholds(self.validation._replace(unlabelled_freedom=freedom))
        return fit

    def _shifts(self, windows: Sequence[Vectors]) -> tuple[Floats, Floats]:
        """f - m by the labelled samples alone, and with the unlabelled ones."""
        similarities = self._kernel(windows)
        by_labels = similarities @ self._alphas
        if not self._unlabelled:
            return by_labels, by_labels
        changes, kernel, alphas = self._unlabelled
        return by_labels, by_labels + similarities @ changes + kernel(windows) @ alphas

    def _mean(self, priors: np.ndarray) -> np.ndarray:
        """It fades as the odds do, so a prior that says no adds nothing to what examples say."""
        mean = self.thresholds * np.exp(priors.clip(max=0)) + priors.clip(0) / self._scale.slope
        return mean.clip(max=1)

    def _set_thresholds(self, validation: Validation) -> None:
        fitted = validation.threshold_terms @ self._scale.coefficients + self._margins
        untaught = RULED_OUT_LOG_ODDS / self._scale.slope
        self.validation = validation
        self.thresholds = np.where(self.is_taught, np.maximum(fitted, validation.floors), untaught)

    def _validate(self, ridge: Ridge, rows: np.ndarray, positive: np.ndarray) -> Validation:
        """Of the examples alone, without the priors, which are calibrated by themselves."""
        samples, alphas = [self._samples[row] for row in rows], ridge.solve(positive)
        folds = np.array([sample.fold for sample in samples])
        held_out = ridge.held_out(positive.astype(np.float32), folds.tolist())

        # A lone take has no held-out score, so μ starts at an expected value, worth one take.
        expected = np.full(positive.shape[1], self._scale.usual_positive)
        is_trained = np.zeros(len(expected), bool)
        for row, column in np.argwhere(positive):
            if shrunk := samples[row].concentration:
                # A new window of a trained class is its prototype, shrunk, and otherwise noise.
                window = {s: shrunk.get(s, 0) * v for s, v in self._kernel.rows[rows[row]].items()}
                expected[column] = self._kernel([window])[0, rows] @ alphas[:, column]
                is_trained[column] = True
        further_takes = np.array([len(set(folds[own])) - 1 for own in positive.T])
        measured = (held_out * positive).sum(axis=0) / positive.sum(axis=0)

        is_own = np.array([[sample.weight == LABELLED_WEIGHT] for sample in samples])
        same = np.minimum(np.where(is_trained, expected, 1), SAME_ACTIVITY_SCORE)
        negatives = held_out.clip(0) * (~positive & (is_own | (held_out < same)))
        # A window like another activity's examples goes to whichever scores higher. Other
        # negatives have no score with which to win, so the threshold itself must keep them out.
        # Held-out scores overstate that danger, since the real fit does have those samples.
        is_unclaimed = np.array([[sample.shows is None] for sample in samples])
        unclaimed = _hardest(negatives * is_unclaimed) - 2 * RESOLUTION
        # A counter-example is silenced for sure. The fit's score at a target of 0 is -α / w.
        is_counter = is_own & is_unclaimed & [[ANY_DOING not in s.against] for s in samples]
        counters = (is_counter * -alphas / LABELLED_WEIGHT).max(axis=0) + RESOLUTION
        # Noisy copies of a lone take reach no further than it does. Those of many takes do.
        copy_share = further_takes / (further_takes + 1)
        return Validation(
            positives=(further_takes * measured + expected) / (further_takes + 1),
            negatives=_hardest(negatives),
            positive_freedom=ridge.leverages @ (positive * np.where(is_own, 1, copy_share)),
            negative_freedom=ridge.leverages @ (is_own & ~positive),
            unlabelled_freedom=np.zeros(len(expected)),
            # A class whose windows are hardly alike has a low μ, and would name anything.
            floors=np.max([unclaimed, counters, 2 * RESOLUTION * is_trained], axis=0),
        )


def label_masks(
    samples: Sequence[Sample], activities: Sequence[Activity]
) -> tuple[np.ndarray, np.ndarray]:
    """(sample, activity): where the target is 1, and where it is 0."""
    columns: dict[str | None, list[int]] = defaultdict(list)
    for column, activity in enumerate(activities):
        for scope in activity.scopes:
            columns[scope].append(column)
    members = {scope: np.array(own) for scope, own in columns.items()}
    positive, negative = np.zeros((2, len(samples), len(activities)), bool)
    for row, sample in enumerate(samples):
        positive[row, columns[sample.shows]] = True
        for scope in sample.against & members.keys():
            negative[row, members[scope]] = True
    return positive, negative & ~positive


def _hardest(scores: np.ndarray) -> np.ndarray:
    """The mean of each column's highest scores."""
    return -np.partition(-scores, min(HARDEST, len(scores)) - 1, axis=0)[:HARDEST].mean(axis=0)
