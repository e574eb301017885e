import graphlearning
import numpy as np
import pytest
import torch

from fewseg.ops.poisson import class_confidence, neighbour_graph, poisson_learning
from fewseg.ops.pooling import local_prototypes, masked_average


def dense(graph):
    size = len(graph.degrees)
    return graph.weights.new_zeros(size, size).index_put_((graph.rows, graph.columns), graph.weights, accumulate=True)


def cloud(count, width, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=(count, width)))


def confidence(points, labels, groups=(None,)):
    graph = neighbour_graph(points, 10, groups=groups)
    return class_confidence(graph, poisson_learning(graph, labels, steps=50), labels, sharpness=3.0)


def two_pictures(*, apart):
    """Each has 20 points of a class and 180 of background. The first is labelled."""
    truth = torch.arange(400) % 200 < 20
    points, groups = 0.1 * cloud(400, 8), torch.arange(400) // 200
    points[:, 0] += truth
    points[:, 1] += apart * groups
    return points, torch.eye(2, dtype=torch.float64)[truth[:200].long()], groups, truth[200:]


def test_weights_follow_the_papers_formula():
    weights = dense(neighbour_graph(torch.tensor([[0.0], [1], [3]]), 2))
    one_way = np.exp(-4 * np.array([[np.inf, 1 / 9, 1], [1 / 4, np.inf, 1], [1, 4 / 9, np.inf]]))
    np.testing.assert_allclose(weights, (one_way + one_way.T) / 2, atol=1e-6)


@pytest.mark.parametrize(("solver", "steps"), [("gradient_descent", 20), ("conjugate_gradient", 1000)])
def test_the_graph_and_the_scores_agree_with_graphlearning(solver, steps):
    points, classes = cloud(150, 4), np.array([0, 1, 2, 0, 0, 1])
    weights = graphlearning.weightmatrix.knn(points.numpy(), 10)
    model = graphlearning.ssl.poisson(weights, solver=solver, min_iter=steps, max_iter=steps, tol=1e-9)

    graph = neighbour_graph(points, 10)
    scores = poisson_learning(graph, torch.eye(3, dtype=torch.float64)[classes], steps=steps)

    np.testing.assert_allclose(dense(graph), weights.toarray(), atol=1e-9)
    np.testing.assert_allclose(scores, model.fit(np.arange(6), classes), atol=1e-6)


def test_the_iteration_reaches_the_direct_solution():
    graph = neighbour_graph(cloud(60, 5), 8)
    weights, labels = dense(graph).numpy(), torch.eye(3, dtype=torch.float64)[[0, 1, 2, 0, 0]]
    degrees, source = weights.sum(1), np.zeros((61, 3))
    source[:5] = (labels - labels.mean(0)).numpy()
    direct = np.linalg.lstsq(np.vstack([np.diag(degrees) - weights, degrees]), source)[0]
    np.testing.assert_allclose(poisson_learning(graph, labels, steps=1000), direct, atol=1e-6)


def test_a_vertex_with_no_share_of_any_class_is_unlabelled():
    graph, labels = neighbour_graph(cloud(30, 3), 5), torch.tensor([[1.0, 0], [0, 1], [1, 0], [0, 0]]).double()
    torch.testing.assert_close(poisson_learning(graph, labels, steps=9), poisson_learning(graph, labels[:3], steps=9))


def test_gradients_match_finite_differences():
    labels = torch.eye(2, dtype=torch.float64)[[0, 1, 0]]
    assert torch.autograd.gradcheck(lambda points: confidence(points, labels), cloud(14, 2).requires_grad_())


def test_forced_edges_carry_labels_to_a_picture_that_would_be_cut_off():
    points, labels, groups, truth = two_pictures(apart=3)
    assert confidence(points, labels)[200:, 1].std() < 1e-9
    assert torch.equal(confidence(points, labels, [None, groups])[200:, 1] > 0.5, truth)


def test_the_cut_finds_a_small_class_and_not_half_of_the_picture():
    points, labels, groups, truth = two_pictures(apart=0)
    chances = confidence(points, labels, [None, groups])[200:, 1]
    assert chances[truth].min() > 0.7
    assert chances[~truth].max() < 0.3


def test_identical_points_give_finite_scores_and_gradients():
    points, labels, groups, truth = two_pictures(apart=0)
    points[torch.arange(400) % 200 > 100] = 0
    chances = confidence(points.requires_grad_(), labels, [None, groups])
    chances[:, 1].sum().backward()
    assert torch.equal(chances[200:, 1] > 0.5, truth)
    assert points.grad.isfinite().all()


def test_groups_force_edges_across_pictures_even_between_identical_points():
    weights = dense(neighbour_graph(torch.zeros(6, 4), 10, groups=[torch.tensor([0, 0, 0, 1, 1, 1])]))
    assert not weights[:3, :3].any()
    assert (weights[:3, 3:] == 1).all()


@pytest.mark.parametrize("only", [0, 1])
def test_a_single_labelled_class_takes_everything(only):
    points = cloud(40, 3).requires_grad_()
    chances = confidence(points, torch.eye(2, dtype=torch.float64)[[only] * 10])
    chances[:, only].sum().backward()
    assert (chances[:, only] == 1).all()
    assert points.grad.isfinite().all()


def test_pooling_gives_known_means():
    maps = torch.arange(12.0).view(1, 3, 4)
    assert local_prototypes(maps, 2).flatten().tolist() == [2.5, 4.5, 8.5, 10.5]
    masks = torch.zeros(1, 2, 6, 8)
    masks[0, 0, :2, :2], masks[0, 0, 4:, 6] = 1, 1
    np.testing.assert_allclose(masked_average(maps[None], masks), [[(0 + 11 / 2) / 1.5], [0]], rtol=1e-6)
