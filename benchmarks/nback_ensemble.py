"""A stack of networks, against the same networks trained one by one with `nn.GRU`.

Both sides use cached features, and the library's loop, trials and optimisers. It is
meant for a GPU, and runs anywhere.

Run: python benchmarks/nback_ensemble.py [--steps 300] [--grid]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence

import pandas as pd
import torch
from torch import Tensor, nn

from wmlib import nback, paper_table
from wmlib.core.device import describe_hardware
from wmlib.nback.analysis.geometry import LEARNT
from wmlib.nback.data.trials import FEATURES
from wmlib.nback.fast_paths.stacked import Member, all_batches, fit_stack
from wmlib.nback.training import fit_network, load_data

ROUNDS = 3
SEEDS = range(5)


class FusedModel(nback.NBackModel):
    """Its cell is torch's `nn.GRU`, which takes all the steps in one call."""

    def respond(self, features: Tensor, task: Tensor) -> Tensor:
        if self.gate is not None:
            features = self.gate(features, task)
        task_at_each_step = task[:, None].expand(-1, features.shape[1], -1)
        hidden_seq, _ = self.cell(torch.cat([features, task_at_each_step], dim=-1))
        return self.classifier(hidden_seq)


def one_by_one(members: Sequence[Member]) -> None:
    for config, seed in members:
        gate = nback.ChannelGate(config.task_size, config.width)
        cell = nn.GRU(config.task_size + config.width, config.width, batch_first=True)
        network = FusedModel(config.task_size, config.width, gate, cell)
        fit_network(network, load_data(config), config, seed)


def one_stack_of_the_grid(steps: int) -> list[Member]:
    """The gated GRUs with one N, which all have the same shape."""
    members = []
    for config in nback.grid("paper"):
        is_gated_gru = config.model == "channel" and config.cell == "gru"
        if is_gated_gru and config.regime != "MTMF":
            members += [Member(config.replace(steps=steps), seed) for seed in SEEDS]
    return members


def median_seconds(members: list[Member]) -> dict[str, float]:
    sides: dict[str, Callable[[list[Member]], object]] = {
        "One by one, with nn.GRU": one_by_one,
        "Stacked": fit_stack,
    }
    # Features are extracted, and kernels are loaded, before the clock starts.
    for side in sides.values():
        side([Member(members[0].config.replace(steps=2), seed=0)])

    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(ROUNDS):
        all_batches.cache_clear()
        for name, side in sides.items():
            began = time.perf_counter()
            side(members)
            seconds[name].append(time.perf_counter() - began)
    return {name: statistics.median(times) for name, times in seconds.items()}


def time_the_grid() -> None:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        runs = nback.train_many(nback.grid("paper"), SEEDS, folder, stacked=True)
        print(f"\nThe grid's {len(runs)} runs: {time.perf_counter() - began:.0f} s")
    compare_with_stored(runs)


def compare_with_stored(runs: Sequence[nback.Run]) -> None:
    """Do they end as chapter 15b's did, which a CPU trained one by one?"""
    rows = []
    for run in runs:
        scores = run.history.filter(FEATURES).iloc[-1]
        task = scores.index[0] if len(scores) == 1 else "all"
        rows.append(run.tags | {"task": task, "stacked": scores.min()})
    table = pd.DataFrame(rows)
    both = table.merge(paper_table("nback_geometry_members"))
    gaps = 100 * (both.stacked - both.validation)
    print(
        f"{(table.stacked >= LEARNT).sum()} reach {LEARNT:.0%} on their worst feature. "
        f"Of the {len(both)} that are stored, {(both.stacked >= LEARNT).sum()} do here "
        f"and {both.learnt.sum()} there. Points gained: {gaps.mean():+.2f} on average, "
        f"from {gaps.min():+.1f} to {gaps.max():+.1f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument(
        "--grid", action="store_true", help="also train the 150 runs of the grid, once"
    )
    arguments = parser.parse_args()

    members = one_stack_of_the_grid(arguments.steps)
    medians = median_seconds(members)
    baseline = medians["One by one, with nn.GRU"]
    print(
        f"{describe_hardware()}; {len(members)} networks, {arguments.steps} steps; "
        f"medians of {ROUNDS} rounds\n"
    )
    print("| Training | Seconds | Ratio |\n|---|---|---|")
    for name, seconds in medians.items():
        print(f"| {name} | {seconds:.1f} | {baseline / seconds:.2f}× |")
    if arguments.grid:
        time_the_grid()


if __name__ == "__main__":
    main()
