"""What each sensor gave in training, so that one with no labels can tell unrelated input.

The shared space keeps only what the sensors agree on, and so puts any input near some class. The
sensor's own space still shows that the input is of another kind.
"""

from collections.abc import Callable, Iterable

import numpy as np

from egosense.runtime.bundle import Familiar, PlattScale
from egosense.runtime.scoring.vectors import SPACES, Vectors
from egosense.runtime.windows.tokens import WindowTokens
from egosense.sensors.chunks import Floats
from egosense.sensors.names import Sensor
from egosense.training.bundling.calibration import HIGHEST_THRESHOLD
from egosense.training.bundling.privacy import pooled
from egosense.training.bundling.prototypes import DIGITS
from egosense.training.data.samples import Indices, Samples
from egosense.training.stages.cca import FOLDS, LEAST_WINDOWS

MOST_WINDOWS = 1024
MOST_MEANS = 32
# The midpoint lies this many standard deviations under the mean cosine of held-out windows, which
# passes about 99% of them.
DEVIATIONS = 2.5
# The log-odds at that mean.
USUAL_LOG_ODDS = 8.0


def familiar_input(
    samples: Samples,
    sensors: Iterable[Sensor],
    embed: Callable[[WindowTokens], Vectors],
    earlier: dict[Sensor, Familiar],
) -> dict[Sensor, Familiar]:
    """`earlier` is the starting bundle's. What it was aligned on stays familiar."""
    found = {}
    for sensor in sensors:
        own, space = samples.only([sensor]).at_most(MOST_WINDOWS), SPACES[sensor][0]
        vectors = np.array([embed(window.tokens)[space] for window in own.windows()])
        groups = (own if len(set(own.groups)) > 1 else own.grouped_by_piece()).groups
        new, old = fit_familiar(space, vectors, groups), earlier.get(sensor)
        if familiar := (_joined(new, old) if new and old else new or old):
            found[sensor] = familiar
    return found


def fit_familiar(space: str, vectors: Floats, groups: Indices) -> Familiar | None:
    """Its line is cross-validated by group. None if there are too few windows for that."""
    folds, cosines = np.unique(groups, return_inverse=True)[1] % FOLDS, []
    for fold in np.unique(folds):
        if len(means := _means(vectors[folds != fold])):
            cosines += (vectors[folds == fold] @ means.T).max(axis=1).tolist()
    if len(cosines) < LEAST_WINDOWS:
        return None
    usual = float(np.mean(cosines))
    # However alike the windows are, later ones get the room that a class's line leaves them.
    margin = max(DEVIATIONS * float(np.std(cosines)), 1 - HIGHEST_THRESHOLD)
    line = PlattScale(USUAL_LOG_ODDS / margin, usual - margin)
    return Familiar(space, _means(vectors).astype(float).round(DIGITS).tolist(), line)


def _joined(new: Familiar, old: Familiar) -> Familiar:
    """Two means of nearly the same windows would give away the window by which they differ."""
    usual = new.line.midpoint + USUAL_LOG_ODDS / new.line.slope
    unlike = [mean for mean in old.means if np.inner(new.means, mean).max() < usual]
    line = min(new.line, old.line, key=lambda line: line.midpoint) if unlike else new.line
    return Familiar(new.space, new.means + unlike, line)


def _means(vectors: Floats) -> Floats:
    return pooled(vectors, at_most=MOST_MEANS, least_size=LEAST_WINDOWS)
