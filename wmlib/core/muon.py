"""Muon (Keller Jordan and others, 2024): momentum whose singular values are all brought near 1.

`torch.optim.Muon` works in bfloat16, which most CPUs emulate slowly. This one works in float32.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrix: Tensor, iterations: int = 5) -> Tensor:
    """Newton-Schulz iteration, done on the small Gram matrix so that the long side is multiplied only twice.

    It takes one matrix, or a stack of them.
    """
    if matrix.shape[-2] > matrix.shape[-1]:
        return orthogonalise(matrix.mT, iterations).mT
    a, b, c = _QUINTIC
    multiply_add = torch.addmm if matrix.ndim == 2 else torch.baddbmm
    matrix = matrix / matrix.norm(dim=(-2, -1), keepdim=True).clamp(min=1e-7)
    gram, product = matrix @ matrix.mT, None
    for remaining in reversed(range(iterations)):
        factor = multiply_add(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=-2, dim2=-1).add_(a)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    return matrix if product is None else product @ matrix


class Muon(torch.optim.Optimizer):
    """With `stacked`, the first axis of each weight runs over separate networks."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 0.02,
        momentum: float = 0.95,
        weight_decay: float = 0.0,
        stacked: bool = False,
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self.stacked = stacked

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                ahead = weight.grad.lerp(velocity, group["momentum"])  # Nesterov's
                ahead = ahead.flatten(1 + self.stacked)  # a kernel is a matrix
                update = orthogonalise(ahead).reshape(weight.shape)
                tallness = max(1, ahead.shape[-2] / ahead.shape[-1]) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"] * tallness)
