import numpy as np
import pytest
import torch
from scipy import stats
from torch.nn import functional

from egosense.training.evaluation import few_shot
from egosense.training.evaluation.figures import Figure


def test_the_interval_is_wilsons():
    exact = stats.binomtest(81, 263).proportion_ci(method="wilson")
    figure = Figure.of_windows(np.arange(263) < 81, np.arange(263))
    assert (figure.low, figure.high) == pytest.approx((100 * exact.low, 100 * exact.high), abs=0.01)


def test_more_windows_of_the_same_rows_do_not_narrow_it():
    right, rows = np.arange(40) < 30, np.arange(40)
    once, tenfold = (
        Figure.of_windows(right, rows),
        Figure.of_windows(right.repeat(10), rows.repeat(10)),
    )
    assert (tenfold.low, tenfold.high, tenfold.count) == (once.low, once.high, 400)


def test_the_episodes_interval_is_that_of_their_mean():
    figure = Figure.of_episodes(np.array([0.4, 0.6] * 200))
    assert (figure.accuracy, figure.high) == pytest.approx((50, 50 + 1.96 * 10 / 20), abs=0.01)


def test_the_fine_tuned_head_is_a_linear_layer_trained_by_gradient_descent():
    torch.manual_seed(0)
    support, queries = (functional.normalize(torch.randn(count, 5)) for count in (6, 4))
    start = 12 * functional.normalize(support.view(3, 2, 5).mean(1))
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.SGD([weights], few_shot.TUNING_RATE)
    for _ in range(few_shot.TUNING_STEPS):
        optimiser.zero_grad()
        functional.cross_entropy(support @ weights.T, torch.arange(6) // 2).backward()
        optimiser.step()
    cosines = [(rows @ support.T)[None].numpy() for rows in (support, queries)]
    tuned, plain = few_shot.by_fine_tuned_head(*cosines, 3), few_shot.by_prototypes(*cosines, 3)
    np.testing.assert_allclose(tuned[0], (queries @ weights.T).detach(), atol=1e-3)
    np.testing.assert_allclose(plain[0], queries @ start.T, atol=1e-4)
