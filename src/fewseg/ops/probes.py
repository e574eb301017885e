"""Linear classifiers that fit in milliseconds. Each returns weights with the bias in their last row."""

import torch
from torch import Tensor

_ROWS = 1024
"""Sums over samples take so many at a time, which stay in the processor's cache."""
_WIDEST_WHOLE = 128
_DRAWN = 2500


def _gram(rows: Tensor) -> Tensor:
    """(..., D, D) inner products of the columns. A wide one's lower left quarter is copied from its upper right."""
    if rows.shape[-1] <= _WIDEST_WHOLE:
        return rows.mT @ rows
    left, right = rows.chunk(2, -1)
    corner = left.mT @ right
    return torch.cat([torch.cat([_gram(left), corner], -1), torch.cat([corner.mT, _gram(right)], -1)], -2)


def apply_probe(features: Tensor, probe: Tensor) -> Tensor:
    """(..., N, D) features through (..., D + 1, C) weights, as (..., N, C)."""
    return features @ probe[..., :-1, :] + probe[..., -1:, :]


def fit_ridge(features: Tensor, targets: Tensor, weights: Tensor, *, penalty: float) -> Tensor:
    """Weighted least squares from (..., N, D) features to (N, C) targets, with (N,) weights.

    `penalty` is relative to the features' mean variance, so one value suits features of any scale.
    """
    weights = (weights / weights.sum())[:, None]
    mean, level = weights.T @ features, weights.T @ targets
    covariance, moments = features.new_zeros(()), features.new_zeros(())
    for rows, wanted, root in zip(
        *(each.split(_ROWS, -2) for each in (features, targets, weights.sqrt())), strict=True
    ):
        scaled = (rows - mean).mul_(root)
        covariance, moments = covariance + _gram(scaled), moments + ((wanted - level) * root).T @ scaled
    diagonal = covariance.diagonal(dim1=-2, dim2=-1)
    diagonal += penalty * diagonal.mean(-1, keepdim=True) + 1e-8
    slopes = torch.cholesky_solve(moments.mT, torch.linalg.cholesky(covariance))
    return torch.cat([slopes, level - mean @ slopes], dim=-2)


def _curvature(rows: Tensor, weights: Tensor) -> Tensor:
    """The weighted `_gram`. Of very many rows it takes an even draw by weight, which slows Newton's method little."""
    if len(rows) <= 2 * _DRAWN:
        return _gram(rows * weights.sqrt()[:, None])
    running = weights.cumsum(0)
    share = running[-1] / _DRAWN
    return share * _gram(rows[torch.searchsorted(running, (torch.arange(_DRAWN) + 0.5) * share)])


def fit_logistic(features: Tensor, targets: Tensor, *, penalty: float, steps: int = 6) -> Tensor:
    """Logistic regression by Newton's method, from (N, D) features to each column of (N, C) targets in 0..1.

    Minimises the mean loss plus `penalty` / 2 times the squared weights, the bias included.
    """
    features = torch.nn.functional.pad(features, (0, 1), value=1.0)
    count, width = features.shape
    probe = features.new_zeros(width, targets.shape[1])
    for step in range(steps):
        chances = torch.sigmoid(features @ probe)
        gradient = features.T @ (chances - targets) / count + penalty * probe
        slopes = (chances * (1 - chances)).clamp_min(1e-3).T.contiguous()
        grams = [_curvature(features, each) for each in (slopes if step else slopes[:1])]  # From zero, all are alike.
        hessian = torch.stack(grams).expand(len(slopes), -1, -1) / count + penalty * torch.eye(width)
        probe = probe - torch.linalg.solve(hessian, gradient.T).T
    return probe


def best_cut(scores: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """For each column of (N, C) scores and targets: the lowest score to mark for the best weighted IoU, and that."""
    ranked, order = scores.sort(0, descending=True)
    hits = (targets * weights[:, None]).gather(0, order).cumsum(0)
    iou, rank = (hits / (weights[order].cumsum(0) + hits[-1] - hits)).max(0)
    return ranked.gather(0, rank[None])[0], iou
