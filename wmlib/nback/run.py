"""A trained network, with what it was trained on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd
import torch

from wmlib.core.cache import digest
from wmlib.core.device import pick_device
from wmlib.core.errors import WmlibError, check_count
from wmlib.core.runs import TaggedRun, load_arrays, load_history, load_weights, open_run
from wmlib.nback.builders import Builder, build_network, initial_model
from wmlib.nback.config import Config
from wmlib.nback.data.batches import TrialSource
from wmlib.nback.data.own_task import OwnSampler, OwnTask, TaskSource, read_test
from wmlib.nback.data.stimuli import Stimuli, StimulusConfig, load_stimuli
from wmlib.nback.data.trials import Trials
from wmlib.nback.fast_paths.cached import cached_features
from wmlib.nback.model import CELLS, NBackModel

# It stands where a training seed would, so evaluation never repeats a training batch.
_EVALUATION_SEED = 2**31
MAX_STEPS_SHOWN = 5_000_000  # in one set of trials. Their labels take about 1 GB
# Runs on the same pictures share one copy of them, for as long as any is in use.
_SHARED_STIMULI: WeakValueDictionary[tuple[StimulusConfig, str], Stimuli]
_SHARED_STIMULI = WeakValueDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Run(TaggedRun):
    """One seed's trained network, as `train` and `load_run` give it.

    Attributes
    ----------
    path : Path
        Its folder.
    config : Config
    seed : int
    model : NBackModel
        In evaluation mode, on the device of `wmlib.pick_device`.
    history : DataFrame
        The loss, and each feature's validation accuracy, over the training steps.
    files_digest : str
        A hash of the picture files that it was trained on.
    builder, task : optional
        The function that built your own network, and your own task.
    """

    path: Path
    config: Config
    seed: int
    model: NBackModel
    history: pd.DataFrame
    files_digest: str
    builder: Builder | None = None
    task: OwnTask | None = None

    @property
    def tags(self) -> dict[str, Any]:
        """The columns that name this run in a table."""
        tags = {
            "model": self.config.model,
            "regime": self.config.regime,
            "cell": self.config.cell,
            "recipe": self.config.recipe_name,
            "dataset": self.config.dataset_name,
            "seed": self.seed,
        }
        if self.builder is not None:
            tags["model"] = getattr(self.builder, "__name__", "custom")
        if self.task is not None:
            tags["regime"] = f"own task {digest(*self.task.arrays().values())[:6]}"
        if type(self.model.cell) is not CELLS[self.config.cell]:
            tags["cell"] = type(self.model.cell).__name__
        return tags

    @cached_property
    def stimuli(self) -> Stimuli:
        """Its pictures, which must be the very ones that it was trained on."""
        stimuli = load_stimuli(self.config.stimuli)
        if stimuli.files_digest != self.files_digest:
            raise WmlibError(
                f"the pictures in {self.config.dataset} are not those that {self.path} "
                "was trained on, so its held-out splits would be wrong: "
                "restore them, or train again"
            )
        pictures = self.config.stimuli, self.files_digest
        return _SHARED_STIMULI.setdefault(pictures, stimuli)

    @property
    def splits(self) -> list[str]:
        """The names of the sets of pictures that its trials can show."""
        if self.task is None:
            return self.stimuli.splits
        return self.task.splits(self.stimuli)

    @property
    def length(self) -> int:
        """The number of steps in a trial."""
        if self.task is None:
            return self.config.length
        return self.task.response.shape[1]

    @property
    def onset(self) -> int:
        """The first step at which every trial shows something."""
        if self.task is None:
            return 0
        is_ever_blank = self.task.blank.any(axis=0)
        if is_ever_blank.all():
            raise WmlibError(
                "no step of this task shows a stimulus in every trial: "
                "align the trials to analyse them"
            )
        return int(is_ever_blank.argmin())

    def trials(
        self,
        split: str = "novel_view",
        per_task: int = 400,
        seed: int = 0,
        task: TaskSource | None = None,
    ) -> Trials:
        """Seeded trials of its tasks. Every model gets the same, so results pair up.

        `task` is another table of trials, as `train` takes. All of them are shown
        equally often, and at least once, and the results keep its other columns.
        """
        if isinstance(seed, int):
            check_count("seed", seed, least=0)
        if task is None:
            trials = self._usual_trials(split, per_task, seed)
        else:
            trials = self._trials_of(task, split, per_task, seed)
        return replace(trials, answers=self.config.answers)

    def _usual_trials(self, split: str, per_task: int, seed: int) -> Trials:
        tasks, shares = self.config.tasks, (self.config.matches, self.config.lures)
        source = TrialSource(self.stimuli, tasks, self.length, self.task, *shares)
        sampler = source.sampler(split)
        most = MAX_STEPS_SHOWN // (len(sampler.tasks) * self.length)
        check_count("the number of trials for each task", per_task, most=most)
        return sampler.draw(per_task * len(sampler.tasks), (_EVALUATION_SEED, seed))

    def _trials_of(
        self, source: TaskSource, split: str, per_task: int, seed: int
    ) -> Trials:
        cues = self.config.tasks
        task, notes = read_test(source, self.stimuli, cues, self.config.answers)
        sampler = OwnSampler(self.stimuli, task, cues, cues, split)
        count, length = task.response.shape
        most = MAX_STEPS_SHOWN // (len(sampler.tasks) * length)
        check_count("the number of trials for each task", per_task, most=most)
        repeats = math.ceil(per_task * len(sampler.tasks) / count)
        return sampler.each(repeats, notes, (_EVALUATION_SEED, seed))

    def features(self) -> torch.Tensor:
        """The backbone's output for every stimulus, as `model.from_cache` takes it."""
        features = cached_features(self.model, self.stimuli, self.task is not None)
        return features.to(self.model.reduce.mean.device)

    def untrained(self) -> "Run":
        """The same network as it was before training: the control for decoding."""
        trained = self.model.reduce
        model = initial_model(self.config, self.seed, self.builder)
        model.to(trained.mean.device).eval()
        # These were set from the pictures before training began.
        model.reduce.mean = trained.mean
        model.reduce.scale = trained.scale
        model.reduce.whitening = trained.whitening
        return replace(self, model=model, history=self.history.iloc[:0])


def load_run(
    path: Path | str, model: Builder | None = None, dataset: Path | str | None = None
) -> Run:
    """Open a saved run.

    Parameters
    ----------
    path : Path or str
        Its folder, or a folder that holds only this run.
    model : callable, optional
        The builder that was given to `train`, if the network is your own.
    dataset : Path or str, optional
        Where its folder of pictures is now, if that has moved.

    Returns
    -------
    Run

    Examples
    --------
    >>> from wmlib import nback
    >>> trained = nback.train("smoke", out="my_runs")
    >>> nback.load_run("my_runs").config.width
    16
    """
    folder, saved = open_run(Path(path), "nback", has_builder=model is not None)
    settings = saved["config"]
    if dataset:
        settings["dataset"] = dataset
    config = Config().replace(**settings)

    network = build_network(config, model)
    load_weights(folder, network)
    return Run(
        path=folder,
        config=config,
        seed=saved["seed"],
        model=network.to(pick_device()).eval(),
        history=load_history(folder),
        files_digest=saved["files"],
        builder=model,
        task=OwnTask(**load_arrays(folder)) if "arrays" in saved else None,
    )
