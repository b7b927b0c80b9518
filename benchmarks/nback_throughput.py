"""Training from cached features, against running the backbone at every step.

Both sides use the library's loop, model, loss and optimisers.

Run: python benchmarks/nback_throughput.py
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from wmlib import nback
from wmlib.core import Schedule, fit
from wmlib.core.backbones import FrozenBackbone
from wmlib.core.device import describe_hardware, pick_device
from wmlib.nback.config import RECIPES
from wmlib.nback.data.features import extract_features
from wmlib.nback.training import build_optimizers, load_data, precision

ROUNDS = 3
CONFIGS = [
    nback.preset("laptop"),
    nback.preset("paper"),
    nback.preset("paper", recipe="adamw"),
]
Forward = Callable[[nback.NBackModel, Tensor, Tensor], Tensor]


def trials_per_second(config: nback.Config, pooled: Tensor, forward: Forward) -> float:
    def loss(
        model: nback.NBackModel, stimulus: Tensor, task: Tensor, response: Tensor
    ) -> Tensor:
        logits = forward(model, stimulus, task)
        return cross_entropy(logits.flatten(0, 1), response.flatten())

    model = nback.build_model(config).to(pooled.device)
    model.reduce.standardise_by(pooled)
    data = load_data(config)
    batches = data.training_batches(config.batch, config.location_weight, seed=0)
    optimizers = build_optimizers(model, RECIPES[config.recipe])
    began = time.perf_counter()
    with precision(config.width):
        fit(model, batches, loss, optimizers, Schedule(config.total_steps))
    return config.total_steps * config.batch / (time.perf_counter() - began)


def timed_features(stimuli: nback.Stimuli, device: torch.device) -> Tensor:
    backbone = FrozenBackbone()
    backbone(torch.zeros(1, 3, 224, 224, device=device))  # loading it is not timed
    began = time.perf_counter()
    features = extract_features(stimuli, np.arange(len(stimuli.labels)), backbone)
    pooled = torch.from_numpy(features["pooled"]).to(device)
    seconds = time.perf_counter() - began
    print(
        f"Extracting {len(pooled):,} images once: {seconds:.0f} s "
        f"({len(pooled) / seconds:.1f} images/s)\n"
    )
    return pooled


def main() -> None:
    print(f"{describe_hardware()}; medians of {ROUNDS} alternating rounds")
    device = pick_device()
    stimuli = nback.load_stimuli(nback.Config())
    pooled = timed_features(stimuli, device)

    def from_images(model: nback.NBackModel, stimulus: Tensor, task: Tensor) -> Tensor:
        images = torch.from_numpy(stimuli.images(stimulus.cpu().numpy()))
        return model(images.to(device), task)

    def from_cache(model: nback.NBackModel, stimulus: Tensor, task: Tensor) -> Tensor:
        return model.from_cache(pooled, stimulus, task)

    print(
        "| Width | Recipe | Backbone at every step (trials/s) | Cached (trials/s) "
        "| Ratio |\n|---|---|---|---|---|"
    )
    for config in CONFIGS:
        # On a CPU the backbone is fastest in small batches, so it is given those.
        batch = 2 if device.type == "cpu" else config.batch
        short = config.replace(steps=5, batch=batch)
        longer = config.replace(steps=150)
        slow_rounds = []
        fast_rounds = []
        for _ in range(ROUNDS):
            slow_rounds.append(trials_per_second(short, pooled, from_images))
            fast_rounds.append(trials_per_second(longer, pooled, from_cache))
        slow = statistics.median(slow_rounds)
        fast = statistics.median(fast_rounds)
        print(
            f"| {config.width} | `{config.recipe}` | {slow:.2f} | {fast:,.0f} "
            f"| {fast / slow:,.0f}× |"
        )


if __name__ == "__main__":
    main()
