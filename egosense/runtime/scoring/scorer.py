"""Is this window more like the activity than like the rest of the wearer's life?

For each activity:

1. Words, pretrained classifiers and trained classes give each sensor's prior (priors.py).
2. Each sensor has one kernel ridge fit to the labelled samples, whose mean is that prior (fit.py).
3. Unlabelled windows join that fit as light negatives, as far as its score makes them unlikely.
4. The sensors that have examples are averaged, by how well each tells the activity apart. A prior
   that no sample contradicts can also name it alone: the camera need not agree with the IMU.
"""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from egosense.runtime.bundle import SharedSpec
from egosense.runtime.scoring.activity import LABELLED_WEIGHT, UNLABELLED_WEIGHT, Activity, Sample
from egosense.runtime.scoring.fit import Fit, label_masks
from egosense.runtime.scoring.priors import Priors
from egosense.runtime.scoring.scales import Scales
from egosense.runtime.scoring.vectors import SPACES, Vectors, by_spaces, sensors_in
from egosense.sensors.chunks import Floats
from egosense.sensors.names import SENSORS, Sensor

# A brief activity, such as a knock, is judged on segments: short parts of a window. This is their
# length in seconds, or None for whole windows.
Length = float | None

# An unlabelled window's weight falls as this power of 1 - its score. One that nearly passes may
# well be the activity, and must not talk itself down.
DOUBT_POWER = 8
# Past this, log-odds grow slowly, so that scores near 0 or 1 can still be ranked.
LINEAR_LOG_ODDS = 6.0


@dataclass(frozen=True, slots=True)
class Judgement:
    """One window, with a row for each of the scorer's activities."""

    # NaN where the sensors cannot judge the activity.
    log_odds: np.ndarray
    # Each sensor's part of the log-odds: a column for each of SENSORS.
    evidence: np.ndarray
    # By row, a brief activity's log-odds on each segment. The window's is the highest.
    by_segment: dict[int, np.ndarray]

    @property
    def scores(self) -> np.ndarray:
        return to_scores(self.log_odds)

    @property
    def best(self) -> int | None:
        judged = np.flatnonzero(~np.isnan(self.log_odds))
        return int(judged[self.log_odds[judged].argmax()]) if len(judged) else None


class Scorer:
    """`samples` has whole windows, and segments of each length that an activity asks for."""

    def __init__(
        self,
        activities: Sequence[Activity],
        samples: Mapping[Length, Sequence[Sample]],
        *,
        scales: Scales,
        vocabularies: Mapping[str, Floats],
        shared: SharedSpec | None = None,
    ) -> None:
        self.activities, self.sample_count = tuple(activities), len(samples.get(None, ()))
        # The activities that are judged at each length.
        self.rows: dict[Length, list[int]] = {None: []}
        for row, activity in enumerate(activities):
            self.rows.setdefault(activity.brief_seconds, []).append(row)
        self.segment_lengths = sorted(length for length in self.rows if length)
        self.judges = {
            length: Judge(
                [activities[row] for row in rows],
                samples.get(length, ()),
                scales=scales,
                vocabularies=vocabularies,
                shared=shared,
            )
            for length, rows in self.rows.items()
        }

    def with_background(self, background: Mapping[Length, Sequence[Vectors]]) -> "Scorer":
        """This scorer, with a sample of ordinary life as its unlabelled windows."""
        scorer = copy.copy(self)
        scorer.judges = {
            length: judge.with_background(background.get(length, ()))
            for length, judge in self.judges.items()
        }
        return scorer

    def judge(
        self, window: Vectors, segments: Mapping[float, Sequence[Vectors]] | None = None
    ) -> Judgement:
        """`segments` are the window's parts, by length. With none, the whole window is judged."""
        count, by_segment = len(self.activities), dict[int, np.ndarray]()
        log_odds, evidence = np.zeros(count), np.zeros((count, len(SENSORS)))
        for length, rows in self.rows.items():
            own, parts = self.judges[length]((segments or {}).get(length or 0) or [window])
            best = np.nan_to_num(own, nan=-np.inf).argmax(axis=0), np.arange(len(rows))
            log_odds[rows], evidence[rows] = own[best], parts[best]
            if length:
                by_segment |= dict(zip(rows, own.T, strict=True))
        return Judgement(log_odds, evidence, by_segment)

    def log_odds(self, windows: Sequence[Vectors]) -> np.ndarray:
        """(window, activity), as `judge` gives them with no segments, but many times faster."""
        log_odds = np.zeros((len(windows), len(self.activities)))
        for length, rows in self.rows.items():
            log_odds[:, rows] = self.judges[length](windows)[0]
        return log_odds

    def can_judge(self, sensor: Sensor, *, words_match_video: bool) -> np.ndarray:
        """Which activities this sensor can judge on its own."""
        able = np.zeros(len(self.activities), bool)
        for length, rows in self.rows.items():
            able[rows] = self.judges[length].priors.can_judge(sensor, words_match_video)
        return able


