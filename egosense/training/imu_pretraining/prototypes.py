"""The built-in motions: a direction in the motion space, and how close a window must come."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from egosense.runtime.bundle import BundledActivity, Line
from egosense.runtime.recognition.evidence import stretch
from egosense.training.imu_pretraining.levelling import unit
from egosense.training.imu_pretraining.recordings import WINDOW_PATCHES, Recording
from egosense.training.imu_pretraining.spaces import MotionGraph

# Each built-in activity, and its label in ClassyGlass.
LABELS = {"walking": "walking", "running": "running", "climbing stairs": "stairs"}

_SLOPE = 8.0
# The bar, as a share of how close the training wearers usually come. New wearers come less close,
# and unrelated motion stays well below.
_BAR_SHARE = 0.45


def builtin_prototypes(
    graph: MotionGraph, recordings: Sequence[Recording]
) -> tuple[BundledActivity, ...]:
    activities = []
    for name, label in LABELS.items():
        takes = [_motion_vectors(graph, r) for r in recordings if r.label == label]
        windows = torch.cat(takes)
        direction = unit(windows.mean(0))
        bar = _BAR_SHARE * np.median(stretch((windows @ direction).numpy()))
        activities.append(
            BundledActivity(
                name=name,
                prototypes={"motion": [round(value, 5) for value in direction.tolist()]},
                lines={"motion": Line(_SLOPE, round(float(bar), 3))},
                example_count=len(takes),
            )
        )
    return tuple(activities)


@torch.no_grad()
def _motion_vectors(graph: MotionGraph, recording: Recording) -> Tensor:
    windows = recording.windows()
    return graph(windows.reshape(len(windows), WINDOW_PATCHES, -1))[0]
