"""Scoring runs on seeded episodes, and recording their stages."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wmlib.core.cache import REVISIONS, cached_array, digest
from wmlib.core.errors import WmlibError, check_choice, check_count
from wmlib.core.stages import capture
from wmlib.fewshot.data.episodes import Episodes, check_episodes
from wmlib.fewshot.data.sources import SPLITS
from wmlib.fewshot.memory import MAX_NUMBERS, check_support, head_size
from wmlib.fewshot.model import FewShotModel, weights_of
from wmlib.fewshot.run import Run
from wmlib.probes.recording import Recording

ACCEPTED = 0.95  # the share of known queries that a rejection threshold lets through
MAX_LOGITS = 100_000_000


def evaluate(
    run: Run, data: Episodes | None = None, cached: bool = False
) -> pd.DataFrame:
    """Score a run on some episodes.

    Parameters
    ----------
    run : Run
        From `train` or `load_run`.
    data : Episodes, optional
        From `run.episodes`. By default, 600 test episodes of 5-way 1-shot.
    cached : bool
        Keep the scores in the cache, and reuse them. They go by the weights, so they
        would not notice `wmlib.intervene`. Your own network is never cached.

    Returns
    -------
    DataFrame
        A row for each episode: the run's tags, `way`, `shot`, `episode`, and the
        share of its queries that were right, `accuracy`.

    Examples
    --------
    >>> from wmlib import fewshot
    >>> (run,) = fewshot.train("smoke")
    >>> table = fewshot.evaluate(run, run.episodes(count=3, shot=5))
    >>> table.episode.tolist(), bool(table.accuracy.between(0, 1).all())
    ([0, 1, 2], True)
    """
    episodes = run.episodes() if data is None else data
    logits = episodes.query.size * episodes.way
    check_count("episodes × way² × queries", logits, most=MAX_LOGITS)

    def score() -> dict[str, np.ndarray]:
        check_support(run.model, run.config, episodes.way, episodes.shot)
        features = run.features(episodes.pictures.images)
        answers = episode_logits(run.model, features, episodes).argmax(-1)
        return {"accuracy": (answers == episodes.target).mean(1)}

    if cached and not run.builder:
        accuracy = cached_array("scores", _scores_key(run, episodes), "accuracy", score)
    else:
        accuracy = score()["accuracy"]
    columns = {
        "way": episodes.way,
        "shot": episodes.shot,
        "episode": np.arange(len(episodes)),
        "accuracy": accuracy,
    }
    return run.tagged(pd.DataFrame(columns))


def _scores_key(run: Run, episodes: Episodes) -> str:
    model = digest(
        REVISIONS["fewshot"],
        run.config.method,
        run.config.parts,
        run.model.views,
        run.model.backbone.key(),
        *weights_of(run.model.head),
    )
    return digest(model, episodes.pictures.digest, episodes.support, episodes.query)


def episode_table(
    runs: Iterable[Run],
    split: str = "test",
    count: int = 600,
    way: int = 5,
    shots: Sequence[int] = (1, 5),
    queries: int = 15,
) -> pd.DataFrame:
    """`evaluate` many runs on the same episodes, as one table. The scores are cached.

    There are `count` episodes for each number of `shots`. `fsct_cosine_table` is
    scored only at the way and the shots that it was trained with.
    """
    check_choice("split", split, SPLITS)
    jobs = [
        (run, shot)
        for run in runs
        for shot in dict.fromkeys(shots)  # each once
        if _takes(run, way, shot)
    ]
    if not jobs:
        raise WmlibError(
            f"no run takes {way}-way episodes of these shots: "
            "a learned table takes only its own"
        )
    for run, shot in jobs:  # all are checked before any is scored
        check_episodes(run.splits[split], count, way, shot, queries)
    tables = [
        evaluate(run, run.episodes(split, count, way, shot, queries), cached=True)
        for run, shot in jobs
    ]
    return pd.concat(tables, ignore_index=True)


def _takes(run: Run, way: int, shot: int) -> bool:
    if run.config.method != "fsct_cosine_table":
        return True
    return way == run.config.way and shot in run.config.shots


class Record(Recording):
    """A `probes.Recording` of episodes, which is also the pair `(stages, labels)`."""

    @property
    def stages(self) -> dict[str, np.ndarray]:
        """Another name for `activity`."""
        return self.activity

    def __iter__(self) -> Iterator[Any]:
        return iter((self.activity, self.labels))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, str):
            return super().__getitem__(key)
        return tuple(self)[key]


def record(
    run: Run, data: Episodes | None = None, stages: Iterable[str] | None = None
) -> Record:
    """Keep what the head computes in one pass over some episodes.

    Parameters
    ----------
    run : Run
        From `train` or `load_run`.
    data : Episodes, optional
        From `run.episodes`. By default, 20 test episodes of 5-way 1-shot.
    stages : iterable of str, optional
        Names of submodules, such as "head.logits". By default, every `wmlib.Stage`.

    Returns
    -------
    probes.Recording
        `recording[stage]` is an array whose first axis is the episodes, and
        `recording.labels` has a row for each picture, as in `Episodes.files`. It can
        also be unpacked, as `stages, labels = record(run)`.

    Examples
    --------
    >>> from wmlib import fewshot
    >>> (run,) = fewshot.train("smoke")
    >>> recording = fewshot.record(run, run.episodes(count=2, way=5, queries=3))
    >>> recording["head.logits"].shape  # episodes, queries, classes
    (2, 15, 5)
    >>> list(recording.labels)
    ['episode', 'role', 'target', 'label', 'file']
    """
    episodes = run.episodes(count=20) if data is None else data
    check_support(run.model, run.config, episodes.way, episodes.shot)
    features = run.features(episodes.pictures.images)
    _check_recording(run.model, features, episodes)
    with torch.no_grad(), capture(run.model, stages) as seen:
        run.model.from_features(features[episodes.support], features[episodes.query])
    activity = {name: output.cpu().numpy() for name, output in seen.items()}
    return Record(activity, episodes.files())


def _check_recording(model: FewShotModel, features: Tensor, episodes: Episodes) -> None:
    size = head_size(model.head, features, episodes.way, episodes.shot)
    numbers = len(episodes) * size.episode(episodes.query.shape[1])
    if numbers > MAX_NUMBERS:
        raise WmlibError(
            f"a stage of these {len(episodes):,} episodes holds about {numbers:,} "
            f"numbers, and the limit is {MAX_NUMBERS:,}: "
            "record fewer episodes or queries at a time"
        )


@torch.no_grad()
def episode_logits(
    model: FewShotModel, features: Tensor, episodes: Episodes
) -> np.ndarray:
    """`(episodes, queries, way)`, from the features of all of `episodes.pictures`."""
    support = torch.from_numpy(episodes.support).to(features.device)
    query = torch.from_numpy(episodes.query).to(features.device)
    size = head_size(model.head, features, episodes.way, episodes.shot)
    fastest = size.best_queries(features.device) // query.shape[1]
    per_pass = max(1, min(fastest, MAX_NUMBERS // size.support))

    if model.head.transductive:
        check_count("an episode's queries", query.shape[1], most=size.most_queries)

    logits = []
    for start in range(0, len(episodes), per_pass):
        of_support = _look_up(features, support[start : start + per_pass])
        # Where queries do not affect each other, a huge episode can go in pieces.
        pieces = query[start : start + per_pass].split(size.most_queries, dim=1)
        answers = [
            model.from_features(of_support, _look_up(features, piece))
            for piece in pieces
        ]
        logits.append(torch.cat(answers, dim=1))
    return torch.cat(logits).cpu().numpy()


def _look_up(features: Tensor, indices: Tensor) -> Tensor:
    """`features[indices]`, but faster."""
    return features.index_select(0, indices.flatten()).unflatten(0, indices.shape)
