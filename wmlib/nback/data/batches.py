"""Trials as the tensors that a network takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from wmlib.core.errors import WmlibError
from wmlib.nback.data.lures import USUAL_MATCHES
from wmlib.nback.data.own_task import OwnSampler, OwnTask
from wmlib.nback.data.stimuli import Stimuli
from wmlib.nback.data.trials import Task, Trials, TrialSampler, task_vectors

VALIDATION_TRIALS = 360


class Batch(NamedTuple):
    stimulus: Tensor  # (trials, steps): the number of the stimulus on screen
    task: Tensor  # (trials, task size): each trial's task vector
    response: Tensor  # (trials, steps): the right answer, as an index into RESPONSES

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device) for tensor in self))


@dataclass(frozen=True)
class TrialSource:
    """Where a network's trials come from: the N-back rule, or the reader's task."""

    stimuli: Stimuli
    tasks: tuple[Task, ...]
    length: int  # the steps in a trial
    own_task: OwnTask | None = None
    matches: float = USUAL_MATCHES  # as in `TrialSampler`, like the next
    lures: float | None = None

    def sampler(
        self, split: str, turns: Sequence[Task] | None = None
    ) -> TrialSampler | OwnSampler:
        """It shows one split's pictures, and takes the tasks in the given `turns`."""
        turns = turns or self.tasks
        if self.own_task is None:
            return TrialSampler(
                self.stimuli, turns, self.length, split, self.matches, self.lures
            )
        return OwnSampler(self.stimuli, self.own_task, self.tasks, turns, split)

    def training_batches(
        self, size: int, location_weight: int, seed: int
    ) -> Callable[[int], Batch]:
        """A function from the training step to its fresh trials.

        They depend on the seed and not on the network, so runs pair up by seed.
        """
        turns: list[Task] = []
        for task in self.tasks:
            repeats = location_weight if task.feature == "location" else 1
            turns += [task] * repeats
        sampler = self.sampler("train", turns)

        def draw(step: int) -> Batch:
            trials = sampler.draw(size, (seed, step), share_views=True)
            return as_batch(trials, self.tasks)

        return draw

    def validation_batch(self) -> Batch:
        """Always the same trials, of views that training never shows."""
        return as_batch(self.sampler("validation").draw(VALIDATION_TRIALS), self.tasks)


def as_batch(trials: Trials, known_tasks: Sequence[Task]) -> Batch:
    """`known_tasks` are all of the network's, which together set its task vectors."""
    unknown = set(trials.tasks) - set(known_tasks)
    if unknown:
        raise WmlibError(
            f"this network has no task vector for {min(unknown)}: "
            "draw trials of its own tasks"
        )
    rows = [known_tasks.index(task) for task in trials.tasks]
    vectors = task_vectors(known_tasks)[rows]
    return Batch(
        torch.as_tensor(trials.stimulus),
        torch.as_tensor(vectors[trials.task]),
        torch.as_tensor(trials.response),
    )
