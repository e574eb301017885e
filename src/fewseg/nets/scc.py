"""Spatial consistency calibration (SCC), from PoissonSeg."""

from torch import Tensor, nn


def affinity(features: Tensor, *, squarings: int) -> Tensor:
    """(..., N, N) weights from (..., N, D) unit features: ReLU(cos) of Eq. 9, sharpened, with rows that sum to 1."""
    weights = (features @ features.mT).clamp_min_(1e-2)  # A floor of zero would leave a blank picture no weights.
    for _ in range(squarings):
        weights = weights.square_()
    return weights.div_(weights.sum(-1, keepdim=True))


class ConsistencyCalibration(nn.Module):
    """Eq. 9: each position becomes the mean of a two-layer MLP's outputs at the positions that resemble it."""

    def __init__(self, width: int, out: int) -> None:
        super().__init__()
        self.transform = nn.Sequential(nn.Linear(width, out), nn.ReLU(), nn.Linear(out, out))

    def forward(self, features: Tensor, weights: Tensor) -> Tensor:
        """(B, width, h, w) features and (B or 1, h w, h w) weights to (B, out, h, w)."""
        values: Tensor = self.transform(features.flatten(2).mT)
        columns = values.unflatten(0, (len(weights), -1)).transpose(1, 2)  # All that share weights make one product.
        means: Tensor = (weights @ columns.flatten(2)).view(columns.shape).transpose(1, 2)
        return means.reshape(len(features), *features.shape[2:], -1).permute(0, 3, 1, 2)
