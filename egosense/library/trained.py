"""A bundle's trained classes as samples, so that they are scored as taught activities are."""

from collections.abc import Sequence

import numpy as np

from egosense.runtime.embedding.model import Model
from egosense.runtime.scoring.activity import Activity, Sample, track_scope
from egosense.runtime.scoring.vectors import unit

# A bundle's classes exclude each other, as the labels of one file do.
TRAINED_SET = "trained classes"


def prototype_samples(model: Model, activities: Sequence[Activity]) -> list[Sample]:
    """One example for each class that has a concentration, whether or not it is enabled."""
    samples, basis = [], model.calibration.arrays.get("semantic_basis")
    for activity in activities:
        if activity.bundled and (concentration := activity.bundled.concentration):
            vectors = {s: np.array(v, np.float32) for s, v in activity.bundled.prototypes.items()}
            if "semantic" in concentration and basis is not None:
                vectors["semantic"] = unit(basis @ vectors["video"])
            key = activity.id
            against = frozenset([TRAINED_SET, track_scope(activity.track)])
            samples.append(Sample(vectors, key, key, against, concentration=concentration))
    return samples
