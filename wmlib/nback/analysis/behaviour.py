"""Behaviour in the terms of signal detection: hits, false alarms, d′ and lures."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from wmlib.core.errors import check_choice
from wmlib.core.tables import Table
from wmlib.nback.checks import Data, chosen_trials, listed_runs
from wmlib.nback.data.answers import read_answers
from wmlib.nback.evaluation import record
from wmlib.nback.run import Run

# For each task, a property that says nothing about its answer.
_UNRELATED = {"location": "category", "identity": "location", "category": "location"}


def behaviour_table(
    runs: Iterable[Run] | Table,
    data: Data = "novel_view",
    per_task: int = 400,
    by: Sequence[str] = (),
    seed: int | None = None,
) -> pd.DataFrame:
    """The answers of networks or of people, scored in the same way.

    Parameters
    ----------
    runs : iterable of Run, DataFrame or path
        From `train` or `load_run`. Or a table of anyone's answers, with a row for each
        step: its `truth` (match, non_match or lure), and the `answer` or whether it
        was `correct`. docs/bench.md has the other forms.
    data : Trials, str, DataFrame or Path
        For runs: trials, a table of them, or the split from which they are drawn.
    per_task : int
        How many to draw for each task.
    by : sequence of str
        Columns whose values get rows of their own. Runs are always told apart by
        task and N. A table of answers is by default split by any of `group`,
        `subject`, `participant`, `task` and `n` that it has.
    seed : int, optional
        For any noise inside the networks, as in `evaluate`.

    Returns
    -------
    DataFrame
        A row for each run and task, or for each group, with `accuracy` and these.

        hits, false_alarms
            The shares of match and of non-match steps that were answered "match".
        omissions
            The share of both that got no action.
        d_prime, criterion
            Sensitivity and bias, by Hautus's (1995) log-linear rule, which keeps a
            perfect score finite.
        lure, no_lure
            False alarms where the item N − 1 or N + 1 back matches, and elsewhere.
        lure_n_minus_1, lure_n_plus_1
            For runs, the two kinds of lure apart.
        unrelated_matches, unrelated_differs, interference
            For runs, false alarms where an unrelated property (category in the location
            task, and else location) matches N back or differs, and their difference.

        The last seven are missing for an own task that does not compare N back.

    Examples
    --------
    >>> import pandas as pd
    >>> from wmlib import nback
    >>> table = nback.behaviour_table(nback.train("smoke"), per_task=20)
    >>> table[["task", "n", "hits", "false_alarms", "d_prime"]].shape
    (9, 5)
    >>> truth, correct = ["match", "match", "lure", "non_match"], [1, 0, 0, 1]
    >>> person = pd.DataFrame({"truth": truth, "correct": correct})
    >>> nback.behaviour_table(person)[["hits", "lure", "no_lure"]].values.tolist()
    [[0.5, 1.0, 0.0]]
    """
    by = [by] if isinstance(by, str) else list(by or ())
    if isinstance(runs, pd.DataFrame | Path | str):
        steps, groups = read_answers(runs, by)
        rows = [
            _row(names, _detection(own) | _lures(own, own.is_lure))
            for names, own in _groups(steps, groups)
        ]
        return pd.DataFrame(rows)

    tables = []
    for run in listed_runs(runs):
        steps = _answered_steps(run, chosen_trials(run, data, per_task), seed)
        for name in by:
            check_choice("column", name, list(map(str, steps.columns)))
        rows = []
        for (task, n), in_task in steps.groupby(["task", "n"]):
            marked = _with_temptations(in_task, task, n)
            for names, own in _groups(marked, marked[by]):
                scores = _detection(own) | _temptations(own)
                rows.append(_row({"n": n, "task": task} | names, scores))
        tables.append(run.tagged(pd.DataFrame(rows)))
    return pd.concat(tables, ignore_index=True)


def _answered_steps(run: Run, trials: Data, seed: int | None) -> pd.DataFrame:
    """A row for each trial and step, with the `truth` and the `answer` by name."""
    recording = record(run, trials, ["logits"], seed)
    names = np.array(run.config.answers)
    answers = recording["logits"].argmax(-1).ravel()
    labels = recording.labels
    return labels.assign(truth=names[labels.response], answer=names[answers])


def _groups(
    steps: pd.DataFrame, by: pd.DataFrame
) -> Iterator[tuple[dict, pd.DataFrame]]:
    """Each group's values of `by`, and those of its steps that ask for an answer."""
    is_scored = (steps.truth != "no_action").to_numpy()
    scored = steps[is_scored].reset_index(drop=True)
    keys = [column for _, column in by[is_scored].reset_index(drop=True).items()]
    for values, own in scored.groupby(keys, dropna=False) if keys else [((), scored)]:
        yield dict(zip(by.columns, values, strict=True)), own


