import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from fewseg.ops.probes import apply_probe, best_cut, fit_logistic, fit_ridge

FEATURES = torch.tensor(np.random.default_rng(0).normal(size=(300, 4)), dtype=torch.float32)


def test_ridge_recovers_a_plane_and_ignores_points_without_weight():
    truth = torch.tensor([[1.0], [-2], [0], [3], [5]])
    targets, weights = apply_probe(FEATURES, truth), torch.ones(300)
    targets[:50], weights[:50] = 99, 0
    np.testing.assert_allclose(fit_ridge(FEATURES, targets, weights, penalty=1e-6), truth, atol=1e-3)


@pytest.mark.parametrize("count", [300, 20_000])
def test_logistic_regression_finds_the_minimum_that_scipy_does(count):
    features = torch.tensor(np.random.default_rng(0).normal(size=(count, 4)), dtype=torch.float32)
    targets = (features[:, :1] + features[:, 1:2] ** 2 > 1).float()
    design, wanted = np.c_[features.numpy(), np.ones(count)], targets.numpy()[:, 0]
    best = minimize(lambda w: np.mean(np.logaddexp(0, design @ w) - wanted * (design @ w)) + 0.005 * w @ w, np.zeros(5))
    np.testing.assert_allclose(fit_logistic(features, targets, penalty=0.01)[:, 0], best.x, atol=1e-3)


def test_the_best_cut_weighs_each_point():
    scores, targets = torch.tensor([[4.0], [3], [2], [1]]), torch.tensor([[1.0], [0], [1], [0]])
    assert [each.item() for each in best_cut(scores, targets, torch.tensor([1.0, 1, 2, 1]))] == [2, 0.75]
    assert [each.item() for each in best_cut(scores, targets, torch.tensor([1.0, 9, 1, 1]))] == [4, 0.5]
