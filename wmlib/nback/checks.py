"""Slips in a request, found before any slow work and named in one line."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from wmlib.core.backbones import FrozenBackbone
from wmlib.core.errors import WmlibError, check_count
from wmlib.core.files import check_writable
from wmlib.nback.config import Config, check_limits
from wmlib.nback.data.features import check_maps_fit
from wmlib.nback.data.stimuli import BLANK, PLACES, picture_labels
from wmlib.nback.data.trials import RESPONSES, Trials
from wmlib.nback.run import Run

Data: TypeAlias = Trials | str | pd.DataFrame | Path  # what a run can be shown
_RUNS = "give runs from nback.train or nback.load_run"


def check_can_train(
    config: Config, builder: object, out: Path | str | None, has_task: bool = False
) -> None:
    """What would otherwise fail only once the pictures had been drawn or read."""
    check_limits(config)
    if config.answers != RESPONSES and not has_task:
        raise WmlibError(
            "N-back is answered by match or non_match: "
            "leave out responses, or give a task of your own"
        )
    if has_task and (config.matches, config.lures) != (Config.matches, Config.lures):
        raise WmlibError(
            "a task of your own sets its own matches and lures: leave those out"
        )
    if builder is not None and not callable(builder):
        raise WmlibError(
            "model must be a function that builds your own network: "
            'to choose a built-in one, use nback.preset(model="baseline")'
        )
    if out:
        check_writable(Path(out))
    backbone = FrozenBackbone(config.backbone, config.backbone_file)
    channels = backbone.channels  # it refuses an unknown name
    backbone.key()  # and this a missing file of weights

    if config.model == "spatial":
        check_maps_fit(len(picture_labels(config.stimuli)))
    if config.whiten:
        splits = picture_labels(config.stimuli).split
        training_stimuli = len(PLACES) * int((splits == "train").sum())
        components = min(training_stimuli, channels) - 1
        check_count("whiten", config.whiten, most=components)


def check_run(run: object) -> None:
    if not isinstance(run, Run):
        raise WmlibError(
            f"run is of type {type(run).__name__}: "
            "give one N-back run, such as nback.train(config)[0]"
        )


def listed_runs(runs: Iterable[Run] | Run) -> list[Run]:
    """One run or many, as a list."""
    if isinstance(runs, Run):
        return [runs]
    if isinstance(runs, str | pd.DataFrame) or not isinstance(runs, Iterable):
        raise WmlibError(f"runs is of type {type(runs).__name__}: {_RUNS}")
    runs = list(runs)
    if not runs:
        raise WmlibError(f"there is no run to analyse: {_RUNS}")
    for run in runs:
        if not isinstance(run, Run):
            raise WmlibError(
                f"one of the runs is of type {type(run).__name__}: {_RUNS}"
            )
    return runs


def listed_stages(stages: Iterable[str]) -> list[str]:
    """One name or many, as a list with each once."""
    names = [stages] if isinstance(stages, str) else stages
    if not isinstance(names, Iterable):
        raise WmlibError(f"stages is {stages!r}: give a list of their names")
    return list(dict.fromkeys(map(str, names)))


def chosen_trials(run: Run, data: Data, per_task: int = 400) -> Trials:
    """`data` if it is trials, or else those of the split or the table that it is."""
    check_run(run)
    if isinstance(data, pd.DataFrame | Path):
        return run.trials(per_task=per_task, task=data)
    if isinstance(data, str):
        return run.trials(data, per_task)
    if not isinstance(data, Trials):
        raise WmlibError(
            f"data is of type {type(data).__name__}: give the name of a split, "
            "a table of trials, or trials from run.trials()"
        )
    if data.stimulus.size == 0:
        raise WmlibError("there are no trials: draw some with run.trials()")
    if data.answers not in (None, run.config.answers):
        raise WmlibError(
            f"the trials were drawn for a run with other responses than {run}: "
            "give the table itself, or draw them from this run"
        )
    is_from_table = run.task is not None or data.notes is not None
    first = BLANK if is_from_table else 0  # only a table has a blank screen
    last = len(run.stimuli.labels) - 1
    if data.stimulus.min() < first or data.stimulus.max() > last:
        raise WmlibError(
            f"the trials show stimuli that this run lacks (it has {first} to {last}): "
            "draw them from run.stimuli"
        )
    return data
