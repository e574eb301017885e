"""A training loop for small networks that have minutes, not hours."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

_LOG = logging.getLogger(__name__)
_MOMENTUM = 0.92
_DECAY = 0.03
_REPORTS = 20


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring all singular values near 1."""
    wide: Tensor = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
    wide = wide / (wide.norm() + 1e-7)
    for _ in range(5):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
    return wide if matrix.shape[0] <= matrix.shape[1] else wide.T


def optimise(network: nn.Module, loss_of_a_batch: Callable[[], Tensor], *, steps: int, rate: float) -> None:
    """Muon for the weight matrices and AdamW for the rest, with a short warm-up and a linear decay.

    torch's own Muon takes no convolution kernels and computes in bfloat16, which is very slow on many CPUs.
    """
    matrices = [weight for weight in network.parameters() if weight.ndim > 1 and len(weight) > 2]
    adam = torch.optim.AdamW([weight for weight in network.parameters() if weight.ndim < 2 or len(weight) <= 2])
    momenta = [torch.zeros_like(weight) for weight in matrices]
    losses = []
    for step in range(steps):
        now = rate * min((step + 1) / 40, 1 - step / steps)
        network.zero_grad()
        loss = loss_of_a_batch()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        adam.param_groups[0]["lr"] = now
        adam.step()
        with torch.no_grad():
            for weight, momentum in zip(matrices, momenta, strict=True):
                if weight.grad is not None:
                    momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                    update = _orthogonalise(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                    weight.mul_(1 - now * _DECAY).sub_(
                        update.view_as(weight), alpha=0.2 * now * max(update.shape) ** 0.5
                    )
        losses.append(loss.item())
        if (step + 1) % max(1, steps // _REPORTS) == 0:
            _LOG.info("step %d of %d: loss %.4f", step + 1, steps, sum(losses) / len(losses))
            losses.clear()
