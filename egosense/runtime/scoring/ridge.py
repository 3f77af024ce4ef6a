"""Kernel ridge regression, for many targets at once, with cross-validation in closed form."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from egosense.runtime.scoring.scales import SpaceScale
from egosense.runtime.scoring.vectors import Vectors
from egosense.sensors.chunks import Floats


class Kernel:
    """The mean of a linear kernel and a Gaussian one, from the cosine in each space:

        k = (Σ w cos / Σ w + exp(Σ γ (cos - 1))) / 2

    The first carries an activity to other scenes. The second tells apart what is nearly alike.
    Every row has at least the first of `spaces`.
    """

    def __init__(self, rows: Sequence[Vectors], spaces: Mapping[str, SpaceScale]) -> None:
        self.spaces, self.rows = spaces, _imputed(rows, list(spaces))
        self._stacked = {space: np.array([row[space] for row in self.rows]) for space in spaces}

    def __call__(self, queries: Sequence[Vectors]) -> Floats:
        """(query, row)"""
        linear, exponent = np.zeros((2, len(queries), len(self.rows)), np.float32)
        for space, scale in self.spaces.items():
            cosines = np.array([query[space] for query in queries]) @ self._stacked[space].T
            linear += scale.weight * cosines
            exponent += scale.gamma * (cosines - 1)
        total = sum(scale.weight for scale in self.spaces.values())
        return ((linear / total + np.exp(exponent)) / 2).astype(np.float32)


class Ridge:
    """f(x) = k(x, X) α, where α = (K + W⁻¹)⁻¹ y. Targets and results are (row, target)."""

    def __init__(self, gram: Floats, weights: np.ndarray) -> None:
        self._inverse = np.linalg.inv(gram + np.diag(1 / weights).astype(np.float32))
        # The hat matrix's diagonal: near 1 for a row like no other, and small for a repeat.
        self.leverages = 1 - self._inverse.diagonal() / weights

    def solve(self, targets: np.ndarray) -> Floats:
        return self._inverse @ targets.astype(np.float32)

    def held_out(self, targets: np.ndarray, folds: Sequence[str]) -> Floats:
        """Each row's prediction by a fit without the rows of its fold."""
        alphas, members = self.solve(targets), defaultdict(list)
        for row, fold in enumerate(folds):
            members[fold].append(row)
        # A fold's residuals are C[g, g]⁻¹ α[g], for C = (K + W⁻¹)⁻¹. Equal sizes go together.
        residuals = np.zeros_like(alphas)
        for size in set(map(len, members.values())):
            rows = np.array([own for own in members.values() if len(own) == size])
            blocks = self._inverse[rows[:, :, None], rows[:, None, :]]
            residuals[rows] = np.linalg.solve(blocks, alphas[rows])
        return targets - residuals

    def extended(
        self, cross: Floats, gram: Floats, errors: np.ndarray, weights: np.ndarray
    ) -> tuple[Floats, Floats]:
        """As if new rows had been in the fit, with a weight of their own for each target.

        `cross` is the kernel between the new rows and the old, and `gram` among the new. `errors`
        are their targets less the present predictions. Gives the change in α, and their own α.
        """
        projected = self._inverse @ cross.T
        unexplained, alphas = gram - cross @ projected, np.zeros(errors.shape, np.float32)
        for column, own in enumerate(weights.T):
            rows = np.flatnonzero(own > 1e-6)
            system = unexplained[np.ix_(rows, rows)] + np.diag(1 / own[rows]).astype(np.float32)
            alphas[rows, column] = np.linalg.solve(system, errors[rows, column].astype(np.float32))
        return -projected @ alphas, alphas


def _imputed(rows: Sequence[Vectors], spaces: Sequence[str]) -> list[Vectors]:
    """A row that lacks a space, as a photo lacks movement, borrows its nearest neighbour's."""
    filled, first = list(rows), spaces[0]
    for space in spaces[1:]:
        if lacking := [index for index, row in enumerate(rows) if space not in row]:
            donors = [row for row in rows if space in row]
            cosines = np.inner([rows[i][first] for i in lacking], [row[first] for row in donors])
            for index, nearest in zip(lacking, cosines.argmax(axis=1), strict=True):
                filled[index] = filled[index] | {space: donors[nearest][space]}
    return filled
