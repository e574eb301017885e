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


def allocate(features: Tensor, prototypes: Tensor) -> Allocation:
    """Compare (..., N, D) features with (..., C, D) prototypes by their cosine (Eq. 8)."""
    cosines = features @ normalize(prototypes, dim=-1).mT / features.norm(dim=-1, keepdim=True).clamp_min(1e-12)
    best, index = cosines.max(-1)
    return Allocation(best, index, cosines.sum(-1))
