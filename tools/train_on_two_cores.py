"""Train the preset `pixels` into runs/, with two cores kept busy.

Its tensors are too small for torch to share one operation between cores well. So each
part of a batch gets a thread of its own, and another process paints the next batches.
The gradients are those of `wmlib ink train`, and either can resume the other's run.
But BatchNorm's running means meet the parts in no fixed order, so two runs differ a
little. It needs a system that can fork, such as Linux.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest.mock import patch

import pandas as pd
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader, Dataset

from wmlib import ink
from wmlib.core import Schedule, fit

Batch = Sequence[Tensor]
TENSORS_IN_A_PART = 3
AHEAD = 24  # batches, to cover the pause in which a new round of examples is sampled


def fit_on_two_threads(
    network: nn.Module,
    batches: Callable[[int], Batch],
    loss: Callable[..., Tensor],
    optimizers: Sequence[Optimizer],
    schedule: Schedule,
    **options: Any,
) -> pd.DataFrame:
    weights = list(network.parameters())

    def differentiate(part: Batch) -> tuple[Tensor, ...]:
        torch.set_flush_denormal(True)  # as `fit` does, for its own thread
        value = loss(network, *part)
        return value.detach(), *torch.autograd.grad(value, weights)

    def threaded_loss(_network: nn.Module, *batch: Tensor) -> Tensor:
        starts = range(0, len(batch), TENSORS_IN_A_PART)
        parts = [batch[start : start + TENSORS_IN_A_PART] for start in starts]
        parts.sort(key=lambda part: -part[0].numel())  # so the threads end together
        by_part = threads.map(differentiate, parts)
        value, *gradients = (
            torch.stack(same).mean(0) for same in zip(*by_part, strict=True)
        )
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        return value.requires_grad_()  # its `backward` has nothing left to do

    ahead = made_ahead(batches, schedule.steps)
    with ThreadPoolExecutor(2) as threads:
        return fit(network, ahead, threaded_loss, optimizers, schedule, **options)


def made_ahead(batches: Callable[[int], Batch], steps: int) -> Callable[[int], Batch]:
    """The same batches, if they are asked for in order, from any first step."""
    coming: Iterator[Batch] | None = None

    class BySteps(Dataset[Batch]):
        def __getitem__(self, step: int) -> Batch:
            return batches(step)

    def next_batch(step: int) -> Batch:
        nonlocal coming
        if coming is None:
            loader = DataLoader(
                BySteps(),
                batch_size=None,
                sampler=range(step, steps),
                num_workers=1,
                prefetch_factor=AHEAD,
                multiprocessing_context="fork",
            )
            coming = iter(loader)
        return next(coming)

    return next_batch


if __name__ == "__main__":
    torch.set_num_threads(1)
    with patch("wmlib.ink.training.fit", fit_on_two_threads):
        print(ink.train("pixels", out="runs")[0].path)
