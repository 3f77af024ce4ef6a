import numpy as np

from egosense.runtime.scoring.ridge import Kernel, Ridge
from egosense.runtime.scoring.scales import SpaceScale
from egosense.runtime.scoring.vectors import unit

SPACES = {"a": SpaceScale(1, 2), "b": SpaceScale(0.5, 1)}


def test_the_closed_forms_equal_fitting_again_with_other_rows():
    random = np.random.default_rng(0)
    a, b = unit(random.normal(size=(2, 16, 6)))
    rows = [{"a": one, "b": other} for one, other in zip(a, b, strict=True)]
    folds, targets = np.array(list("xxxyyzzuvwww")), random.random((16, 2))
    # The last four rows are added later, each with a weight for each target.
    weights = np.vstack([random.uniform(1, 10, (12, 1)).repeat(2, axis=1), random.random((4, 2))])
    linear = (a @ a.T + 0.5 * b @ b.T) / 1.5
    kernel = (linear + np.exp(2 * (a @ a.T - 1) + (b @ b.T - 1))) / 2

    def fit(kept, column):
        gram = kernel[np.ix_(kept, kept)] + np.diag(1 / weights[kept, column])
        return kernel[:, kept] @ np.linalg.solve(gram, targets[kept, column])

    gram = Kernel(rows, SPACES)(rows)
    ridge = Ridge(gram[:12, :12], weights[:12, 0])
    alphas, held_out = ridge.solve(targets[:12]), ridge.held_out(targets[:12], list(folds))
    errors = targets[12:] - gram[12:, :12] @ alphas
    change, own = ridge.extended(gram[12:, :12], gram[12:, 12:], errors, weights[12:])
    for column in range(2):
        assert np.allclose(gram[:, :12] @ alphas[:, column], fit(range(12), column), atol=1e-4)
        extended = gram @ np.vstack([alphas + change, own])[:, column]
        assert np.allclose(extended, fit(range(16), column), atol=1e-4)
        for row in range(12):
            expected = fit(np.flatnonzero(folds != folds[row]), column)[row]
            assert abs(held_out[row, column] - expected) < 1e-4
