"""Showing trials to a trained network: what it answers, and what its stages hold."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wmlib.core.device import seed_torch
from wmlib.core.errors import WmlibError, check_count
from wmlib.core.stages import capture
from wmlib.nback.checks import Data, chosen_trials, listed_runs, listed_stages
from wmlib.nback.config import trial_size
from wmlib.nback.data.batches import as_batch
from wmlib.nback.data.memory import allocate
from wmlib.nback.data.stimuli import BLANK
from wmlib.nback.data.trials import FEATURES, Trials
from wmlib.nback.fast_paths.cached import cached_features
from wmlib.nback.model import NBackModel
from wmlib.nback.run import Run
from wmlib.probes import Recording

_TRIALS_A_PASS = 2048
_PASS_SIZE = 2**23  # the sum of its trials' sizes, so that long or wide ones fit too
_LAST_FEATURES: WeakKeyDictionary[Run, Tensor] = WeakKeyDictionary()


def evaluate(
    run: Run, data: Data = "novel_view", seed: int | None = None
) -> pd.DataFrame:
    """Score a run on each trial.

    Parameters
    ----------
    run : Run
        From `train` or `load_run`.
    data : Trials, str, DataFrame or Path
        Trials, or the split from which 400 are drawn for each task: "train",
        "validation", "novel_view" or "novel_identity". A table of trials, as `train`
        takes, is shown with novel views.
    seed : int, optional
        For any noise inside the network. Without it, `memory_noise` is drawn from seed
        0, and a cell of your own draws afresh at every call.

    Returns
    -------
    DataFrame
        A row for each trial: the run's tags, `trial`, `feature`, `n`, `split` and
        `accuracy`. Only the steps that ask for an answer count, so chance is a half.
        A table's other columns are kept, if they hold throughout a trial.

    Examples
    --------
    >>> from wmlib import nback
    >>> (run,) = nback.train("smoke")
    >>> nback.evaluate(run, "novel_view").groupby("feature").size().to_dict()
    {'category': 1200, 'identity': 1200, 'location': 1200}
    """
    trials = chosen_trials(run, data)
    answers = activations(run, trials, ["logits"], seed)["logits"].argmax(-1)
    needs_answer = trials.response > 0
    is_right = (answers == trials.response) & needs_answer
    accuracy = is_right.sum(axis=1) / needs_answer.sum(axis=1)

    # A trial's stimuli are all of one split, and the highest number is never a blank.
    split = run.stimuli.labels.split.to_numpy()[trials.stimulus.max(axis=1)]
    table = trials.table().reset_index()
    return run.tagged(table.assign(split=split, accuracy=accuracy))


def accuracy_table(runs: Iterable[Run], per_task: int = 400) -> pd.DataFrame:
    """Each run's accuracy in each task and split.

    Validation views are left out, since settings were chosen on them.

    Parameters
    ----------
    runs : iterable of Run
        From `train` or `load_run`.
    per_task : int
        The number of trials for each task and split.

    Returns
    -------
    DataFrame
        The run's tags, `n`, `feature`, `split` and `accuracy`, for `plot_accuracy`.

    Examples
    --------
    >>> from wmlib import nback
    >>> table = nback.accuracy_table(nback.train("smoke"), per_task=8)
    >>> table.split.unique().tolist()
    ['train', 'novel_view', 'novel_identity']
    """
    tables = []
    for run in listed_runs(runs):
        for split in run.splits:
            if split == "validation":
                continue
            scores = evaluate(run, run.trials(split, per_task))
            means = scores.groupby(["n", "feature", "split"]).accuracy.mean()
            tables.append(run.tagged(means.reset_index()))
    return pd.concat(tables, ignore_index=True)


def record(
    run: Run,
    data: Data = "novel_view",
    stages: Iterable[str] = ("cnn_features", "gated_features", "hidden_seq"),
    seed: int | None = None,
) -> Recording:
    """The activity of some stages on some trials, with what each step showed.

    Parameters
    ----------
    run : Run
        From `train` or `load_run`.
    data : Trials, str, DataFrame or Path
        Trials, a table of them, or the split from which 400 are drawn for each task.
    stages : iterable of str
        Names of the model's submodules, from `cnn_features` on. The `cell`, and any
        stage inside it, gives its output at every step.
    seed : int, optional
        For any noise inside the network, as in `evaluate`.

    Returns
    -------
    probes.Recording
        `recording[stage]` is an array with trials first, and then steps if the stage
        has them. `recording.labels` has a row for each trial and step. Where the
        screen is blank, the labels of the stimulus are missing. A table's other
        columns are kept.

    Examples
    --------
    >>> from wmlib import nback
    >>> (run,) = nback.train("smoke")
    >>> recording = nback.record(run, run.trials(per_task=2), ["cell"])
    >>> recording["cell"].shape, len(recording.labels)
    ((18, 6, 16), 108)
    """
    trials = chosen_trials(run, data)
    activity = activations(run, trials, listed_stages(stages), seed)
    return Recording(activity, _step_labels(trials, run.stimuli.labels))


def _step_labels(trials: Trials, stimulus_labels: pd.DataFrame) -> pd.DataFrame:
    """A row for each trial and step: its task, its stimulus and the right response."""
    trial, step = np.indices(trials.stimulus.shape).reshape(2, -1)
    tasks = trials.table().rename(columns={"feature": "task"})
    asked = tasks.loc[trial].reset_index().assign(step=step)
    known = stimulus_labels[[*FEATURES, "view", "split"]]
    shown = known.reindex(trials.stimulus.ravel()).reset_index()
    labels = pd.concat([asked, shown], axis=1).assign(response=trials.response.ravel())
    if trials.notes is None:
        return labels
    return labels.join(trials.notes.drop(columns=labels.columns, errors="ignore"))


def trials_a_pass(run: Run, length: int) -> int:
    """How many trials of this length go through the network together."""
    width = run.model.reduce.linear.out_features
    return max(1, min(_TRIALS_A_PASS, _PASS_SIZE // trial_size(length, width)))


def activations(
    run: Run, trials: Trials, stages: list[str], seed: int | None = None
) -> dict[str, np.ndarray]:
    """`record`'s arrays, without the labels."""
    features = _features(run)
    if run.task is None and (trials.stimulus == BLANK).any():  # it never saw one
        with_blank = cached_features(run.model, run.stimuli, blank=True)
        features = with_blank.to(features.device)
    if seed is None and run.config.memory_noise:
        seed = 0
    with _seeded(seed, features.device):
        return _in_passes(run, trials, features, stages)


