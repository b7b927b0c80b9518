"""Three parts that the specification lacks, and that a network may be given.

- `QuadrantReadout` lets the network see where an object is.
- `Bottleneck` makes the path into the memory narrow.
- `Penalty` lets a gate or a cell add a cost of its own to the loss.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from wmlib.core.errors import WmlibError
from wmlib.core.stages import Stage

QUADRANTS = 4


def quadrant_means(
    maps: Float[Tensor, "images channels rows columns"],
) -> Float[Tensor, "images 4 channels"]:
    """The average over each quarter of a map. A middle row counts in both halves."""
    return adaptive_avg_pool2d(maps, 2).flatten(2).mT


class QuadrantReadout(nn.Module):
    """A weighted sum of the map's four quarters, in place of their plain average.

    Each channel has its own four weights. Equal ones make it blind to location, as the
    average is, and unequal ones tell it where the object is.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter((1 + torch.randn(QUADRANTS, width)) / QUADRANTS)

    def forward(
        self, quarters: Float[Tensor, "*images 4 width"]
    ) -> Float[Tensor, "*images width"]:
        return (self.weights * quarters).sum(-2)


class Bottleneck(nn.Module):
    """Each channel is cut to one bit: its sign.

    In training, `noise` is added first, so a faint channel's bit cannot be trusted.
    A sign has no slope to learn by, so the gradient is that of tanh, a smooth step.
    """

    def __init__(self, noise: float) -> None:
        super().__init__()
        self.noise = noise

    def forward(self, x: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        if self.training:
            x = x + self.noise * torch.randn_like(x)
        smooth = x.tanh()
        return smooth.sign().detach() + (smooth - smooth.detach())  # the last part is 0


class Penalty(Stage):
    """A number that passes through this is added to the training loss.

    Make one in the `__init__` of your gate or cell, and call it in `forward`. If it
    is called at every time step, all of its numbers are added.

    Examples
    --------
    >>> import torch
    >>> from wmlib import nback
    >>> class SparseGate(torch.nn.Module):
    ...     def __init__(self, task_size, width):
    ...         super().__init__()
    ...         self.logits = torch.nn.Linear(task_size, width)
    ...         self.cost = nback.Penalty()
    ...
    ...     def forward(self, features, task):
    ...         gates = self.logits(task).sigmoid()
    ...         self.cost(0.1 * gates.mean())
    ...         return features * gates[:, None]
    >>> def sparse(config):
    ...     gate = SparseGate(config.task_size, config.width)
    ...     return nback.build_model(config, gate=gate)
    >>> (run,) = nback.train("smoke", model=sparse)
    """

    def __init__(self) -> None:  # a Stage would take a weight too, and ignore it
        super().__init__()

    def forward(self, cost: Tensor) -> Tensor:
        """The cost as it is, which must be a single number."""
        if not isinstance(cost, Tensor) or cost.ndim:
            given = tuple(cost.shape) if isinstance(cost, Tensor) else type(cost)
            raise WmlibError(
                f"a Penalty was given {given}: "
                "give a tensor of one number, such as 0.1 * gates.mean()"
            )
        return cost


@contextmanager
def penalties(network: nn.Module) -> Iterator[list[Tensor]]:
    """A list that fills with what the network's `Penalty` stages are given."""
    costs: list[Tensor] = []

    def keep(_module: nn.Module, _inputs: object, cost: Tensor) -> None:
        costs.append(cost)

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, Penalty):
                hooks.enter_context(module.register_forward_hook(keep))
        yield costs