def _row(names: dict, scores: dict[str, float]) -> dict:
    """A group's column gets a prefix if one of our measures has its name."""
    own = {f"task_{name}" if name in scores else name: names[name] for name in names}
    return own | scores


def _detection(steps: pd.DataFrame) -> dict[str, float]:
    said_match = steps.answer == "match"
    hits = said_match[steps.truth == "match"]
    false_alarms = said_match[steps.truth == "non_match"]
    z_hits = _z_score(hits)
    z_false_alarms = _z_score(false_alarms)
    return {
        "accuracy": (steps.answer == steps.truth).mean(),
        "hits": hits.mean(),
        "false_alarms": false_alarms.mean(),
        "omissions": (steps.answer == "no_action").mean(),
        "d_prime": z_hits - z_false_alarms,
        "criterion": -(z_hits + z_false_alarms) / 2,
    }


def _z_score(said_match: pd.Series) -> float:
    """Half an answer of each kind is added, so that the rate is never 0 or 1."""
    if said_match.empty:
        return np.nan
    return norm.ppf((said_match.sum() + 0.5) / (len(said_match) + 1))


def _with_temptations(steps: pd.DataFrame, task: str, n: int) -> pd.DataFrame:
    """One task's steps, marked where something else than the N-back item matches."""

    def repeats(feature: str, back: int) -> pd.Series:
        if back == 0:  # in a 1-back task, no item lies nearer
            return pd.Series(False, steps.index)
        return steps[feature] == steps.groupby("trial")[feature].shift(back)

    follows_the_rule = repeats(task, n) == (steps.truth == "match")
    return steps.assign(
        _is_n_back=follows_the_rule[steps.truth != "no_action"].all(),
        _nearer=repeats(task, n - 1),
        _further=repeats(task, n + 1),
        _unrelated=repeats(_UNRELATED[task], n),
    )


def _temptations(marked: pd.DataFrame) -> dict[str, float]:
    steps = marked[marked._is_n_back]
    either = _lures(steps, steps._nearer | steps._further)
    unrelated_matches = _false_alarms(steps[steps._unrelated])
    unrelated_differs = _false_alarms(steps[~steps._unrelated])
    return {
        "lure_n_minus_1": _false_alarms(steps[steps._nearer]),
        "lure_n_plus_1": _false_alarms(steps[steps._further]),
        "no_lure": either["no_lure"],
        "unrelated_matches": unrelated_matches,
        "unrelated_differs": unrelated_differs,
        "interference": unrelated_matches - unrelated_differs,
        "lure": either["lure"],
    }


def _lures(steps: pd.DataFrame, is_lure: pd.Series) -> dict[str, float]:
    return {
        "lure": _false_alarms(steps[is_lure]),
        "no_lure": _false_alarms(steps[~is_lure]),
    }


def _false_alarms(steps: pd.DataFrame) -> float:
    return (steps.answer[steps.truth == "non_match"] == "match").mean()
