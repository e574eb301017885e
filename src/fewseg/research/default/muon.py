"""An optimiser for small networks that have minutes, not hours."""

from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.92
_DECAY = 0.03


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring all singular values near 1."""
    wide: Tensor = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
    wide = wide / (wide.norm() + 1e-7)
    for _ in range(5):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
    return wide if matrix.shape[0] <= matrix.shape[1] else wide.T


class Muon(torch.optim.AdamW):
    """Muon for the weight matrices, and AdamW for the rest.

    torch's own Muon takes no convolution kernels and computes in bfloat16, which is very slow on many CPUs.
    """

    def __init__(self, network: nn.Module, rate: float) -> None:
        matrices = [weight for weight in network.parameters() if weight.ndim > 1 and len(weight) > 2]
        rest = [weight for weight in network.parameters() if weight.ndim < 2 or len(weight) <= 2]
        super().__init__([{"params": matrices}, {"params": rest}], rate)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            if weight.grad is not None:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                self.state[weight].setdefault("step", torch.zeros(()))  # Adam looks for it in a loaded state.
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonalise(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                weight.mul_(1 - rate * _DECAY).sub_(update.view_as(weight), alpha=0.2 * rate * max(update.shape) ** 0.5)
                weight.grad = None  # So AdamW passes it over.
        super().step()
