"""The learnt gates, set against what each channel encodes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from wmlib import probes
from wmlib.core.errors import WmlibError
from wmlib.nback.analysis.decoding import probe_trials
from wmlib.nback.checks import listed_runs
from wmlib.nback.data.trials import FEATURES
from wmlib.nback.evaluation import record
from wmlib.nback.run import Run


def gate_table(runs: Iterable[Run]) -> pd.DataFrame:
    """Each channel's gate in each task, and what the channel encodes.

    Parameters
    ----------
    runs : iterable of Run
        Of the channel model, or with a gate of your own.

    Returns
    -------
    DataFrame
        A row for each run, task and `channel`, for `plot_gates`. Its `gate` is
        measured, as the slope of its output on its input, so any module has one.
        `location`, `identity` and `category` are the shares of its variance that they
        explain, and it `encodes` the largest. Identity fixes category, so `identity`
        is the share beyond category's.
    """
    tables = []
    for run in listed_runs(runs):
        if run.model.gate is None:
            raise WmlibError(
                f"{run} has no channel gate: "
                "give runs of the channel model, or with a gate of your own"
            )
        trials = probe_trials(run, steps=1)
        entrance = "cnn_features" if run.model.bottleneck is None else "bottleneck"
        recording = record(run, trials, [entrance, "gated_features"])
        objects = recording.labels_at(run.onset)
        for (task, n), labels in objects.groupby(["task", "n"], sort=False):
            before = recording[entrance][labels.index, -1].astype(float)
            after = recording["gated_features"][labels.index, -1].astype(float)
            gates = _slopes(before, after)
            shares = _variance_shares(before, labels)
            channels = pd.DataFrame(
                {
                    "n": n,
                    "task": task,
                    "channel": np.arange(len(gates)),
                    "gate": gates,
                    "encodes": shares.idxmax(axis=1),
                }
            )
            tables.append(run.tagged(channels.join(shares)))
    return pd.concat(tables, ignore_index=True)


def _slopes(before: np.ndarray, after: np.ndarray) -> pd.Series:
    """Each channel's least-squares slope. One that never varies has none."""
    before = before - before.mean(axis=0)
    after = after - after.mean(axis=0)
    return pd.Series((before * after).sum(axis=0)) / (before**2).sum(axis=0)


def _variance_shares(activity: np.ndarray, labels: pd.DataFrame) -> pd.DataFrame:
    shares = probes.variance_explained(activity, labels, FEATURES)[list(FEATURES)]
    beyond_category = (shares.identity - shares.category).clip(lower=0)
    return shares.assign(identity=beyond_category)
