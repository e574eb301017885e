import numpy as np
import pytest
import skfuzzy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fewseg.ops.allocation import allocate
from fewseg.ops.fuzzy import cluster_prototypes, fuzzy_c_means

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
problems = given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 8), st.integers(1, 5), st.floats(1.1, 3))


def problem(seed, count, width, clusters):
    rng = np.random.default_rng(seed)
    return torch.tensor(rng.normal(size=(count, width))), torch.tensor(rng.dirichlet(np.ones(clusters), count))


@pytest.mark.parametrize(("fuzzifier", "width"), [(2.0, 3), (1.2, 64)])
def test_it_agrees_with_scikit_fuzzy(fuzzifier, width):
    points, start = problem(0, 200, width, 5)
    centres, memberships, *_ = skfuzzy.cmeans(points.numpy().T, 5, fuzzifier, 0, 10, init=start.numpy().T)

    result = fuzzy_c_means(points, start, fuzzifier=fuzzifier, iterations=10)

    np.testing.assert_allclose(result.centres, centres, atol=1e-8)
    np.testing.assert_allclose(result.memberships, memberships.T, atol=1e-8)


@quick
@problems
def test_memberships_are_shares_and_centres_lie_among_the_points(seed, count, width, clusters, fuzzifier):
    points, start = problem(seed, count, width, clusters)
    result = fuzzy_c_means(points, start, fuzzifier=fuzzifier, iterations=4)
    assert (result.memberships >= 0).all()
    np.testing.assert_allclose(result.memberships.sum(1), 1)
    assert (result.centres >= points.amin(0) - 1e-9).all()
    assert (result.centres <= points.amax(0) + 1e-9).all()


@quick
@problems
def test_the_objective_never_rises(seed, count, width, clusters, fuzzifier):
    points, start = problem(seed, count, width, clusters)
    results = [fuzzy_c_means(points, start, fuzzifier=fuzzifier, iterations=n) for n in range(1, 6)]
    costs = [(each.memberships**fuzzifier * torch.cdist(points, each.centres) ** 2).sum() for each in results]
    assert (np.diff(costs) < 1e-7).all()


@quick
@problems
def test_moving_scaling_and_shuffling_the_points_changes_no_membership(seed, count, width, clusters, fuzzifier):
    points, start = problem(seed, count + 10, width, clusters)
    plain = fuzzy_c_means(points, start, fuzzifier=fuzzifier, iterations=3)
    moved = fuzzy_c_means(3 * points.flip(0) + 100, start.flip(0), fuzzifier=fuzzifier, iterations=3)
    np.testing.assert_allclose(moved.memberships.flip(0), plain.memberships, atol=1e-5)


def test_a_loose_tolerance_stops_after_one_update():
    points, start = problem(0, 50, 2, 3)
    early = fuzzy_c_means(points, start, fuzzifier=2, iterations=50, tolerance=1)
    assert torch.equal(early.centres, fuzzy_c_means(points, start, fuzzifier=2, iterations=1).centres)


def test_prototypes_find_separate_clusters_in_many_dimensions():
    truth = torch.eye(384)[:5]
    features = truth.repeat_interleave(30, 0) + 0.03 * torch.randn(150, 384, generator=torch.Generator().manual_seed(0))
    found = cluster_prototypes(features, torch.zeros(150, 2), 5, balance=1, fuzzifier=1.2, iterations=5)
    assert (torch.cdist(truth, found).amin(1) < 0.2).all()


@pytest.mark.parametrize(("balance", "expected"), [(1000, [0, 1]), (0.01, [0.25, 0.75])])
def test_the_balance_trades_features_against_position(balance, expected):
    features = torch.tensor([[1.0], [0], [0], [0], [0], [1], [1], [1]])
    positions = torch.tensor([[0.0, 0]] * 4 + [[1, 1]] * 4)
    found = cluster_prototypes(features, positions, 2, balance=balance, fuzzifier=1.2, iterations=10)
    np.testing.assert_allclose(found.flatten(), expected, atol=1e-3)


def test_allocation_picks_the_prototype_of_highest_cosine():
    result = allocate(torch.tensor([[3.0, 4], [2, 0]]), torch.tensor([[10.0, 0], [0, 0.1]]))
    assert result.index.tolist() == [1, 0]
    np.testing.assert_allclose(result.best, [0.8, 1], atol=1e-6)
    np.testing.assert_allclose(result.total, [1.4, 1], atol=1e-6)
