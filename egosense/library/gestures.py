"""Before a fixed camera, every gesture has the same picture. Only its movement tells it apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from egosense.library.samples import MOST_PARTS, spread
from egosense.runtime.attention import LONGEST_GESTURE_TAKE
from egosense.runtime.scoring.activity import Activity, Sample
from egosense.runtime.scoring.background import is_moving, is_still
from egosense.runtime.scoring.vectors import CLOSE, SPACES, unit
from egosense.runtime.windows.flow import DIRECTIONS, WIDTH
from egosense.sensors.chunks import Floats

# By how much, in cosine, the takes must be more alike.
MARGIN = 0.05


def as_gesture(activity: Activity, samples: Sequence[Sample]) -> Activity:
    """Marked, if its takes are short and mostly of what moves before a camera at rest."""
    shown = [sample.vectors for sample in samples if sample.shows]
    local = [own for own in shown if "movement" in own and not (is_moving(own) or is_still(own))]
    if activity.longest_example_seconds > LONGEST_GESTURE_TAKE or 2 * len(local) <= len(shown):
        return activity
    is_close = 2 * sum(CLOSE in own for own in local) >= len(local)
    return replace(activity, is_gesture=True, is_seen_closely=is_close)


def other_gestures(samples: Sequence[Sample]) -> list[Sample]:
    """Counter-examples made from one activity's examples: their picture, with another movement.

    One is the same amount of movement with no order or direction, and one is it played backwards.
    Each is used only if the takes are more like each other than like it. So there are none for
    reading, whose movement is incidental, and no backwards one for a wave.
    """
    shown = [s for s in samples if s.shows and "movement" in s.vectors and not is_moving(s.vectors)]
    folds = np.array([sample.fold for sample in shown])
    if len(set(folds)) < 2 or 2 * len(shown) < sum(bool(sample.shows) for sample in samples):
        return []
    movements = np.array([sample.vectors["movement"] for sample in shown])
    # (sample, phase, cell, direction)
    flow = (movements[:, :-2] ** 2).reshape(len(shown), -1, WIDTH // DIRECTIONS, DIRECTIONS)
    aimless = np.broadcast_to(flow.mean(axis=(1, 3), keepdims=True), flow.shape)
    backwards = np.roll(flow[:, ::-1], DIRECTIONS // 2, axis=3)

    def likeness(others: Floats) -> float:
        return float((movements @ others.T)[folds[:, None] != folds].mean())

    made = []
    for changed in (aimless, backwards):
        others = unit(np.hstack([np.sqrt(changed).reshape(len(shown), -1), movements[:, -2:]]))
        if likeness(others) > likeness(movements) - MARGIN:
            break
        for sample, movement in spread(list(zip(shown, others, strict=True)), MOST_PARTS):
            picture = {s: v for s, v in sample.vectors.items() if s in SPACES["video"]}
            against = frozenset([sample.shows or ""])
            made.append(Sample(picture | {"movement": movement}, sample.fold, None, against))
    return made
