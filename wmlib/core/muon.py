"""Muon (Keller Jordan and others, 2024), an optimiser for weight matrices.

It is momentum whose singular values are all brought near 1, so that the faint
directions of a gradient are learnt as fast as the strong ones. `torch.optim.Muon`
works in bfloat16, which most CPUs emulate slowly. This one works in float32, except
inside `rough_products`.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from wmlib.core.device import products_are_rough

# Repeating s -> a·s + b·s³ + c·s⁵ carries any s between 0 and 1 to near 1.
_QUINTIC = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrix: Tensor, iterations: int = 5) -> Tensor:
    """Bring the singular values of a matrix, or of a stack of them, near 1.

    Each Newton-Schulz iteration is X -> (a + b·G + c·G²) X, where G = X Xᵀ.
    """
    rows, columns = matrix.shape[-2:]
    if rows > columns:
        return orthogonalise(matrix.mT, iterations).mT
    matrix = matrix / matrix.norm(dim=(-2, -1), keepdim=True).clamp(min=1e-7)
    if products_are_rough(matrix.device):
        rough = matrix.bfloat16()
        for _ in range(iterations):
            rough = _factor(rough @ rough.mT) @ rough
        return rough.to(matrix.dtype)

    # With more digits the factors can be gathered on the small G, so that the long
    # side is multiplied only twice.
    gram = matrix @ matrix.mT
    product = None
    for remaining in reversed(range(iterations)):
        factor = _factor(gram)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    return matrix if product is None else product @ matrix


def _factor(gram: Tensor) -> Tensor:
    a, b, c = _QUINTIC
    multiply_add = torch.addmm if gram.ndim == 2 else torch.baddbmm
    factor = multiply_add(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal(dim1=-2, dim2=-1).add_(a)
    return factor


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
        defaults = {"lr": lr, "momentum": momentum, "weight_decay": weight_decay}
        super().__init__(params, defaults)
        self.stacked = stacked

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group)

    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[weight]
        if not state:
            state["velocity"] = torch.zeros_like(weight)
        velocity = state["velocity"].lerp_(gradient, 1 - group["momentum"])
        ahead = gradient.lerp(velocity, group["momentum"])  # Nesterov's look ahead

        matrix = ahead.flatten(2 if self.stacked else 1)  # a kernel counts as a matrix
        update = orthogonalise(matrix).reshape(weight.shape)
        rows, columns = matrix.shape[-2:]
        tallness = max(1, rows / columns) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(update, alpha=group["lr"] * tallness)
