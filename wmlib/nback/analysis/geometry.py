"""The analyses of Lei, Ito and Bashivan (2024), applied to runs.

This file chooses the trials and records them. The mathematics is in `wmlib.probes`.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import softmax

from wmlib import probes
from wmlib.core.errors import WmlibError
from wmlib.core.stages import intervene
from wmlib.nback.analysis.decoding import FOLDS, STAGES, UNKNOWN_RESPONSE
from wmlib.nback.checks import listed_runs
from wmlib.nback.data.stimuli import BLANK, PLACES
from wmlib.nback.data.trials import FEATURES, RESPONSES, Trials
from wmlib.nback.evaluation import activations, record, trials_a_pass
from wmlib.nback.run import Run
from wmlib.probes import Recording

LEARNT = 0.8  # above the 75% that comparing categories earns in the identity task
# The ridge penalty is fixed, and not tuned, so that all tasks' decoders are alike. It
# is heavy, since a light one lets the faintest dimensions set a decoder's direction.
CROSS_TASK_ALPHA = 100.0
NamedTables = Iterator[tuple[str, pd.DataFrame]]


def geometry_tables(
    runs: Iterable[Run], per_task: int = 600, least: float = LEARNT
) -> dict[str, pd.DataFrame]:
    """How the hidden state holds its items, in each run's tasks of the largest N.

    Parameters
    ----------
    runs : iterable of Run
        From `train` or `load_run`.
    per_task : int
        The number of trials for each task. Decoders are tested on held-out views.
    least : float
        A run has `learnt` if its validation accuracy is this high for every feature.

    Returns
    -------
    dict of str to DataFrame
        `members` lists every run, and only those that have learnt are in the others:
        `cross_task` (for runs with several tasks), `orthogonality`, `memory`,
        `rotations`, `perturbation` and `trajectories`. They have the columns of their
        functions in `wmlib.probes`, and `plot_geometry` draws them. Items are drawn
        independently of one another, except in `perturbation` and in the rows of
        `memory` whose `sequences` are those of the "task".
    """
    tables = defaultdict(list)
    for run in listed_runs(runs):
        if run.history.empty:
            raise WmlibError(f"{run} is untrained: give the run that it came from")
        scores = run.history.filter(FEATURES).iloc[-1]
        worst = scores.min()
        member = {
            "task": scores.index[0] if len(scores) == 1 else "all",
            "validation": worst,
            "learnt": worst >= least,
        }
        tables["members"].append(run.tagged(pd.DataFrame([member])))
        if worst < least:
            warnings.warn(
                f"{run} did not learn its task ({worst:.0%} on {scores.idxmin()}, "
                f"below {least:.0%}), and is kept out of the geometry",
                stacklevel=2,
            )
            continue
        for name, table in _analyse(run, per_task):
            tables[name].append(run.tagged(table))
    return {name: pd.concat(tables[name], ignore_index=True) for name in tables}


def _analyse(run: Run, per_task: int) -> NamedTables:
    drawn = run.trials("train", per_task)
    rng = np.random.default_rng(0)
    largest_n = max(task.n for task in drawn.tasks)
    first_states = []
    first_labels = []
    for number, (feature, n) in enumerate(drawn.tasks):
        if n < largest_n:
            continue
        trials = _with_views_by_fold(run, _select(drawn, drawn.task == number), rng)
        in_task = _record(run, trials)
        independent = _record(run, _independent(trials, rng))
        for name, table in _within_task(run, feature, trials, in_task, independent):
            columns = ["n", "task", *table]
            yield name, table.assign(n=n, task=feature)[columns]
        first_states.append(independent["hidden_seq"][:, run.onset])
        first_labels.append(independent.labels_at(run.onset))

    if len(first_states) > 1:
        yield "cross_task", _cross_task(np.vstack(first_states), first_labels)


def _cross_task(states: np.ndarray, task_labels: list[pd.DataFrame]) -> pd.DataFrame:
    labels = pd.concat(task_labels)
    return probes.cross_condition(
        states,
        labels,
        _varied(labels),
        "task",
        groups="fold",
        alpha=CROSS_TASK_ALPHA,
        balanced=False,  # as in the rest of the geometry
    )


def _within_task(
    run: Run, feature: str, trials: Trials, in_task: Recording, independent: Recording
) -> NamedTables:
    """`in_task` is the recording of the `trials`, and `independent` of them dealt."""
    hidden = independent["hidden_seq"]
    first_items = independent.labels_at(run.onset)
    properties = _varied(first_items)

    def orthogonality(stage: str) -> pd.DataFrame:
        # Both stages have the same width, so their angles compare.
        states = independent[STAGES[stage]][:, run.onset]
        table = probes.orthogonality(states, first_items, properties, groups="fold")
        return table.assign(stage=stage)

    def memory(sequences: str, recording: Recording, names: list[str]) -> pd.DataFrame:
        states = recording["hidden_seq"]
        table = probes.decode_memory(states, recording.labels, names, groups="fold")
        return table.assign(sequences=sequences)

    def rotations() -> pd.DataFrame:
        return probes.swap_test(hidden, independent.labels, feature, groups="fold")

    def trajectories() -> pd.DataFrame:
        return probes.trajectories(hidden, first_items, feature, groups="fold")

    analyses: list[tuple[str, Callable[[], pd.DataFrame]]] = [
        ("orthogonality", partial(orthogonality, "cnn")),
        ("orthogonality", partial(orthogonality, "hidden")),
        ("memory", partial(memory, "independent", independent, properties)),
        ("memory", partial(memory, "task", in_task, [feature])),
        ("rotations", rotations),
        ("perturbation", partial(_perturbation, run, feature, trials, in_task)),
        ("trajectories", trajectories),
    ]
    for name, analysis in analyses:
        try:
            yield name, analysis()
        except WmlibError as error:  # an own task or cell may not allow them all
            warnings.warn(
                f"{run} has no {name} table for the {feature} task: {error}",
                stacklevel=4,
            )


def _perturbation(
    run: Run, feature: str, trials: Trials, recording: Recording
) -> pd.DataFrame:
    """Push the state as the first item is seen, and read the first answer after it.

    Half of the folds give the direction of the push. It is tested on the others, in
    the trials whose first right answer is "match".
    """
    if run.config.answers != RESPONSES:
        raise WmlibError("a push is judged by the answers match and non_match")
    labels = recording.labels_at(run.onset)
    answer_step = (trials.response > 0).argmax(axis=1)
    is_match = trials.response[labels.index, answer_step] == RESPONSES.index("match")
    is_fitted = (labels.fold < FOLDS / 2).to_numpy()
    is_tested = ~is_fitted & is_match
    if not is_tested.any():
        raise WmlibError(
            "no trial's first response is a match, "
            "which is the answer that a push should change"
        )
    # A push has a row for each trial, so the trials must go through in one pass.
    is_tested &= is_tested.cumsum() <= trials_a_pass(run, run.length)
    tested_trials = _select(trials, is_tested, steps=answer_step.max() + 1)

    def respond(push: np.ndarray) -> pd.DataFrame:
        with intervene(run.model, "cell", add=push, step=run.onset):
            logits = activations(run, tested_trials, ["logits"])["logits"]
        first_answers = logits[np.arange(len(push)), answer_step[is_tested]]
        return pd.DataFrame(softmax(first_answers, axis=-1), columns=RESPONSES)

    is_used = is_fitted | is_tested
    states = recording["hidden_seq"][is_used, run.onset]
    return probes.perturb(states, labels[is_used], feature, is_tested[is_used], respond)


def _record(run: Run, trials: Trials) -> Recording:
    """With a `fold` among the labels. Trials take the folds in turn."""
    recording = record(run, trials, ["cnn_features", "hidden_seq"])
    labels = recording.labels
    return replace(recording, labels=labels.assign(fold=labels.trial % FOLDS))


def _varied(labels: pd.DataFrame) -> list[str]:
    """The properties that can be decoded, since an own task may hold one fixed."""
    return [name for name in FEATURES if labels[name].nunique() > 1]


def _select(trials: Trials, rows: np.ndarray, steps: int | None = None) -> Trials:
    return Trials(
        trials.tasks,
        trials.task[rows],
        trials.stimulus[rows, :steps],
        trials.response[rows, :steps],
    )


def _with_views_by_fold(run: Run, trials: Trials, rng: np.random.Generator) -> Trials:
    """The same objects at the same places, from views that no other fold shows."""
    picture, place = np.divmod(trials.stimulus, len(PLACES))
    identity_of_picture, _ = run.stimuli.picture_labels.identity.factorize()
    identity = identity_of_picture[picture]
    # An identity's pictures are adjacent, one for each of its views.
    first_picture = identity_of_picture.searchsorted(identity)
    view_count = np.bincount(identity_of_picture)[identity]

    # Fold 1 has views 1, 5, 9 and so on. One of them is drawn for each step.
    fold = np.arange(len(picture))[:, None] % FOLDS
    choices = np.ceil((view_count - fold) / FOLDS)
    choice = (rng.random(picture.shape) * choices).astype(int)
    view = fold + FOLDS * choice

    stimulus = len(PLACES) * (first_picture + view) + place
    stimulus[trials.stimulus == BLANK] = BLANK
    return replace(trials, stimulus=stimulus)


def _independent(trials: Trials, rng: np.random.Generator) -> Trials:
    """Each step's items dealt afresh among a fold's trials, so none gives another away.

    In the task itself, half of the items repeat the feature of an earlier one.
    """
    stimulus = trials.stimulus.copy()
    for fold in range(FOLDS):
        for step in range(stimulus.shape[1]):
            items = stimulus[fold::FOLDS, step]  # a view, so it changes in place
            is_shown = items != BLANK
            items[is_shown] = rng.permutation(items[is_shown])
    response = np.full_like(stimulus, UNKNOWN_RESPONSE)
    return replace(trials, stimulus=stimulus, response=response)
