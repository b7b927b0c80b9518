"""`wmlib ink train`, with a fast GPU kept busy. It needs CUDA and Linux.

    python tools/train_on_gpu.py pixels --showings 5
    python tools/train_on_gpu.py small default large --dataset crohme

The library's loop leaves such a GPU waiting: for one core to paint the examples, and
for Python to start each of a step's thousands of small operations. Here every core
paints (`painted_ahead.py`), and each shape's operations are recorded once, as a *CUDA
graph*, and then replayed. The loss, the optimisers and the saved run are the library's.
What differs is listed in docs/handwriting.md.
"""

import argparse
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
import torch
from painted_ahead import Part, Pool, Shape
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim import Optimizer

from wmlib import ink
from wmlib.core import Schedule
from wmlib.core.cache import digest
from wmlib.core.checkpoints import restore_checkpoint, save_checkpoint
from wmlib.core.device import pick_device, seed_torch
from wmlib.core.muon import Muon
from wmlib.ink.data.batches import Batches
from wmlib.ink.training import LABEL_SMOOTHING
from wmlib.ink.vocabulary import PAD
from wmlib.ink.wide import CellAttention, WideEncoder

PARTS = 3  # in a step, if its examples are sorted by shape
VALIDATIONS = 5
# In this last share of such a training, BatchNorm works as it will in reading. Until
# then it takes its statistics from a part, whose pictures are unusually alike.
SETTLING = 0.12
# The settings that decide the examples.
PAINTED = ("renamed", "typeset", "everyday", "photographed", "directions", "batch")


def part_loss(
    network: ink.Recogniser,
    config: ink.Config,
    pixels: Tensor,
    tokens: Tensor,
    cells: int,
) -> Tensor:
    """The library's `recognition_loss`, in which no shape depends on the data."""
    images, symbols = pixels[:, None, ..., 0] / 255, pixels[:, None, ..., 1]
    encoder = network.encoder
    is_wide = isinstance(encoder, WideEncoder)
    memory = encoder(images, cells) if is_wide else encoder(images)
    is_specified = config.recipe == "specified"
    loss = functional.cross_entropy(
        network.decoder(tokens[:, :-1], memory).flatten(0, 1),
        tokens[:, 1:].flatten(),
        ignore_index=PAD,
        reduction="sum" if is_specified else "mean",
        label_smoothing=0 if is_specified else LABEL_SMOOTHING,
    )
    if not (isinstance(encoder, WideEncoder) and config.symbol_map):
        return loss
    by_cell = functional.pixel_unshuffle(symbols, encoder.stride).flatten(2).mT
    wanted = by_cell.take_along_dim(memory.cells[..., None], dim=1).long()
    counted = (wanted != PAD) & memory.present[..., None]
    named = encoder.symbol_map(memory.features).log_softmax(-1).gather(-1, wanted)
    mean = (named * counted).sum() / counted.sum().clamp(min=1)
    return loss - config.symbol_map * mean


def fused_attention(self: CellAttention, x: Tensor, present: Tensor) -> Tensor:
    """The same result, without the table of weights, which is the largest tensor."""
    queries = self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        by_head = functional.scaled_dot_product_attention(
            queries, *self.keys_and_values(x), present[:, None, None]
        )
    return self.out(by_head.transpose(1, 2).flatten(2))


class Replayed:
    """A function of fixed tensors. On a GPU its first call is recorded for the rest."""

    def __init__(self, function: Callable[[], None], memory: Any) -> None:
        self.function, self.memory = function, memory
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        if self.graph:
            return self.graph.replay()
        self.function()
        if self.memory:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, self.memory, torch.cuda.current_stream()):
                self.function()


