"""Prototype-guided allocation (PGA): which prototype each query position resembles, and how much."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize


@dataclass(frozen=True)
class Allocation:
    """For each of (..., N) positions: the best cosine, that prototype's index (Eq. 9), and all cosines summed."""

    best: Tensor
    index: Tensor
    total: Tensor


def cosines_to(features: Tensor, prototypes: Tensor) -> Tensor:
    """Eq. 8: the (..., C, N) cosines of (..., N, D) features to (..., C, D) prototypes."""
    lengths: Tensor = features.norm(dim=-1).clamp_min(1e-12)
    return normalize(prototypes, dim=-1) @ features.mT / lengths.unsqueeze(-2)


def allocate(features: Tensor, prototypes: Tensor) -> Allocation:
    """Compare (..., N, D) features with (..., C, D) prototypes by their cosine."""
    cosines = cosines_to(features, prototypes)
    best, index = cosines.max(-2)
    return Allocation(best, index, cosines.sum(-2))
