"""A trained class as the scorer takes it: one example, which is the mean of its windows.

The scorer fits it against the other classes and ordinary life, as it does a taught activity. The
threshold of a taught one comes from holding out its takes in turn. A bundle may hold no single
windows, so what holding out would show is measured here and kept as the class's concentration.
"""

from collections.abc import Callable

import numpy as np

from egosense.runtime.bundle import BundledActivity
from egosense.runtime.scoring.vectors import PRIOR_INPUTS, Vectors, unit
from egosense.runtime.windows.tokens import WindowTokens
from egosense.sensors.chunks import Floats
from egosense.training.data.samples import Indices, Samples
from egosense.training.stages.trainer import PROTOTYPE_EXAMPLES

DIGITS = 5


def trained_classes(
    classes: Indices, taught: Samples, embed: Callable[[WindowTokens], Vectors]
) -> tuple[BundledActivity, ...]:
    """One for each of the head's `classes`, even if it has no window in `taught`."""
    activities = []
    for label in classes:
        own = taught[taught.labels == label]
        # A clip that is listed twice is still one window.
        distinct = np.unique(own.table[["key", "window"]], return_index=True)[1]
        chosen = own[np.sort(distinct)].at_most(PROTOTYPE_EXAMPLES)
        windows = [embed(window.tokens) for window in chosen.windows()]
        prototypes, concentration = summarise_class(windows, chosen)
        activity = BundledActivity(
            name=taught.label_names[label],
            prototypes=prototypes,
            concentration=concentration,
            example_count=len(np.unique(own.rows)),
        )
        activities.append(activity)
    return tuple(activities)


def summarise_class(
    windows: list[Vectors], samples: Samples
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """The unit mean and the concentration, in each space that two windows or more have."""
    prototypes, concentration = {}, {}
    # The spectrum earns its place through noisy copies, which a mean does not have.
    spaces = {space for window in windows for space in window} - {*PRIOR_INPUTS, "spectrum"}
    for space in sorted(spaces):
        present = np.array([space in window for window in windows])
        if present.sum() > 1:
            vectors = np.array([window[space] for window in windows if space in window])
            prototypes[space] = unit(vectors.mean(axis=0)).astype(float).round(DIGITS).tolist()
            concentration[space] = round(_held_out_cosine(vectors, samples[present]), DIGITS)
    # It follows from "video" by a basis that belongs to egosense, and may change with it.
    prototypes.pop("semantic", None)
    return prototypes, concentration


def _held_out_cosine(vectors: Floats, samples: Samples) -> float:
    """The mean cosine of a window with the mean of the other groups, or else rows or windows."""
    candidates = samples.groups, samples.rows, np.arange(len(samples))
    folds = next(each for each in candidates if len(set(each)) > 1)
    others = unit((folds[:, None] != folds) @ vectors)
    return float((vectors * others).sum(axis=1).mean())