class Stepper:
    """Adds up the gradients of some parts, and then moves the weights."""

    def __init__(
        self,
        network: ink.Recogniser,
        config: ink.Config,
        optimizers: Sequence[Optimizer],
        max_norm: float,
    ) -> None:
        self.network, self.config, self.max_norm = network, config, max_norm
        self.device = pick_device()
        self.is_cuda = self.device.type == "cuda"
        self.weights: list[Tensor] = list(network.parameters())
        self.gradients = [torch.zeros_like(weight) for weight in self.weights]
        for weight, gradient in zip(self.weights, self.gradients, strict=True):
            weight.grad = gradient
        self.factor = torch.zeros((), device=self.device)
        self.total_loss = torch.zeros((), device=self.device)
        self.stacks: list[tuple[Tensor, list[Tensor]]] = []
        self.optimizers = [self._recordable(optimizer) for optimizer in optimizers]
        self.forget_graphs()

    def forget_graphs(self) -> None:
        self.memory = torch.cuda.graph_pool_handle() if self.is_cuda else None
        self.by_shape: dict[Shape, tuple[Tensor, Tensor, Replayed]] = {}
        self.update = Replayed(self._update, self.memory)

    def step(self, parts: Sequence[Part], factor: float) -> None:
        for part in parts:
            if part.shape not in self.by_shape:
                self.by_shape[part.shape] = self._prepare(part, share=1 / len(parts))
            pixels, tokens, differentiate = self.by_shape[part.shape]
            places, inked, rows = (
                (one.pin_memory() if self.is_cuda else one).to(self.device, None, True)
                for one in part[1:]
            )
            pixels.zero_().view(-1, 2).index_copy_(0, places.long(), inked)
            tokens.copy_(rows)
            differentiate()
        self.factor.fill_(factor)
        self.update()

    def _prepare(self, part: Part, share: float) -> tuple[Tensor, Tensor, Replayed]:
        shape = part.shape
        pixels = torch.empty(*shape[:3], 2, dtype=torch.uint8, device=self.device)
        tokens = torch.empty_like(part.tokens, dtype=torch.long, device=self.device)

        def differentiate() -> None:
            with (
                torch.autocast("cuda", torch.bfloat16, self.is_cuda, False),
                patch.object(CellAttention, "forward", fused_attention),
            ):
                loss = part_loss(self.network, self.config, pixels, tokens, shape.cells)
            gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
            torch._foreach_add_(self.gradients, gradients, alpha=share)
            self.total_loss += share * loss.detach()

        return pixels, tokens, Replayed(differentiate, self.memory)

    def _recordable(self, optimizer: Optimizer) -> Optimizer:
        """Adam counts its steps on the GPU, and Muon takes like matrices together."""
        if not isinstance(optimizer, Muon):
            for group in optimizer.param_groups:
                group.update(fused=True, capturable=self.is_cuda)
            return optimizer
        alike = defaultdict(list)
        for weight in optimizer.param_groups[0]["params"]:
            alike[weight.shape].append(weight)
        self.stacks = [(torch.stack(same).detach(), same) for same in alike.values()]
        stacks = [stack for stack, _ in self.stacks]
        return Muon(stacks, **optimizer.defaults, stacked=True)

    @torch.no_grad()
    def _update(self) -> None:
        """A graph would keep one rate, so step at the peak and then go part way."""
        if self.max_norm < math.inf:
            nn.utils.clip_grad_norm_(self.weights, self.max_norm)
        before = torch._foreach_mul(self.weights, 1.0)
        for stack, weights in self.stacks:
            stack.copy_(torch.stack(weights))
            stack.grad = torch.stack([weight.grad for weight in weights])  # type: ignore[misc]
        for optimizer in self.optimizers:
            optimizer.step()
        for stack, weights in self.stacks:
            torch._foreach_copy_(weights, stack.unbind())
        torch._foreach_sub_(self.weights, before)
        torch._foreach_mul_(self.weights, self.factor)
        torch._foreach_add_(self.weights, before)
        torch._foreach_zero_(self.gradients)


