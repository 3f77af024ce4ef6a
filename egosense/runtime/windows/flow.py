"""Optical flow between two frames, as a histogram of directions on a grid (HOF)."""

import cv2
import numpy as np

from egosense.runtime.windows.tokens import FLOW_GRID
from egosense.sensors.chunks import Floats, Pixels

SIZE = 96
DIRECTIONS = 8
WIDTH = FLOW_GRID * FLOW_GRID * DIRECTIONS
# Where grey levels changed by less, flow is the solver's guess or the sensor's noise.
LEAST_CHANGE = 8
# Many frames go in more directions than one pair. With this share spread over all, a window of key
# frames is about as like the next window as if it had every frame.
GAP_SPREAD = 0.06

_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_COMPASS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)
_NEIGHBOUR = float(np.cos(_ANGLES[1]))
_CELL_MEANS = np.eye(FLOW_GRID, dtype=np.float32).repeat(SIZE // FLOW_GRID, axis=1) / (
    SIZE // FLOW_GRID
)


class FlowHistogram:
    def __init__(self) -> None:
        self._solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)

    def between(self, before: Pixels, after: Pixels) -> Floats:
        """For grey frames of SIZE x SIZE: the share of each cell that moved in each direction."""
        changed = cv2.blur(cv2.absdiff(before, after), (3, 3)) > LEAST_CHANGE
        if not changed.any():
            return np.zeros(WIDTH, np.float32)
        flow = self._solver.calc(before, after, None)  # type: ignore[call-overload]
        flow = flow.reshape(-1, 2).T * changed.ravel()
        speed = np.sqrt(flow[0] ** 2 + flow[1] ** 2)
        # Each pixel votes for its two nearest directions. Past a pixel or so, speed adds little.
        votes = np.maximum(_COMPASS @ flow - speed * _NEIGHBOUR, 0)
        votes /= (1 - _NEIGHBOUR) * (speed + 1)
        cells = _CELL_MEANS @ votes.reshape(DIRECTIONS, SIZE, SIZE) @ _CELL_MEANS.T
        return cells.transpose(1, 2, 0).ravel()


def of_the_camera(histogram: Floats) -> float:
    """The flow that three cells in four have, which is the camera's own motion."""
    cells = histogram.reshape(-1, DIRECTIONS).sum(axis=1)
    return float(np.sort(cells)[len(cells) // 4])


def across_a_gap(histogram: Floats) -> Floats:
    """The flow between two key frames, as a stand-in for that of all the frames between them."""
    by_cell = histogram.reshape(-1, DIRECTIONS)
    return (by_cell + GAP_SPREAD * (by_cell.mean(axis=1, keepdims=True) - by_cell)).ravel()