@contextmanager
def _seeded(seed: int | None, device: torch.device) -> Iterator[None]:
    """Torch's random numbers follow the seed inside, and go on unchanged after."""
    if seed is None:
        yield
        return
    check_count("seed", seed, least=0)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        seed_torch(seed)
        yield


def _in_passes(
    run: Run, trials: Trials, features: Tensor, stages: list[str]
) -> dict[str, np.ndarray]:
    batch = as_batch(trials, run.config.tasks).to(features.device)
    count, length = batch.stimulus.shape
    size = trials_a_pass(run, length)

    arrays: dict[str, np.ndarray] = {}
    for start in range(0, count, size):
        rows = slice(start, start + size)
        inputs = features, batch.stimulus[rows], batch.task[rows]
        for stage, outputs in _outputs_of_a_pass(run.model, inputs, stages).items():
            activity = _by_trial(stage, outputs, batch.stimulus[rows].shape)
            if stage not in arrays:
                shape = (count, *activity.shape[1:])
                arrays[stage] = allocate(
                    shape, f"recording {stage}", "use fewer trials"
                )
            arrays[stage][rows] = activity.cpu().numpy()
    return arrays


@torch.no_grad()
def _outputs_of_a_pass(
    model: NBackModel, inputs: tuple[Tensor, ...], stages: list[str]
) -> dict[str, list[Tensor]]:
    """Each stage's output at each time that it runs, where `capture` keeps the last."""
    outputs: dict[str, list[Tensor]] = {stage: [] for stage in stages}
    with capture(model.eval(), stages) as latest, ExitStack() as hooks:

        def keep(stage: str, *_hook_arguments: object) -> None:
            outputs[stage].append(latest[stage])

        for stage in stages:
            module = model.get_submodule(stage)
            hooks.enter_context(module.register_forward_hook(partial(keep, stage)))
        model.from_cache(*inputs)
    return outputs


def _by_trial(stage: str, outputs: list[Tensor], shape: torch.Size) -> Tensor:
    """One stage's outputs as one tensor: trials first, and then steps if it has any."""
    trials, steps = shape
    part = stage.split(".")[0]
    # From the cache, the reduction sees each stimulus once, and not each trial.
    if (
        part in ("reduce", "readout")
        or not outputs
        or outputs[0].shape[:1] != (trials,)
    ):
        raise WmlibError(
            f"the stage {stage} has no output for each trial when features come from "
            "the cache: record cnn_features or a later stage, or pass images through "
            "the model under wmlib.capture"
        )
    if len(outputs) == steps and (steps > 1 or part == "cell"):
        return torch.stack(outputs, dim=1)
    if len(outputs) > 1:
        raise WmlibError(
            f"the stage {stage} runs {len(outputs)} times in a trial of {steps} steps: "
            "pass the tensor that you want through a wmlib.Stage of its own, once a "
            "trial or once a step"
        )
    return outputs[0]


def _features(run: Run) -> Tensor:
    """An analysis makes many passes, and reading the features takes longer than one."""
    if run not in _LAST_FEATURES:
        _LAST_FEATURES.clear()  # first, since two runs' maps may not fit in memory
        _LAST_FEATURES[run] = run.features()
    return _LAST_FEATURES[run]
