"""Linear classifiers that fit in milliseconds. Each returns weights with the bias in their last row."""

import torch
from torch import Tensor


def apply_probe(features: Tensor, probe: Tensor) -> Tensor:
    """(..., N, D) features through (..., D + 1, C) weights, as (..., N, C)."""
    return features @ probe[..., :-1, :] + probe[..., -1:, :]


def fit_ridge(features: Tensor, targets: Tensor, weights: Tensor, *, penalty: float) -> Tensor:
    """Weighted least squares from (..., N, D) features to (N, C) targets, with (N,) weights.

    `penalty` is relative to the features' mean variance, so one value suits features of any scale.
    """
    weights = (weights / weights.sum())[:, None]
    mean, level = weights.T @ features, weights.T @ targets
    scaled = (features - mean) * weights.sqrt()
    covariance = scaled.mT @ scaled
    diagonal = covariance.diagonal(dim1=-2, dim2=-1)
    diagonal += penalty * diagonal.mean(-1, keepdim=True) + 1e-8
    slopes = torch.cholesky_solve(scaled.mT @ ((targets - level) * weights.sqrt()), torch.linalg.cholesky(covariance))
    return torch.cat([slopes, level - mean @ slopes], dim=-2)


def fit_logistic(features: Tensor, targets: Tensor, *, penalty: float, steps: int = 6) -> Tensor:
    """Logistic regression by Newton's method, from (N, D) features to each column of (N, C) targets in 0..1.

    Minimises the mean loss plus `penalty` / 2 times the squared weights, the bias included.
    """
    features = torch.nn.functional.pad(features, (0, 1), value=1.0)
    count, width = features.shape
    probe = features.new_zeros(width, targets.shape[1])
    for _ in range(steps):
        chances = torch.sigmoid(features @ probe)
        gradient = features.T @ (chances - targets) / count + penalty * probe
        curvature = (chances * (1 - chances)).clamp_min(1e-3).T[..., None]
        hessian = (features * curvature).mT @ features / count + penalty * torch.eye(width)
        probe = probe - torch.linalg.solve(hessian, gradient.T).T
    return probe


def best_cut(scores: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """For each column of (N, C) scores and targets: the lowest score to mark for the best weighted IoU, and that."""
    ranked, order = scores.sort(0, descending=True)
    hits = (targets * weights[:, None]).gather(0, order).cumsum(0)
    iou, rank = (hits / (weights[order].cumsum(0) + hits[-1] - hits)).max(0)
    return ranked.gather(0, rank[None])[0], iou