# A sensor's fits, each with its activities' columns and their weights beside the other sensors.
Fits = list[tuple[Fit, list[int], np.ndarray]]


class Judge:
    """The activities that are judged at one length.

    Nothing is fitted until a window is judged, since a fit depends on which spaces it has.
    """

    def __init__(
        self,
        activities: Sequence[Activity],
        samples: Sequence[Sample],
        *,
        scales: Scales,
        vocabularies: Mapping[str, Floats],
        shared: SharedSpec | None = None,
    ) -> None:
        self._activities, self._scales = activities, scales
        self._samples = [sample for sample in samples if sample.weight != UNLABELLED_WEIGHT]
        self._labels = label_masks(self._samples, activities)
        # The moments around examples, each of which bears on its own activity alone.
        nearby = [sample for sample in samples if sample.weight == UNLABELLED_WEIGHT]
        self._nearby = [sample.vectors for sample in nearby], label_masks(nearby, activities)[1]
        examples = [
            [self._samples[r].vectors for r in own.nonzero()[0]] for own in self._labels[0].T
        ]
        self._shown = [{space for window in own for space in window} for own in examples]
        self.priors = Priors(activities, examples, vocabularies, scales, shared)
        self._background: Sequence[Vectors] = ()
        self._labelled_fits: dict[tuple[str, ...], Fits] = {}
        self._fits: dict[tuple[str, ...], Fits] = {}

    def with_background(self, windows: Sequence[Vectors]) -> "Judge":
        judge = copy.copy(self)
        judge._background, judge._fits = windows, {}
        return judge

    def __call__(
        self, windows: Sequence[Vectors], *, labelled_only: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """(window, activity) log-odds or NaN, and (window, activity, sensor) their parts."""
        priors = self.priors.log_odds(windows)
        fitted, shares = np.zeros((2, *priors.shape))
        for rows, batch in by_spaces(windows):
            for sensor in sensors_in(batch[0]):
                fits = self._labelled if labelled_only else self.fits
                for fit, columns, weights in fits(sensor, batch[0]):
                    at = np.array(rows)[:, None], np.array(columns), SENSORS.index(sensor)
                    (fitted[at], priors[at]), shares[at] = fit.log_odds(batch, priors[at]), weights
        by_examples = fitted * shares / shares.sum(axis=2, keepdims=True).clip(1e-12)
        pooled, best = np.where(shares.any(axis=2), by_examples.sum(axis=2), -np.inf), priors.max(2)
        is_best = priors == best[..., None]
        by_priors = np.where(is_best & np.isfinite(priors), priors, 0) / is_best.sum(2)[..., None]
        log_odds = np.maximum(pooled, best)
        evidence = np.where((pooled >= best)[..., None], by_examples, by_priors)
        return np.where(np.isinf(log_odds), np.nan, log_odds), evidence

    def fits(self, sensor: Sensor, window: Vectors) -> Fits:
        """With the unlabelled windows, weighed by scores that they had no part in."""
        if (spaces := self._spaces(sensor, window)) not in self._fits:
            fits, (nearby, is_own) = self._labelled(sensor, window), self._nearby
            windows = [*nearby, *self._background]
            if windows and any(fit.is_taught.any() for fit, _, _ in fits):
                scores = to_scores(np.nan_to_num(self(windows, labelled_only=True)[0]))
                weights = UNLABELLED_WEIGHT * (1 - scores) ** DOUBT_POWER
                weights[: len(nearby)] *= is_own
                fits = [(f.with_unlabelled(windows, weights[:, c]), c, own) for f, c, own in fits]
            self._fits[spaces] = fits
        return self._fits[spaces]

    def _spaces(self, sensor: Sensor, window: Vectors) -> tuple[str, ...]:
        return tuple(
            s for s in (*SPACES[sensor], "shared") if s in window and s in self._scales.spaces
        )

    def _labelled(self, sensor: Sensor, window: Vectors) -> Fits:
        if (spaces := self._spaces(sensor, window)) not in self._labelled_fits:
            self._labelled_fits[spaces] = self._fit_labelled(sensor, spaces)
        return self._labelled_fits[spaces]

    def _fit_labelled(self, sensor: Sensor, usable: tuple[str, ...]) -> Fits:
        rows = [row for row, sample in enumerate(self._samples) if usable[0] in sample.vectors]
        samples, index = [self._samples[row] for row in rows], SENSORS.index(sensor)
        positive, negative = (mask[rows] for mask in self._labels)
        priors = np.full(positive.shape, -np.inf)
        own = [row for row, s in enumerate(samples) if s.weight == LABELLED_WEIGHT]
        own = [row for row in own if not samples[row].concentration]
        priors[own] = self.priors.log_odds([samples[row].vectors for row in own])[..., index]
        # An activity is fitted in the spaces that both the window and its own samples have.
        by_spaces_shown = defaultdict(list)
        for column, shown in enumerate(self._shown):
            if usable[0] not in shown:
                # With no example, only a "no" that the prior finds at all likely changes anything.
                denied = negative[:, column] & (priors[:, column] > -LINEAR_LOG_ODDS)
                shown = {space for row in denied.nonzero()[0] for space in samples[row].vectors}
            if usable[0] in shown:
                by_spaces_shown[tuple(s for s in usable if s in shown)].append(column)
        fits = []
        for spaces, columns in by_spaces_shown.items():
            fit = Fit(
                [self._activities[column] for column in columns],
                samples,
                (positive[:, columns], negative[:, columns]),
                priors[:, columns],
                spaces={space: self._scales.spaces[space] for space in spaces},
                scale=self._scales.sensors[sensor],
            )
            fits.append(
                (fit, columns, fit.weights(self._surroundings(fit, columns, spaces, index)))
            )
        return fits

    def _surroundings(
        self, fit: Fit, columns: list[int], spaces: Sequence[str], index: int
    ) -> np.ndarray:
        """The mean score of the moments around each activity's examples. It is 0 with none."""
        nearby, is_own = self._nearby
        rows = [row for row, window in enumerate(nearby) if window.keys() >= set(spaces)]
        if not rows:
            return np.zeros(len(columns))
        windows, counted = [nearby[row] for row in rows], is_own[np.ix_(rows, columns)]
        scores = fit.scores(windows, self.priors.log_odds(windows)[:, columns, index])
        return (scores * counted).sum(axis=0) / counted.sum(axis=0).clip(1)


def to_scores(log_odds: np.ndarray) -> np.ndarray:
    """The logistic function, of log-odds whose excess over `LINEAR_LOG_ODDS` is logarithmic."""
    size = np.abs(log_odds)
    squeezed = np.minimum(size, LINEAR_LOG_ODDS) + np.log1p((size - LINEAR_LOG_ODDS).clip(0))
    return (1 + np.tanh(np.sign(log_odds) * squeezed / 2)) / 2


def to_log_odds(scores: np.ndarray) -> np.ndarray:
    """The inverse of `to_scores`."""
    squeezed = np.log(scores / (1 - scores))
    excess = (np.abs(squeezed) - LINEAR_LOG_ODDS).clip(0)
    return squeezed + np.sign(squeezed) * (np.expm1(excess) - excess)