def open_pool(batches: Batches, folder: Path) -> tuple[Pool, int]:
    """Trainings on the same examples share a pool. It comes with a step's parts."""
    config, source = batches.config, batches.source
    settings = [getattr(config, name) for name in PAINTED]
    name = digest(source.digest, settings, repr(config.drawing), batches.seed)
    parts = PARTS if config.symbol_size else 1
    return Pool(folder / name, batches, config.batch // parts), parts


def fit_replayed(
    network: ink.Recogniser,
    batches: Batches,
    _loss: object,
    optimizers: Sequence[Optimizer],
    schedule: Schedule,
    *,
    seed: int,
    max_norm: float,
    validate: Callable[[], Mapping[str, float]],
    checkpoint: Path,
    label: str,
    painted: Path,
    showings: int,
    painters: int,
) -> pd.DataFrame:
    """It stands in for `wmlib.core.fit`, and takes three arguments more."""
    pool, parts_in_step = open_pool(batches, painted)
    stepper = Stepper(network.train(), batches.config, optimizers, max_norm)
    history = []
    if checkpoint.exists():
        history = restore_checkpoint(checkpoint, network, stepper.optimizers)
    done = int(history[-1]["step"]) if history else 0
    began = time.perf_counter() - (history[-1]["seconds"] if history else 0)
    seed_torch(seed, done)

    def train(steps: range, parts: Iterator[Part]) -> None:
        settles_at = round((1 - SETTLING) * schedule.steps) if pool.is_sorted else None
        for step in steps:
            if settles_at is not None and step in (steps.start, settles_at):
                _set_batch_norm(network, is_learning=step < settles_at)
            if step == settles_at:
                stepper.forget_graphs()
            stepper.step(list(islice(parts, parts_in_step)), schedule.factor(step))

    with ExitStack() as stack:
        stack.enter_context(
            pool.being_painted(painters, schedule.steps * parts_in_step)
        )
        if stepper.is_cuda:  # the usual stream cannot be recorded
            torch.cuda.synchronize()
            stack.enter_context(torch.cuda.stream(torch.cuda.Stream()))
        parts = pool.parts(showings, skip=done * parts_in_step)
        while done < schedule.steps:
            end = min(done + math.ceil(schedule.steps / VALIDATIONS), schedule.steps)
            train(range(done, end), parts)
            loss = stepper.total_loss.item() / (end - done)
            if not math.isfinite(loss):
                raise SystemExit(f"{label} diverged by step {end}")
            stepper.total_loss.zero_()
            network.eval()
            scores = validate()
            network.train()
            done, seconds = end, time.perf_counter() - began
            history.append({"step": done, "loss": loss, "seconds": seconds, **scores})
            save_checkpoint(checkpoint, network, stepper.optimizers, history)
            print(label, history[-1], flush=True)
    network.eval()
    return pd.DataFrame(history)


def _set_batch_norm(network: nn.Module, is_learning: bool) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train(is_learning)
            layer.momentum = 0.01  # its means then span parts of every shape


def train(
    config: ink.Config, out: Path, showings: int = 1, painters: int | None = None
) -> ink.Run:
    """The run goes under `out`, and the examples under `out`/painted."""
    painters = painters or max(1, len(os.sched_getaffinity(0)) - 1)
    loop = partial(
        fit_replayed, painted=out / "painted", showings=showings, painters=painters
    )
    with patch("wmlib.ink.training.fit", loop):
        return ink.train(config, out=out)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("presets", nargs="+")
    parser.add_argument("--dataset", help="in place of the presets' own")
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument(
        "--showings",
        type=int,
        default=1,
        help="how often an example may be shown, if new ones are not ready",
    )
    arguments = parser.parse_args()
    if pick_device().type != "cuda":
        parser.error("it needs a CUDA GPU: without one, use wmlib ink train")
    torch.set_num_threads(1)
    changes = {"dataset": arguments.dataset} if arguments.dataset else {}
    for name in arguments.presets:
        config = ink.preset(name, **changes)
        print(train(config, arguments.out, arguments.showings).path)


if __name__ == "__main__":
    main()
