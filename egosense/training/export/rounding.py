"""Rounds weights to eight bits so that the errors cancel on typical inputs (GPTQ).

Rounding each weight to its nearest level errs the same way for every token, so pooling does not
average the error out: it was half of all that int8 lost.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from egosense.sensors.chunks import Floats
from egosense.training.export.weights import Dense

# Keeps the inputs' covariance invertible, and the rounding from fitting these inputs alone.
DAMPING = 0.1
ROWS_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class Int8Dense:
    """`x @ (levels * steps) + bias`, with a step for each column."""

    levels: NDArray[np.int8]
    steps: Floats
    bias: Floats


def round_dense(dense: Dense, inputs: Floats, scales: Floats | float = 1.0) -> Int8Dense:
    """`scales`, one for each input, keep a few huge ones from deciding everything."""
    steps = np.maximum(np.abs(dense.weight).max(axis=0), 1e-12) / 127
    levels = _round_in_turn(dense.weight / steps, _feedback(inputs / scales))
    drift = inputs.mean(axis=0) @ (dense.weight - levels * steps)
    return Int8Dense(levels.astype(np.int8), steps, dense.bias + drift)


def _feedback(inputs: Floats) -> Floats:
    """How far each row of weights should move to make up for a unit of error in an earlier one."""
    centred = inputs - inputs.mean(axis=0)
    covariance = centred.T @ centred
    covariance[np.diag_indices_from(covariance)] += DAMPING * covariance.diagonal().mean()
    upper = linalg.cholesky(covariance[::-1, ::-1], lower=True)[::-1, ::-1]
    return np.ascontiguousarray((upper / upper.diagonal()).T)


def _round_in_turn(exact: Floats, feedback: Floats) -> Floats:
    errors = np.zeros(exact.shape, np.float32)
    for start in range(0, len(exact), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        targets = exact[rows] + feedback[rows, :start] @ errors[:start]
        for row, target in enumerate(targets, start):
            level = np.rint(target + feedback[row, start:row] @ errors[start:row])
            errors[row] = exact[row] - level.clip(-127, 127)
    return np.rint(exact - errors)
