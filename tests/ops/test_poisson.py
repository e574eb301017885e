import numpy as np
import torch

from fewseg.ops.poisson import neighbour_graph, poisson_learning


def test_weights_follow_the_papers_formula():
    weights = neighbour_graph(torch.tensor([[0.0], [1], [3]]), 2)
    one_way = np.exp(-4 * np.array([[np.inf, 1 / 9, 1], [1 / 4, np.inf, 1], [1, 4 / 9, np.inf]]))
    np.testing.assert_allclose(weights, (one_way + one_way.T) / 2, atol=1e-6)


def test_groups_force_edges_across_pictures_even_between_identical_points():
    weights = neighbour_graph(torch.zeros(6, 4), 2, groups=torch.tensor([0, 0, 0, 1, 1, 1]))
    assert not weights[:3, :3].any()
    assert (weights.sum(1) >= 1).all()


def test_the_iteration_reaches_the_direct_solution():
    weights = neighbour_graph(torch.tensor(np.random.default_rng(0).normal(size=(60, 5))), 8)
    labels = torch.eye(3, dtype=torch.float64)[[0, 1, 2, 0, 0]]
    degrees, source = weights.sum(1).numpy(), np.zeros((61, 3))
    source[:5] = (labels - labels.mean(0)).numpy()
    direct = np.linalg.lstsq(np.vstack([np.diag(degrees) - weights.numpy(), degrees]), source)[0]
    np.testing.assert_allclose(poisson_learning(weights, labels, steps=1000), direct, atol=1e-6)
