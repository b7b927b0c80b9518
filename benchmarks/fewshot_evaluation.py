"""Evaluation against easyfsl's nearest mean, from cached features of the same episodes.

It needs the `benchmarks` extra. The dataset is cifar-fs unless another is given:

    python benchmarks/fewshot_evaluation.py [DATASET]
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from easyfsl.datasets import FeaturesDataset
from easyfsl.methods import PrototypicalNetworks
from easyfsl.samplers import TaskSampler
from easyfsl.utils import evaluate
from torch import Tensor
from torch.utils.data import DataLoader

from wmlib import fewshot
from wmlib.core.device import describe_hardware
from wmlib.fewshot.config import WHITENED
from wmlib.fewshot.evaluation import episode_logits

ROUNDS = 7
EPISODES = 600
QUERIES = 15


def easyfsl_loader(features: Tensor, episodes: fewshot.Episodes) -> DataLoader:
    """It is handed our episodes, since easyfsl's own sampler fails on torch 2.14."""
    # easyfsl lists an episode class by class: the shots, and then the queries.
    query = episodes.query.reshape(len(episodes), episodes.way, QUERIES)
    by_class = np.concatenate([episodes.support, query], axis=-1)
    members = by_class.reshape(len(episodes), -1).tolist()

    sampler = TaskSampler.__new__(TaskSampler)  # only for its collate function
    sampler.n_way = episodes.way
    sampler.n_shot = episodes.shot
    sampler.n_query = QUERIES
    labels = episodes.pictures.labels.tolist()
    dataset = FeaturesDataset(labels, features.cpu(), list(episodes.pictures.classes))
    collate = sampler.episodic_collate_fn
    return DataLoader(dataset, batch_sampler=members, collate_fn=collate)


def contestants(
    run: fewshot.Run, others: list[fewshot.Run], episodes: fewshot.Episodes
) -> dict[str, Callable[[], float]]:
    """Each scores the episodes, and gives its accuracy."""
    features = run.features(episodes.pictures.images)
    loader = easyfsl_loader(features, episodes)
    gathered = list(loader)
    protonet = PrototypicalNetworks()

    def ours(run: fewshot.Run) -> Callable[[], float]:
        own_features = run.features(episodes.pictures.images)

        def job() -> float:
            answers = episode_logits(run.model, own_features, episodes).argmax(-1)
            return (answers == episodes.target).mean()

        return job

    def theirs(batches: DataLoader | list) -> float:
        return evaluate(protonet, batches, str(features.device), use_tqdm=False)

    return {
        "wmlib": ours(run),
        **{f"wmlib, {other.config.method}": ours(other) for other in others},
        "easyfsl, from the features": lambda: theirs(loader),
        "easyfsl, episodes gathered beforehand": lambda: theirs(gathered),
    }


def race(jobs: dict[str, Callable[[], float]], shot: int) -> None:
    """The jobs take turns, so that a busy moment slows them all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    accuracy = {}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            began = time.perf_counter()
            accuracy[name] = job()
            seconds[name].append(time.perf_counter() - began)
    for name in jobs:
        median = statistics.median(seconds[name])
        ratio = median / statistics.median(seconds["wmlib"])
        print(
            f"{shot}-shot  {name:38} {1000 * median / EPISODES:.3f} ms  "
            f"{ratio:5.1f}×  {accuracy[name]:.4%}"
        )


def main(dataset: str = "cifar-fs") -> None:
    config = fewshot.preset(
        "paper", dataset=dataset, backbone="resnet18", method="nearest_mean"
    )
    (run,) = fewshot.train(config)
    others = [fewshot.train(config.replace(method=name))[0] for name in WHITENED]
    print(
        f"{EPISODES} episodes of {dataset}; medians of {ROUNDS} rounds; "
        f"{describe_hardware()}"
    )
    for shot in 1, 5:
        episodes = run.episodes(count=EPISODES, shot=shot, queries=QUERIES)
        race(contestants(run, others, episodes), shot)


if __name__ == "__main__":
    main(*sys.argv[1:])
