"""Fuzzy c-means and Poisson learning beside the usual libraries, on the same points and with the same results."""

import numpy as np
import torch

from benchmarks.speed.probes import median_seconds, timed
from fewseg.ops.fuzzy import fuzzy_c_means
from fewseg.ops.poisson import neighbour_graph, poisson_learning


def _features(count: int, width: int) -> np.ndarray:
    """Unit vectors in five clouds near a space of few dimensions, as a network's features lie."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(count, 16)) + 2 * np.eye(5, 16)[np.arange(count) % 5]
    points = hidden @ rng.normal(size=(16, width)) + rng.normal(size=(count, width))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def _difference(ours: torch.Tensor, theirs: np.ndarray) -> float:
    return float(np.abs(ours.numpy() - theirs).max() / np.abs(theirs).max())


def fuzzy(count: int) -> dict[str, object]:
    """MLFCG's: 256 channels and a position, 5 clusters, 10 iterations."""
    import skfuzzy

    points, start = _features(count, 258), np.random.default_rng(0).dirichlet(np.ones(5), count)
    columns, tensors = points.astype(np.float64).T, (torch.from_numpy(points), torch.from_numpy(start).float())

    def ours() -> torch.Tensor:
        return fuzzy_c_means(*tensors, fuzzifier=1.2, iterations=10).memberships

    def theirs() -> np.ndarray:
        return skfuzzy.cmeans(columns, 5, 1.2, 0, 10, init=start.T)[1].T

    seconds, rivals = median_seconds(ours, 9), {"scikit-fuzzy": median_seconds(theirs, 9)}
    return {"seconds": seconds, "rivals": rivals, "difference": _difference(ours(), theirs())}


def poisson(count: int) -> dict[str, object]:
    """PoissonSeg's: 512 channels, 10 neighbours, 50 steps, and a tenth of the vertices labelled."""
    import graphlearning
    from graphlearning.weightmatrix import knn, knnsearch
    from sklearn.neighbors import NearestNeighbors

    points = _features(count, 512)
    classes = (np.arange(count // 10) % 5 == 0).astype(int)
    labels, scores = torch.eye(2)[classes], []

    def ours() -> torch.Tensor:
        return poisson_learning(neighbour_graph(torch.from_numpy(points), 10), labels, steps=50)

    def theirs(neighbours: tuple[np.ndarray, np.ndarray]) -> None:
        weights = knn(None, 10, knn_data=neighbours)
        model = graphlearning.ssl.poisson(weights, solver="gradient_descent", min_iter=50, max_iter=50)
        scores.append(model.fit(np.arange(len(classes)), classes))

    def helped() -> None:
        theirs(NearestNeighbors(n_neighbors=11, algorithm="brute").fit(points).kneighbors(points)[::-1])

    seconds, with_help = median_seconds(ours, 5), median_seconds(helped, 5)
    exact = [timed(lambda way=way: theirs(knnsearch(points, 11, method=way)))["seconds"] for way in ("kdtree", "brute")]
    rivals = {"graphlearning's quicker exact search": min(exact), "graphlearning on scikit-learn's search": with_help}
    return {"seconds": seconds, "rivals": rivals, "difference": max(_difference(ours(), each) for each in scores)}
